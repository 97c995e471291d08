"""What several vector ops share. The interpreter takes `vscale` to be 1."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from tenbuf.api import I1, Effect, Machine, OpDef, Operation, Parser, VectorType, element_of

MASK_OP = "vector.mask"
CONVERSION_FORMAT = "$source attr-dict `:` type($source) `to` type($result)"

Axis = tuple[int, bool]  # a size, and whether it is scalable


def axes_of(type: Any) -> list[Axis]:
    """A scalar has none."""
    if not isinstance(type, VectorType):
        return []
    shape: Any = type.shape
    return list(zip(shape, type.scalable or (False,) * type.rank, strict=True))


def vector_of(axes: Iterable[Axis], element: Any) -> VectorType:
    pairs = list(axes)
    return VectorType([size for size, _ in pairs], element, [flag for _, flag in pairs])


def vector_or_scalar(axes: Sequence[Axis], element: Any) -> Any:
    return vector_of(axes, element) if axes else element


def parsed_vector(parser: Parser, type: Any, offset: int) -> VectorType:
    """For `complete`, which runs before any constraint is checked."""
    if not isinstance(type, VectorType):
        raise parser.error(f"expected a vector type, but found '{type}'", offset)
    return type


def require_type(op: Operation, what: str, given: Any, wanted: Any) -> None:
    if given is not wanted:
        raise op.error(f"needs {what} of type '{wanted}', but has '{given}'")


def require_same_element(op: Operation, *types: Any) -> None:
    op.require(len(set(map(element_of, types))) == 1, "must keep the element type")


def mask_like(type: Any) -> VectorType:
    return vector_of(axes_of(type), I1)


def is_in_mask(op: Operation) -> bool:
    parent = op.parent
    return parent is not None and parent.kind.name == MASK_OP


class Maskable(OpDef):
    """An op that `vector.mask` may hold."""

    effect = Effect.NONE

    def mask_type(self, op: Operation) -> VectorType:
        """The type of a mask for the op. By default it has a lane for each of the first operand's."""
        return mask_like(op.operands[0].type)

    def compute(self, op: Operation, args: list[Any], mask: Any, machine: Machine) -> Sequence[Any]:
        """The results, where `mask` is None or tells the lanes that take part."""
        raise NotImplementedError

    def effect_of(self, op: Operation) -> Effect:
        # Its results depend on the mask too, so it must not pass for a function of its operands.
        return Effect.READ if is_in_mask(op) else Effect.NONE

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        return self.compute(op, args, None, machine)
