"""mlir-opt as the tests' oracle."""

from functools import cache

import pytest

from support.llvm import LLVM_BIN, ToolError, mlir_opt

__all__ = ["LLVM_BIN", "ToolError", "has_mlir", "mlir_opt", "needs_mlir"]

# Without MLIR 22 a marked test is skipped, or fails if CI is set; see conftest.py.
needs_mlir = pytest.mark.needs_mlir


@cache
def has_mlir() -> bool:
    return (LLVM_BIN / "mlir-opt").exists() and "LLVM version 22." in mlir_opt("", "--version")
