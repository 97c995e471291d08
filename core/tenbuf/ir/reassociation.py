"""The groups of axes that `expand_shape` and `collapse_shape` ops relate, on tensors and memrefs alike."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from tenbuf.ir.attributes import ArrayAttr
from tenbuf.ir.nodes import Operation
from tenbuf.ir.types import Shape, ShapedType

Groups = tuple[tuple[int, ...], ...]


def _decode(reassociation: Any) -> Groups:
    return tuple(tuple(axis.value for axis in group.items) for group in reassociation.items)


def groups_of(op: Operation) -> Groups:
    """For each axis of the collapsed side, its axes on the expanded side."""
    return _decode(op.attrs["reassociation"])


def collapsed_shape(expanded: ShapedType, groups: Sequence[Sequence[int]]) -> Shape:
    parts: list[list[Any]] = [[expanded.shape[axis] for axis in group] for group in groups]
    return tuple(None if None in sizes else math.prod(sizes) for sizes in parts)


def check_reassociation(op: Operation, expanded: ShapedType, collapsed: ShapedType) -> None:
    if fault := _fault(expanded, collapsed, op.attrs["reassociation"]):
        raise op.error(fault)


def _fault(expanded: ShapedType, collapsed: ShapedType, reassociation: ArrayAttr) -> str | None:
    groups = _decode(reassociation)
    if expanded.element is not collapsed.element:
        return "must keep the element type"
    if len(groups) != collapsed.rank:
        return f"needs one group per axis of '{collapsed}'"
    if not groups:
        # MLIR takes a tensor's dynamic size for a unit here, but not a memref's.
        units = {1, None} if expanded.is_tensor else {1}
        return None if set(expanded.shape) <= units else "needs unit axes opposite a rank of 0"
    if not all(groups) or [axis for group in groups for axis in group] != list(range(expanded.rank)):
        return f"needs groups that list each axis of '{expanded}' once, in order"
    if (shape := collapsed_shape(expanded, groups)) != collapsed.shape:
        return f"has groups that make '{collapsed.with_shape(shape)}', not '{collapsed}'"
    return None
