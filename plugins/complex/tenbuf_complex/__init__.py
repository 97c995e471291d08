"""The complex dialect."""

from collections.abc import Iterable

from tenbuf.api import OpDef, hookimpl

ON_DEMAND = "complex"
REPLACEABLE = True


@hookimpl
def tenbuf_ops() -> Iterable[OpDef]:
    from tenbuf_complex.ops.scalars import OPS

    return OPS
