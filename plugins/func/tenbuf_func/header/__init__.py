"""Writes the C header of `--header`, and gives the module the entry points that the header calls."""
