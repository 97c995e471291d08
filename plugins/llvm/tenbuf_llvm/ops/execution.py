"""Runs the ops on raw pointers. A pointer is its address, as a 64-bit integer."""

from __future__ import annotations

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

from tenbuf.api import I64, Machine, Operation, RunError, Type, byte_size, dense, np

DYNAMIC_INDEX = -(2**31)  # in `rawConstantIndices`: the index is an operand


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


MEANINGS = {
    "llvm.inttoptr": SimpleNamespace(evaluate=_convert),
    "llvm.ptrtoint": SimpleNamespace(evaluate=_convert),
    "llvm.getelementptr": SimpleNamespace(evaluate=_element_pointer),
    "llvm.load": SimpleNamespace(evaluate=_load),
    "llvm.store": SimpleNamespace(evaluate=_store),
}
