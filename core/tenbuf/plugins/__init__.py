"""The hooks, loading, and checks of what a plugin answers."""
