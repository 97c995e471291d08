"""tenbuf turns MLIR tensor programs into memref programs."""

from tenbuf.limits import bulk_work

with bulk_work:  # Importing makes many objects and no garbage.
    from tenbuf.context import Context
    from tenbuf.errors import (
        BufferizeError,
        MemoryFault,
        OptionError,
        ParseError,
        PluginError,
        RunError,
        TenbufError,
        VerifyError,
    )
    from tenbuf.interpreter.reports import Agreement, Execution, Mismatch
    from tenbuf.library import (
        analyze,
        bufferize,
        check,
        execute,
        explain,
        optimize,
        parse,
        random_inputs,
        run,
    )
    from tenbuf.module import Module

__all__ = [
    "Agreement",
    "BufferizeError",
    "Context",
    "Execution",
    "MemoryFault",
    "Mismatch",
    "Module",
    "OptionError",
    "ParseError",
    "PluginError",
    "RunError",
    "TenbufError",
    "VerifyError",
    "analyze",
    "bufferize",
    "check",
    "execute",
    "explain",
    "optimize",
    "parse",
    "random_inputs",
    "run",
]
