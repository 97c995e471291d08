"""The linalg dialect."""

from collections.abc import Iterable

from tenbuf.api import OpDef, hookimpl
from tenbuf_linalg.generic import Generic, LoopIndex, Map, Reduce, Yield
from tenbuf_linalg.table import named_ops


@hookimpl
def tenbuf_ops() -> Iterable[type[OpDef] | OpDef]:
    return [Generic, Map, Reduce, Yield, LoopIndex, *named_ops()]
