"""The affine dialect."""

from collections.abc import Iterable

from tenbuf.api import OpDef, hookimpl

from tenbuf_affine.control import For, If, Yield
from tenbuf_affine.index_ops import INDEX_OPS
from tenbuf_affine.memory_ops import MEMORY_OPS
from tenbuf_affine.parallel import Parallel


@hookimpl
def tenbuf_ops() -> Iterable[OpDef]:
    return (*INDEX_OPS, For(), If(), Parallel(), Yield(), *MEMORY_OPS)
