"""Conversions between number types."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from tenbuf.api import (
    INDEX,
    UNIT,
    Builder,
    Directive,
    Draft,
    FloatType,
    Form,
    Index,
    IntegerAttr,
    IntegerType,
    Operation,
    Parser,
    ShapedType,
    Value,
    dense,
    element_of,
    integer_of,
    is_signless,
    np,
)
from tenbuf_arith.ops import floats
from tenbuf_arith.ops.elementwise import (
    FASTMATH_FORMAT,
    FLOAT,
    INTEGER,
    OPTIONAL_FASTMATH,
    OVERFLOW,
    OVERFLOW_FORMAT,
    ROUNDING,
    ROUNDING_FORMAT,
    Elementwise,
    element,
    require_same_shape,
)
from tenbuf_arith.ops.integer_ops import python_integer
from tenbuf_arith.ops.integers import as_signed, as_unsigned, signed_formula, unsigned_formula, wrapped

_FIXED = "integer-like"
_FLAG_FORMATS = {
    "roundingmode": ROUNDING_FORMAT,
    "fastmath": FASTMATH_FORMAT,
    "overflowFlags": OVERFLOW_FORMAT,
}


class CastRule(NamedTuple):
    """What a cast requires of its source and result element types."""

    holds: Callable[[Any, Any], bool]
    message: str


def _is_plain_number(type: Any) -> bool:
    return isinstance(type, FloatType) or is_signless(type)


_NOTHING = CastRule(lambda old, new: True, "")
_WIDER = CastRule(lambda old, new: new.width > old.width, "the result must be wider")
_NARROWER = CastRule(lambda old, new: new.width < old.width, "the result must be narrower")
_SAME_WIDTH = CastRule(
    lambda old, new: _is_plain_number(old) and _is_plain_number(new) and old.width == new.width,
    "both must be signless integers or floats of one width",
)
INDEX_AND_INTEGER = CastRule(
    lambda old, new: INDEX in (old, new) and isinstance(new if old is INDEX else old, IntegerType),
    "one must be an index and the other an integer",
)


def _parse_non_negative(parser: Parser, draft: Draft) -> None:
    """LLVM 24's hint `nneg`. It is printed as the attribute `nonNeg`, which MLIR 22 reads too."""
    if parser.accept("nneg"):
        draft.attrs["nonNeg"] = UNIT


class Cast(Elementwise):
    directives = {"nneg": Directive(_parse_non_negative, lambda printer, op: "")}

    def __init__(self, name: str, source: str, target: str, rule: CastRule = _NOTHING, **flags: Any) -> None:
        self.name, self.rule, self.properties = name, rule, flags
        self.operands, self.results = f"in:{source}", f"out:{target}"
        self.flags_format = " ".join(_FLAG_FORMATS[flag] for flag in flags)
        hint = "custom(nneg)" if name in ("arith.extui", "arith.index_castui", "arith.uitofp") else ""
        self.format = f"$in {hint} {self.flags_format} attr-dict `:` type($in) `to` type($out)"

    def verify(self, op: Operation) -> None:
        old, new = op.operands[0].type, op.result.type
        if isinstance(old, ShapedType) or isinstance(new, ShapedType):
            require_same_shape(op, [*op.operands, op.result])
            op.require(old.is_memref or old.shape == new.shape, "must keep its operand's sizes")
        if not self.rule.holds(element_of(old), element_of(new)):
            raise op.error(f"cannot cast '{old}' to '{new}': {self.rule.message}")

    @property
    def is_unsigned(self) -> bool:
        return self.name.endswith(("ui", "castu", "uitofp"))

    def widened(self, op: Operation, integers: Any) -> Any:
        return (as_unsigned if self.is_unsigned else as_signed)(integers, element(op))


class IntegerCast(Cast):
    def compute(self, op: Operation, *operands: Any) -> Any:
        return wrapped(self.widened(op, operands[0]), element_of(op.result.type))

    def integer_formula(self, op: Operation, result: int, form: Form) -> Index | None:
        source = op.operands[0]
        if source.type.width > 64:
            return None
        return (unsigned_formula if self.is_unsigned else signed_formula)(form(source), source.type)

    def fold(self, op: Operation, builder: Builder) -> Sequence[Value] | None:
        source, target = op.operands[0], op.result.type
        number = integer_of(source)
        if number is None or (target is not INDEX and target.signedness):  # No constant has such a type.
            return None
        number = python_integer(number, source.type, unsigned=self.is_unsigned)
        return [builder.constant(IntegerAttr(number, target))]


class IntegerToFloat(Cast):
    def compute(self, op: Operation, *operands: Any) -> Any:
        dtype = dense.dtype_of(op.result.type)
        return self.widened(op, operands[0]).astype(np.promote_types(dtype, np.float32)).astype(dtype)


class FloatToInteger(Cast):
    def compute(self, op: Operation, *operands: Any) -> Any:
        wide = np.trunc(operands[0].astype(np.float64))
        low, dtype = (0, np.uint64) if self.is_unsigned else (-(2.0**63), np.int64)
        # Out of range is poison, where NumPy's answer depends on the code path.
        in_range = np.where((wide >= low) & (wide < low + 2.0**64), wide, 0)
        return wrapped(in_range.astype(dtype), element_of(op.result.type))


class FloatCast(Cast):
    def compute(self, op: Operation, *operands: Any) -> Any:
        mode = op.attrs["roundingmode"].value if "roundingmode" in op.attrs.keys() & self.properties else 0
        return floats.rounded(operands[0], op.result.type, floats.ROUNDING_MODES[mode])


class ScalingCast(FloatCast):
    """Multiplies after it widens, or divides before it narrows, by the power of two in `scale`."""

    def __init__(self, name: str, rule: CastRule, **flags: Any) -> None:
        super().__init__(name, FLOAT, FLOAT, rule, **flags)
        self.operands += f" scale:{FLOAT}"
        types = "type($in) `,` type($scale) `to` type($out)"
        self.format = f"$in `,` $scale {self.flags_format} attr-dict `:` {types}"

    def verify(self, op: Operation) -> None:
        super().verify(op)
        op.require(
            isinstance(op.result.type, ShapedType) or op.operands[1].type is element(op, 1),
            "needs a scalar scale",
        )

    def compute(self, op: Operation, *operands: Any) -> Any:
        value, scale = operands
        exponent = floats.bits_of(scale.astype(np.float32)) >> 23 & 0xFF
        power = exponent.astype(np.uint8).view(dense.dtype_of(FloatType("f8E8M0FNU")))
        if self.rule is _WIDER:
            return super().compute(op, value) * super().compute(op, power)
        return super().compute(op, value / floats.narrowed(power, value.dtype))


class Bitcast(Cast):
    def compute(self, op: Operation, *operands: Any) -> Any:
        target: Any = element_of(op.result.type)
        bits = floats.bits_of(operands[0])
        if isinstance(target, IntegerType):
            return wrapped(bits, target)
        return (bits & (2**target.width - 1)).view(dense.dtype_of(target))


_ANY_INTEGER = f"{INTEGER}|ranked-memref"
_ANY_NUMBER = f"{_FIXED}|{FLOAT}|ranked-memref"

OPS = (
    IntegerCast("arith.extsi", _FIXED, _FIXED, _WIDER),
    IntegerCast("arith.extui", _FIXED, _FIXED, _WIDER),
    IntegerCast("arith.trunci", _FIXED, _FIXED, _NARROWER, **OVERFLOW),
    IntegerCast("arith.index_cast", _ANY_INTEGER, _ANY_INTEGER, INDEX_AND_INTEGER),
    IntegerCast("arith.index_castui", _ANY_INTEGER, _ANY_INTEGER, INDEX_AND_INTEGER),
    IntegerToFloat("arith.sitofp", _FIXED, FLOAT),
    IntegerToFloat("arith.uitofp", _FIXED, FLOAT),
    FloatToInteger("arith.fptosi", FLOAT, _FIXED),
    FloatToInteger("arith.fptoui", FLOAT, _FIXED),
    FloatCast("arith.extf", FLOAT, FLOAT, _WIDER, **OPTIONAL_FASTMATH),
    FloatCast("arith.truncf", FLOAT, FLOAT, _NARROWER, **ROUNDING, **OPTIONAL_FASTMATH),
    ScalingCast("arith.scaling_extf", _WIDER, **OPTIONAL_FASTMATH),
    ScalingCast("arith.scaling_truncf", _NARROWER, **ROUNDING, **OPTIONAL_FASTMATH),
    Bitcast("arith.bitcast", _ANY_NUMBER, _ANY_NUMBER, _SAME_WIDTH),
)
