"""The steps of a bufferization, and the passes of `tenbuf opt`."""
