"""The definitions of the async dialect's ops."""
