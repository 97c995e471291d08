"""What the ops on raw pointers do to memory, so that a pointer can be followed to its last use.

In the interpreter, a pointer is its address, as a 64-bit integer.
"""

from __future__ import annotations

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

from tenbuf.api import I64, Capture, Effect, Hazard, Machine, Operation, RunError, Type, byte_size, dense, np

DYNAMIC_INDEX = -(2**31)  # in `rawConstantIndices`: the index is an operand


def _hazard(op: Operation) -> Hazard:
    """An atomic access may be how two threads wait for one another."""
    ordering = op.attrs.get("<properties>", op.attrs).get("ordering")
    return Hazard.BARRIER if getattr(ordering, "value", 0) else Hazard.TRAP


def _held_as(type: Type) -> Type:
    return I64 if type.text.startswith("!llvm.ptr") else type


def _convert(op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
    """Both conversions extend with zeros, or truncate."""
    bits = args[0].view(f"u{args[0].itemsize}")
    return [bits.astype(dense.dtype_of(_held_as(op.result.type)))]


def _element_pointer(op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
    properties = op.attrs.get("<properties>", op.attrs)
    indices, size = (
        properties.get("rawConstantIndices").values,
        byte_size(_held_as(properties.get("elem_type"))),
    )
    if size is None or len(indices) != 1:
        raise RunError(f"'{op.name}' can be run only with one index, over a builtin type", op.location)
    return [args[0] + np.int64(args[1] if indices[0] == DYNAMIC_INDEX else indices[0]) * size]


def _load(op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
    return [machine.heap.loaded(machine.heap.pointee(int(args[0]), _held_as(op.result.type)).read()[()])]


def _store(op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
    machine.heap.pointee(int(args[1]), _held_as(op.operands[0].type)).write()[()] = args[0]
    return ()


_PURE = ("bitcast", "addrspacecast", "extractvalue", "insertvalue", "mlir.constant")
MEANINGS = {
    **{f"llvm.{name}": SimpleNamespace(effect=Effect.NONE) for name in _PURE},
    "llvm.inttoptr": SimpleNamespace(effect=Effect.NONE, evaluate=_convert),
    "llvm.ptrtoint": SimpleNamespace(effect=Effect.NONE, evaluate=_convert),
    "llvm.getelementptr": SimpleNamespace(effect=Effect.NONE, evaluate=_element_pointer),
    "llvm.alloca": SimpleNamespace(effect=Effect.STACK),
    "llvm.load": SimpleNamespace(hazard_of=_hazard, evaluate=_load),
    "llvm.store": SimpleNamespace(
        hazard_of=_hazard, capture=lambda op, index: Capture.NONE if index else Capture.STORE, evaluate=_store
    ),
}
