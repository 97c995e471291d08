"""tenbuf turns MLIR tensor programs into memref programs."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tenbuf.errors import (
        BufferizeError,
        MemoryFault,
        OptionError,
        ParseError,
        PluginError,
        RunError,
        TenbufError,
        Trap,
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
    from tenbuf.plugins.context import Context
else:

    def __getattr__(name: str) -> object:
        """Nothing is loaded until it is used, and then with the cycle collector paused."""
        from tenbuf.limits import bulk_work

        for home in ("errors", "library", "interpreter.reports") if name in __all__ else ():
            with bulk_work:
                if found := getattr(import_module(f"tenbuf.{home}"), name, None):
                    return globals().setdefault(name, found)
        if name.isidentifier() and find_spec(f"tenbuf.{name}"):
            return import_module(f"tenbuf.{name}")
        raise AttributeError(f"module 'tenbuf' has no attribute '{name}'")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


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
    "Trap",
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
