"""The async plugin's steps."""
