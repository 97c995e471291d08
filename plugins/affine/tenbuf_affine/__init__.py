"""The affine dialect."""

from collections.abc import Iterable

from tenbuf.api import OpDef, hookimpl

ON_DEMAND = "affine"


@hookimpl
def tenbuf_ops() -> Iterable[OpDef]:
    from tenbuf_affine.ops.control import For, If, Yield
    from tenbuf_affine.ops.indices import INDEX_OPS
    from tenbuf_affine.ops.memory import MEMORY_OPS
    from tenbuf_affine.ops.parallel import Parallel

    return (*INDEX_OPS, For(), If(), Parallel(), Yield(), *MEMORY_OPS)
