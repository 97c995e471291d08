"""Deciding what runs in place, and rewriting tensors into buffers."""
