"""`tenbuf opt`. It reads its own arguments, since mlir-opt's flags are ordered and take one or two dashes."""
