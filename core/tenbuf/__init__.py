"""tenbuf turns MLIR tensor programs into memref programs."""

from tenbuf.context import Context
from tenbuf.errors import TenbufError
from tenbuf.library import parse
from tenbuf.module import Module

__all__ = ["Context", "Module", "TenbufError", "parse"]
