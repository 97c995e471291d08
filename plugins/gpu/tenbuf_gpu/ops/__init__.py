"""The definitions of the gpu dialect's ops."""
