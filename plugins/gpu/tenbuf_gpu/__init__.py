"""The gpu dialect: kernels, their launches, and device memory."""

from collections.abc import Iterable, Mapping

from tenbuf.api import Bufferizable, OpDef, hookimpl

ON_DEMAND = "gpu"
REPLACEABLE = True


@hookimpl
def tenbuf_ops() -> Iterable[OpDef]:
    from tenbuf_gpu.ops import functions, host, launches, matrices, threads

    return [op for family in (functions, launches, host, threads, matrices) for op in family.OPS]


@hookimpl
def tenbuf_interfaces() -> Mapping[str, Bufferizable]:
    from tenbuf_func.bases import PlainCallInterface, PlainFuncInterface, ReturnInterface

    # All threads share a kernel's arguments, so none may use one as scratch.
    return {
        "gpu.func": PlainFuncInterface(),
        "gpu.return": ReturnInterface(),
        "gpu.launch_func": PlainCallInterface("kernel"),
    }
