"""Runs tensor and memref programs on NumPy."""
