"""Raw pointers of the llvm dialect. Its ops stay unregistered, and are read in generic form only."""

from collections.abc import Mapping

from tenbuf.api import hookimpl
from tenbuf_llvm.ops.pointers import MEANINGS


@hookimpl
def tenbuf_meanings() -> Mapping[str, object]:
    return MEANINGS
