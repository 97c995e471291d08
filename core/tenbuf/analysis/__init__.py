"""Facts about a program that transforms share: control flow, aliases, live ranges, code motion."""
