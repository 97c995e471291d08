"""The in-memory form of a program."""
