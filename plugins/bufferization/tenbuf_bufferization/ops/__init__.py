"""The definitions of the ops, by family."""
