"""`--workspace`: functions that take all their memory from their callers."""
