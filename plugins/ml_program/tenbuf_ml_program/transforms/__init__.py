"""The ml_program plugin's steps."""
