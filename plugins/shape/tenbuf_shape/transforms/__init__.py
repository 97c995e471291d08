"""The shape plugin's steps."""
