"""What the gpu dialect does to host memory. Its ops stay unregistered, and are read in generic form only."""

from collections.abc import Mapping
from types import SimpleNamespace

from tenbuf.api import Access, Operation, Synchronization, hookimpl
from tenbuf.api.analysis import is_opaque

TOKEN = "!gpu.async.token"


def _synchronization(op: Operation) -> Synchronization:
    """An op that gives a token only starts its work. Otherwise it blocks, unless it is given a stream."""
    if any(result.type.text == TOKEN for result in op.results):
        return Synchronization.START
    has_stream = any(is_opaque(value.type) and value.type.text != TOKEN for value in op.operands)
    return Synchronization.UNKNOWN if has_stream else Synchronization.WAIT


@hookimpl
def tenbuf_meanings() -> Mapping[str, object]:
    work = SimpleNamespace(synchronization=_synchronization)
    return {
        **{f"gpu.{name}": work for name in ("alloc", "launch", "launch_func", "memcpy", "memset", "wait")},
        "gpu.dealloc": SimpleNamespace(
            synchronization=_synchronization, access=lambda op, index: Access.FREE
        ),
        "gpu.terminator": SimpleNamespace(is_terminator=True),
    }
