"""Lays out buffers at offsets in one allocation."""
