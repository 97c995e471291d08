"""The ops within a kernel: ids, barriers, and exchanges between threads."""

from collections.abc import Mapping, Sequence
from typing import Any

from tenbuf.api import (
    I32,
    INDEX,
    FlagProperty,
    Hazard,
    IntegerProperty,
    KeywordProperty,
    Machine,
    NoOp,
    OpaqueAttr,
    OpDef,
    Operation,
    Property,
    PureOp,
    ReturnLike,
    RunError,
    StringAttr,
    memory,
    np,
)
from tenbuf_gpu.ops.execution import BARRIER, Thread

_REDUCTIONS = "add mul minui minsi minnumf maxui maxsi maxnumf and or xor minimumf maximumf"
_BOUND = {"upper_bound": IntegerProperty(INDEX, optional=True)}
_BOUND_FORMAT = "(`upper_bound` $upper_bound^)? attr-dict"


_DIMENSION = KeywordProperty("gpu", "dim", "x y z")


def _running(op: Operation, machine: Machine) -> Thread:
    if Thread not in machine.notes:
        raise RunError(f"'{op.name}' is run outside a launch", op.location)
    return machine.notes[Thread]  # type: ignore[no-any-return]


class HardwareId(PureOp):
    """An id or a size that depends on how the device groups threads, so it cannot be run."""

    results = "result:index"
    properties: Mapping[str, Property] = _BOUND

    def __init__(self, name: str, format: str = f"{_BOUND_FORMAT} `:` type($result)") -> None:
        self.name, self.format = f"gpu.{name}", format


class ClusterId(HardwareId):
    properties = {"dimension": _DIMENSION, **_BOUND}

    def __init__(self, name: str) -> None:
        super().__init__(name, f"$dimension {_BOUND_FORMAT}")


class GridId(ClusterId):
    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        thread, axis = _running(op, machine), "xyz".index(_DIMENSION.case(op.attrs["dimension"]))
        if self.name == "gpu.global_id":
            return [np.int64(thread.block_id[axis] * thread.block_dim[axis] + thread.thread_id[axis])]
        return [np.int64(getattr(thread, self.name.removeprefix("gpu."))[axis])]


class Barrier(NoOp):
    """A launch pauses the thread here."""

    name = BARRIER
    format = "attr-dict"

    def drop_implied(self, op: Operation) -> None:
        """LLVM 24 spells out the scope, which MLIR 22 cannot read."""
        if op.attrs.get("scope") is OpaqueAttr("#gpu.barrier_scope<workgroup>"):
            del op.attrs["scope"]


class DynamicSharedMemory(PureOp):
    name = "gpu.dynamic_shared_memory"
    results = "result:ranked-memref"
    format = "attr-dict `:` type($result)"

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        if (shared := _running(op, machine).dynamic_shared_memory) is None:
            raise memory.Fault("is in a launch that asks for no such memory")
        return [shared]


class Printf(NoOp):
    name = "gpu.printf"
    operands = "arguments*"
    properties = {"format": Property(StringAttr)}
    format = "$format attr-dict (`,` $arguments^ `:` type($arguments))?"
    hazard = Hazard.NONE


class Yield(ReturnLike):
    name = "gpu.yield"


class AllReduce(OpDef):
    name = "gpu.all_reduce"
    operands = "value"
    results = "result"
    regions = "body"
    same_type = "value result"
    properties = {
        "op": KeywordProperty("gpu", "all_reduce_op", _REDUCTIONS, optional=True),
        "uniform": FlagProperty(),
    }
    format = "($op^)? $value (`uniform` $uniform^)? $body attr-dict `:` functional-type(operands, $result)"

    def verify(self, op: Operation) -> None:
        op.require(("op" in op.attrs) != bool(op.regions[0].blocks), "needs either an operation or a body")


class SubgroupReduce(OpDef):
    name = "gpu.subgroup_reduce"
    operands = "value"
    results = "result"
    same_type = "value result"
    properties = {
        "op": KeywordProperty("gpu", "all_reduce_op", _REDUCTIONS),
        "uniform": FlagProperty(),
        "cluster_size": IntegerProperty(I32, optional=True),
        "cluster_stride": IntegerProperty(I32, default=1),
    }
    format = (
        "$op $value (`uniform` $uniform^)? "
        "(`cluster` `(` `size` `=` $cluster_size^ (`,` `stride` `=` $cluster_stride^)? `)`)? "
        "attr-dict `:` functional-type(operands, $result)"
    )


class Shuffle(OpDef):
    name = "gpu.shuffle"
    operands = "value offset:i32 width:i32"
    results = "result valid:i1"
    same_type = "value result"
    properties: Mapping[str, Property] = {"mode": KeywordProperty("gpu", "shuffle_mode", "xor up down idx")}
    format = "$mode $value `,` $offset `,` $width attr-dict `:` type($value)"


class Rotate(Shuffle):
    name = "gpu.rotate"
    operands = "value"
    properties = {"offset": IntegerProperty(I32), "width": IntegerProperty(I32)}
    format = "$value `,` $offset `,` $width attr-dict `:` type($value)"


class SubgroupBroadcast(OpDef):
    name = "gpu.subgroup_broadcast"
    operands = "value lane:i32?"
    results = "result"
    same_type = "value result"
    properties = {"broadcast_type": KeywordProperty("gpu", "broadcast", "first_active_lane specific_lane")}
    format = "$value `,` $broadcast_type $lane attr-dict `:` type($result)"


OPS = (
    *map(GridId, ("thread_id", "block_id", "block_dim", "grid_dim", "global_id")),
    *map(ClusterId, ("cluster_id", "cluster_dim", "cluster_block_id", "cluster_dim_blocks")),
    *map(HardwareId, ("subgroup_id", "num_subgroups", "subgroup_size")),
    HardwareId("lane_id", _BOUND_FORMAT),
    *(Barrier(), DynamicSharedMemory(), Printf(), Yield()),
    *(AllReduce(), SubgroupReduce(), Shuffle(), Rotate(), SubgroupBroadcast()),
)
