"""Frees each buffer after its last use."""
