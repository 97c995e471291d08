"""The library's entry points."""

from tenbuf.context import Context
from tenbuf.errors import Source
from tenbuf.module import Module, parse_module


def parse(text: str, *, filename: str = "<input>", context: Context | None = None) -> Module:
    """Read and verify MLIR text. `filename` is what diagnostics call it."""
    return parse_module(Source(filename, text.removeprefix("\ufeff")), context or Context())
