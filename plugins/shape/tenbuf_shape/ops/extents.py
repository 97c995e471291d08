"""Ops that compute shapes and sizes. Where MLIR gives an error value, a run traps."""

from collections.abc import Callable, Sequence
from functools import reduce
from math import prod
from typing import Any, NamedTuple

from tenbuf.api import (
    INDEX,
    DenseAttr,
    Directive,
    Draft,
    Effect,
    Hazard,
    IntegerProperty,
    Machine,
    OpDef,
    Operation,
    Parser,
    Printer,
    Property,
    PureOp,
    ReturnLike,
    Steps,
    StringAttr,
    TensorType,
    Trap,
    np,
    require_types,
    wrap_integer,
)
from tenbuf_shape.ops.types import ANY_SHAPE, ANY_SIZE, SHAPE, SIZE, VALUE_SHAPE


class InvalidShape(Exception):
    """Shapes or sizes do not fit together."""


class ShapeOp(OpDef):
    """`function` takes and gives a list of numbers for a shape, and a number for a size.

    The custom form is `operands : types`, and `-> type` where that may vary; `members` may set another.
    """

    effect = Effect.NONE
    hazard = Hazard.TRAP

    def __init__(
        self, name: str, operands: str, results: str, function: Callable[..., Any], **members: Any
    ) -> None:
        self.name, self.operands, self.results, self.function = f"shape.{name}", operands, results, function
        groups = [group.name for group in self.signature.operands]
        values, types = (" `,` ".join(map(each.format, groups)) for each in ("${}", "type(${})"))
        self.format = f"{values} attr-dict `:` {types}"
        if "|" in results or "tensor" in results:
            self.format += " `->` type($result)"
        vars(self).update(members)

    def verify(self, op: Operation) -> None:
        for group in self.signature.operands + self.signature.results:
            for type_ in self.signature.types(op, group.name) if "ranked-tensor" in group.constraint else ():
                is_extents = not type_.is_tensor or (type_.rank == 1 and type_.element is INDEX)
                op.require(is_extents, f"needs a shape such as 'tensor<?xindex>', but has '{type_}'")

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        groups = [group for group in self.signature.operands for _ in op.span(group.name)]
        operands = [
            each
            if "shaped" in group.constraint or group.constraint == VALUE_SHAPE
            else np.asarray(each).tolist()
            for group, each in zip(groups, args, strict=True)
        ]
        try:
            outcome = self.function(op, *operands)
        except (InvalidShape, IndexError):
            raise Trap(f"'{op.name}' has operands that do not fit together", op.location) from None
        results = outcome if len(op.results) > 1 else [outcome]
        return [
            np.asarray(each, np.bool_ if isinstance(each, bool) else np.int64)[()]
            if isinstance(each, int | list)
            else each
            for each in results
        ]


class WithShape(NamedTuple):
    """A `!shape.value_shape` at run time."""

    value: Any
    shape: list[int]


def _value_of(shaped: Any) -> Any:
    return shaped.value if isinstance(shaped, WithShape) else shaped


def broadcast(*shapes: list[int]) -> list[int]:
    def pair(first: list[int], second: list[int]) -> list[int]:
        rank = max(len(first), len(second))
        first, second = ([1] * (rank - len(each)) + each for each in (first, second))
        if any(a != b and 1 not in (a, b) for a, b in zip(first, second, strict=True)):
            raise InvalidShape
        return [b if a == 1 else a for a, b in zip(first, second, strict=True)]

    return reduce(pair, shapes, [])


def are_broadcastable(op: Operation, *shapes: list[int]) -> bool:
    try:
        broadcast(*shapes)
    except InvalidShape:
        return False
    return True


def are_equal(op: Operation, *shapes: Any) -> bool:
    return all(each == shapes[0] for each in shapes)


def _meet(op: Operation, first: Any, second: Any) -> Any:
    if first != second:
        raise InvalidShape
    return first


def _extreme(choose: Callable[..., int]) -> Callable[..., Any]:
    def function(op: Operation, first: Any, second: Any) -> Any:
        if isinstance(first, int):
            return choose(first, second)
        _meet(op, len(first), len(second))
        return list(map(choose, first, second))

    return function


def _extent(op: Operation, shape: Sequence[int], axis: int) -> int:
    if axis < 0:
        raise InvalidShape
    return int(shape[axis])


def _split(op: Operation, shape: list[int], at: int) -> tuple[list[int], list[int]]:
    if abs(at) > len(shape):
        raise InvalidShape
    return shape[:at], shape[at:]


def _parse_extents(parser: Parser, draft: Draft) -> None:
    sizes = parser.delimited("[]", parser.integer)
    draft.attrs["shape"] = DenseAttr(str(sizes) if sizes else "", TensorType([len(sizes)], INDEX))


def constant_extents(op: Operation) -> list[int]:
    """The sizes in a `shape.const_shape`."""
    return list(op.attrs["shape"].integers)


class ExtentsProperty(Property):
    def accepts(self, attribute: Any) -> bool:
        return (
            isinstance(attribute, DenseAttr) and attribute.type.element is INDEX and attribute.type.rank == 1
        )


class MessageProperty(Property):
    """A string that takes no type, so that a colon after it is the op's."""

    def parse(self, parser: Parser) -> StringAttr:
        return StringAttr(parser.string())


class Yield(ReturnLike):
    name = "shape.yield"
    parents = "shape.reduce shape.function_library"


class Reduce(PureOp):
    name = "shape.reduce"
    operands = f"shape:{ANY_SHAPE} inits*"
    results = "results*"
    regions = "body"
    terminator = Yield.name

    def parse(self, parser: Parser, draft: Draft) -> None:
        refs = parser.delimited("()", parser.operand)
        draft.operands.update(shape=refs[:1], inits=refs[1:])
        parser.expect(":")
        draft.types["shape"] = [parser.type()]
        draft.types["inits"] = draft.types["results"] = parser.arrow_types()
        draft.regions.append(parser.region())
        draft.attrs.update(parser.dictionary())

    def print(self, printer: Printer, op: Operation) -> str:
        text = f"({printer.values(op.operands)}) : {printer.attribute(op.operands[0].type)}"
        text += printer.arrow_types(op.results, parens=True)
        return f"{text} {printer.region(op.regions[0], terminator=True)}{printer.attr_dict(op)}"

    def verify(self, op: Operation) -> None:
        op.require(op.regions[0].blocks, "needs a body")
        carried = [value.type.text for value in op.results]
        extent = "index" if op.operands[0].type.is_tensor else SIZE
        require_types(op, "its body", ["index", extent, *carried], [each.type.text for each in op.body.args])
        for values in (op.group("inits"), op.body.terminator.operands):
            require_types(op, "its result list", [value.type.text for value in values], carried)

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Steps:
        shape, *carried = args
        for axis, extent in enumerate(shape):
            carried = yield op.regions[0], [np.int64(axis), extent, *carried]
        return carried


_SHAPES, _SIZES = f"shapes:{ANY_SHAPE}*", f"lhs:{ANY_SIZE} rhs:{ANY_SIZE}"
_EITHER = f"{ANY_SHAPE}|{ANY_SIZE}"
_PAIR, _SHAPE, _SIZE = f"lhs:{_EITHER} rhs:{_EITHER}", f"result:{ANY_SHAPE}", f"result:{ANY_SIZE}"
_ERROR = {"error": MessageProperty(StringAttr, optional=True)}

OPS = (
    Reduce(),
    Yield(),
    ShapeOp("add", _SIZES, _SIZE, lambda op, a, b: wrap_integer(a + b, INDEX)),
    ShapeOp("mul", _SIZES, _SIZE, lambda op, a, b: wrap_integer(a * b, INDEX)),
    ShapeOp("div", _SIZES, _SIZE, lambda op, a, b: a // b),
    ShapeOp("max", _PAIR, f"result:{_EITHER}", _extreme(max)),
    ShapeOp("min", _PAIR, f"result:{_EITHER}", _extreme(min)),
    ShapeOp(
        "meet",
        _PAIR,
        f"result:{_EITHER}",
        _meet,
        properties=_ERROR,
        format="$lhs `,` $rhs (`,` `error` `=` $error^)? attr-dict "
        "`:` type($lhs) `,` type($rhs) `->` type($result)",
    ),
    ShapeOp("any", _SHAPES, _SHAPE, lambda op, *shapes: shapes[0]),
    ShapeOp("broadcast", _SHAPES, _SHAPE, lambda op, *shapes: broadcast(*shapes), properties=_ERROR),
    ShapeOp("concat", f"lhs:{ANY_SHAPE} rhs:{ANY_SHAPE}", _SHAPE, lambda op, a, b: a + b),
    ShapeOp(
        "split_at",
        f"shape:{ANY_SHAPE} at:{ANY_SIZE}",
        f"head:{ANY_SHAPE} tail:{ANY_SHAPE}",
        _split,
        format=None,
    ),
    ShapeOp("is_broadcastable", _SHAPES, "result:i1", are_broadcastable),
    ShapeOp("shape_eq", _SHAPES, "result:i1", are_equal),
    ShapeOp("rank", f"shape:{ANY_SHAPE}", _SIZE, lambda op, shape: len(shape)),
    ShapeOp("num_elements", f"shape:{ANY_SHAPE}", _SIZE, lambda op, shape: wrap_integer(prod(shape), INDEX)),
    ShapeOp("get_extent", f"shape:{ANY_SHAPE} axis:{ANY_SIZE}", _SIZE, _extent),
    ShapeOp(
        "dim", f"value:shaped axis:{ANY_SIZE}", _SIZE, lambda op, value, axis: _extent(op, value.shape, axis)
    ),
    ShapeOp("shape_of", f"value:shaped|{VALUE_SHAPE}", _SHAPE, lambda op, value: list(value.shape)),
    ShapeOp(
        "value_as_shape",
        f"value:shaped|{VALUE_SHAPE}",
        _SHAPE,
        lambda op, value: _value_of(value).tolist(),
    ),
    ShapeOp(
        "with_shape",
        f"value:shaped|{VALUE_SHAPE} shape:{ANY_SHAPE}",
        f"result:{VALUE_SHAPE}",
        lambda op, value, shape: WithShape(_value_of(value), shape),
    ),
    ShapeOp(
        "value_of",
        f"value:{VALUE_SHAPE}",
        "result:shaped",
        lambda op, value: value.value,
        format="$value attr-dict `:` type($result)",
    ),
    ShapeOp("from_extents", f"extents:{ANY_SIZE}*", f"result:{SHAPE}", lambda op, *extents: list(extents)),
    ShapeOp("from_extent_tensor", "shape:ranked-tensor", f"result:{SHAPE}", lambda op, shape: shape),
    ShapeOp("to_extent_tensor", f"shape:{ANY_SHAPE}", "result:tensor", lambda op, shape: shape),
    ShapeOp("index_to_size", "size:index", f"result:{SIZE}", lambda op, size: size, format="$size attr-dict"),
    ShapeOp("size_to_index", f"size:{ANY_SIZE}", "result:index", lambda op, size: size),
    ShapeOp(
        "const_size",
        "",
        f"result:{SIZE}",
        lambda op: op.attrs["value"].value,
        properties={"value": IntegerProperty(INDEX)},
        format="$value attr-dict",
    ),
    ShapeOp(
        "const_shape",
        "",
        _SHAPE,
        constant_extents,
        properties={"shape": ExtentsProperty()},
        directives={
            "extents": Directive(_parse_extents, lambda printer, op: str(constant_extents(op)), ["shape"])
        },
        format="attr-dict custom(extents) `:` type($result)",
    ),
)
