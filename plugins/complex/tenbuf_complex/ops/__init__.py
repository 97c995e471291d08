"""The definitions of the complex dialect's ops."""
