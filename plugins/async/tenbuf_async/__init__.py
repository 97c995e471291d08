"""The async dialect: tasks, coroutines, and the tokens and values that stand for their results."""

from collections.abc import Iterable, Mapping

from tenbuf.api import Bufferizable, DialectType, OpDef, Phase, Step, dialect_in_use, hookimpl

ON_DEMAND = "async tenbuf"
REPLACEABLE = True


@hookimpl
def tenbuf_ops() -> Iterable[OpDef]:
    from tenbuf_async.ops import functions, markers, runtime, tasks

    return [op for family in (tasks, functions, runtime, markers) for op in family.OPS]


@hookimpl
def tenbuf_types() -> Iterable[type[DialectType]]:
    from tenbuf_async.ops.types import AsyncValue

    return [AsyncValue]


@hookimpl
def tenbuf_interfaces() -> Mapping[str, Bufferizable]:
    from tenbuf_func.bases import PlainCallInterface, PlainFuncInterface

    return {"async.func": PlainFuncInterface(), "async.call": PlainCallInterface("callee")}


@hookimpl
def tenbuf_steps() -> Iterable[Step]:
    return (
        Step(
            "pass-buffers-through-futures",
            Phase.NORMALIZE,
            "tenbuf_async.transforms.futures:pass_buffers",
            "Have each async value of a tensor own a buffer.",
            when=dialect_in_use("async"),
        ),
        Step(
            "erase-handovers",
            Phase.FINISH,
            "tenbuf_async.transforms.futures:erase_handovers",
            "Erase the marks of buffers that tasks give away.",
            when=dialect_in_use("async"),
        ),
    )
