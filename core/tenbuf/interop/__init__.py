"""Exchanges programs with another build of MLIR, in generic form: by its `*-opt` or its bindings."""
