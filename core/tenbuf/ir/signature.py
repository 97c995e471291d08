"""An op's named operand and result groups, and the constraints on their types."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from operator import is_
from typing import TYPE_CHECKING, Any

from tenbuf.ir.types import (
    I1,
    I32,
    I64,
    INDEX,
    ComplexType,
    FloatType,
    ShapedType,
    Type,
    VectorType,
    is_signless,
)

if TYPE_CHECKING:
    from tenbuf.ir.nodes import Operation, Value

Constraint = Callable[[Any], bool]
FIXED_TYPES: Mapping[str, Type] = {"index": INDEX, "i1": I1, "i32": I32, "i64": I64}


def _like(scalar: Constraint) -> Constraint:
    return lambda type_: scalar(type_.element if type_.is_tensor or isinstance(type_, VectorType) else type_)


_SCALARS: Mapping[str, Constraint] = {
    **{name: partial(is_, fixed) for name, fixed in FIXED_TYPES.items()},
    "integer": is_signless,
    "float": lambda type_: isinstance(type_, FloatType),
}
CONSTRAINTS: Mapping[str, Constraint] = {
    **_SCALARS,
    **{f"{name}-like": _like(scalar) for name, scalar in _SCALARS.items()},
    "any": lambda type_: True,
    "complex": lambda type_: isinstance(type_, ComplexType) and isinstance(type_.element, FloatType),
    "shaped": lambda type_: isinstance(type_, ShapedType),
    "vector": lambda type_: isinstance(type_, VectorType),
    "tensor": lambda type_: type_.is_tensor,
    "memref": lambda type_: type_.is_memref,
    "ranked-tensor": lambda type_: type_.is_tensor and type_.ranked,
    "ranked-memref": lambda type_: type_.is_memref and type_.ranked,
}


class Group:
    def __init__(self, spec: str) -> None:
        stem = spec.rstrip("?*")
        self.name, _, constraint = stem.partition(":")
        self.constraint = constraint or "any"  # alternatives joined by "|"
        self.arity = spec[len(stem) :]  # "" for exactly one, "?" or "*"
        self._alternatives = self.constraint.split("|")

    def accepts(self, type_: Type) -> bool:
        """A constraint such as "!async.value" stands for that type, with any parameters."""
        return self.constraint == "any" or any(
            type_.text.partition("<")[0] == name if name.startswith("!") else CONSTRAINTS[name](type_)
            for name in self._alternatives
        )

    def holds(self, count: int) -> bool:
        return count >= 0 if self.arity == "*" else count == 1 or (count == 0 and self.arity == "?")


def group_lengths(groups: list[Group], total: int) -> list[int]:
    """Each group's length, where at most one of them varies."""
    return [total - len(groups) + 1 if group.arity else 1 for group in groups]


class Signature:
    def __init__(self, operands: str, results: str, segmented: bool | None) -> None:
        self.operands = [Group(spec) for spec in operands.split()]
        self.results = [Group(spec) for spec in results.split()]
        self.positions = {group.name: at for at, group in enumerate(self.operands)}
        varying = [at for at, group in enumerate(self.operands) if group.arity]
        self.segmented = len(varying) > 1 if segmented is None else segmented
        self._first_varying = varying[0] if varying else len(self.operands)

    def bounds(self, op: Operation, name: str) -> tuple[int, int]:
        """Where an operand group starts and stops."""
        at = self.positions[name]
        if at < self._first_varying:
            return at, at + 1
        if op.segments is None:  # Then this is the one group that varies, or comes after it.
            extra = len(op.operands) - len(self.operands)
            return at if at == self._first_varying else at + extra, at + extra + 1
        start = 0
        for earlier in range(at):  # Compiled, `sum` of a slice takes several times as long.
            start += op.segments[earlier]
        return start, start + op.segments[at]

    def lengths(self, op: Operation) -> list[int]:
        return list(op.segments) if op.segments else group_lengths(self.operands, len(op.operands))

    def match(self, types: Sequence[Type]) -> tuple[int, ...]:
        """Each operand group's length, if each in turn takes all the operands that suit it."""
        lengths, start = [], 0
        for group in self.operands:
            end = start
            while end < len(types) and group.holds(end + 1 - start) and group.accepts(types[end]):
                end += 1
            lengths.append(end - start)
            start = end
        return tuple(lengths)

    def types(self, op: Operation, name: str) -> list[Any]:
        """The types of an operand group or a result group."""
        if name in self.positions:
            return [value.type for value in op.group(name)]
        if len(self.results) == 1 and self.results[0].name == name:
            return [value.type for value in op.results]
        start, lengths = 0, group_lengths(self.results, len(op.results))
        for number, group in enumerate(self.results):
            if group.name == name:
                return [value.type for value in op.results[start : start + lengths[number]]]
            start += lengths[number]
        raise KeyError(name)

    def check(self, op: Operation) -> None:
        _check_groups(op, "operand", self.operands, self.lengths(op), op.operands)
        _check_groups(op, "result", self.results, group_lengths(self.results, len(op.results)), op.results)


def _check_groups(
    op: Operation, side: str, groups: list[Group], lengths: list[int], values: list[Value]
) -> None:
    if not _fits(groups, lengths, len(values)):
        wanted = ", ".join(group.name + group.arity for group in groups) or "none"
        raise op.error(f"has {len(values)} {side}s, but takes: {wanted}")
    start = 0
    for number, group in enumerate(groups):
        for at in range(start, start + lengths[number]):
            if not group.accepts(values[at].type):
                wanted = group.constraint.replace("|", " or ")
                raise op.error(f"{side} '{group.name}' must be {wanted}, but is '{values[at].type}'")
        start += lengths[number]


def _fits(groups: list[Group], lengths: list[int], total: int) -> bool:
    """Whether so many values can be dealt out to the groups in these lengths."""
    if len(lengths) != len(groups) or sum(length for length in lengths) != total:
        return False
    return all(group.holds(lengths[number]) for number, group in enumerate(groups))
