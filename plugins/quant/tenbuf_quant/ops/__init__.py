"""The definitions of the quant dialect's ops."""
