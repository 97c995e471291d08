"""The quant plugin's steps."""
