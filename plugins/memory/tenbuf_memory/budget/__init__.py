"""`--memory-budget`: recomputes values, and runs chains of ops in loops over slices, until the peak fits."""
