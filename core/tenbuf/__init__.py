"""tenbuf turns MLIR tensor programs into memref programs."""

from tenbuf.context import Context
from tenbuf.errors import MemoryFault, RunError, TenbufError
from tenbuf.interpreter.reports import Agreement, Execution, Mismatch
from tenbuf.library import bufferize, check, execute, explain, optimize, parse, random_inputs, run
from tenbuf.module import Module

__all__ = [
    "Agreement",
    "Context",
    "Execution",
    "MemoryFault",
    "Mismatch",
    "Module",
    "RunError",
    "TenbufError",
    "bufferize",
    "check",
    "execute",
    "explain",
    "optimize",
    "parse",
    "random_inputs",
    "run",
]
