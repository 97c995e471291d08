"""Allocates less often, once the frees are in place."""
