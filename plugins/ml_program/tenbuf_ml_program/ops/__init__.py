"""The definitions of the ml_program dialect's ops."""
