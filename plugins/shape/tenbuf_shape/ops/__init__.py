"""The definitions of the shape dialect's ops."""
