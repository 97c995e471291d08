"""Orders the tensor ops of each block for a low peak, ahead of the analysis."""
