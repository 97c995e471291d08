"""Passes that know no dialect, and the manager that runs passes."""
