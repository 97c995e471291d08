"""The func dialect."""

from collections.abc import Iterable

from tenbuf.api import OpDef, hookimpl

from tenbuf_func.calls import Call, CallIndirect, Constant
from tenbuf_func.functions import Func, Return


@hookimpl
def tenbuf_ops() -> Iterable[type[OpDef]]:
    return Func, Return, Call, CallIndirect, Constant
