"""The bodies that named ops imply, as plain data that becomes a region only on demand."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, NamedTuple

from tenbuf.api import (
    F64,
    I1,
    I32,
    INDEX,
    Block,
    ComplexType,
    FloatAttr,
    FloatType,
    IntegerAttr,
    Location,
    Operation,
    Region,
    Registry,
    is_signless,
)
from tenbuf_linalg.ops.loop_nests import CACHE_SIZE, Invalid, require

# The kinds of `linalg.elementwise` that MLIR 22 lacks.
SINCE_24 = ("sin", "cos", "tan", "acos", "acosh", "asin", "asinh", "atan", "atanh", "log10", "log1p", "log2")
UNARY = {
    **{
        name: f"math.{name}"
        for name in ("exp", "log", "ceil", "floor", "round", "sqrt", "rsqrt", "tanh", "erf", *SINCE_24)
    },
    "abs": "math.absf",
    "negf": "arith.negf",
    "reciprocal": "arith.divf",
    "square": "arith.mulf",
}
# The op for floats, integers, i1 and complex numbers.
BINARY = {
    "add": ("arith.addf", "arith.addi", "arith.ori", "complex.add"),
    "sub": ("arith.subf", "arith.subi", None, "complex.sub"),
    "mul": ("arith.mulf", "arith.muli", "arith.andi", "complex.mul"),
    "div": ("arith.divf", "arith.divsi", None, "complex.div"),
    "div_unsigned": (None, "arith.divui", None, None),
    "max_signed": ("arith.maximumf", "arith.maxsi", "arith.maxsi", None),
    "min_signed": ("arith.minimumf", "arith.minsi", "arith.minsi", None),
    "max_unsigned": ("arith.maximumf", "arith.maxui", "arith.maxui", None),
    "min_unsigned": ("arith.minimumf", "arith.minui", "arith.minui", None),
    "powf": ("math.powf", None, None, None),
}
DIVISIONS = ("arith.divsi", "arith.divui")  # the ops above that can trap
ARITIES = {**dict.fromkeys(UNARY, 1), **dict.fromkeys(BINARY, 2), "select": 3}
_NO_FLAGS = ("#arith.fastmath<none>", "#arith.overflow<none>", "{fastmath = #arith.fastmath<none>}")


class Scalar(NamedTuple):
    """A body's argument or an op's result; they are numbered in that order."""

    number: int
    type: Any


class Instruction(NamedTuple):
    name: str
    operands: tuple[int, ...]
    types: tuple[Any, ...]
    attrs: dict[str, Any]


class ImpliedBody:
    """Records the ops of a body. `unsigned` says how `cast` reads integers."""

    def __init__(self, types: tuple[Any, ...], unsigned: bool) -> None:
        self.types = types
        self.unsigned = unsigned
        self.instructions: list[Instruction] = []
        self.used: set[int] = set()

    def emit(self, name: str, type: Any, *operands: Scalar, **attrs: Any) -> Scalar:
        numbers = tuple(operand.number for operand in operands)
        self.used.update(numbers)
        self.instructions.append(Instruction(name, numbers, () if type is None else (type,), attrs))
        return Scalar(len(self.types) + len(self.instructions) - 1, type)

    def constant(self, value: Any) -> Scalar:
        return self.emit("arith.constant", value.type, value=value)

    def cast(self, value: Scalar, to: Any) -> Scalar:
        if value.type is to:
            return value
        if not isinstance(to, ComplexType):
            return self.emit(_conversion(value.type, to, "u" if self.unsigned else "s"), to, value)
        if isinstance(value.type, ComplexType):
            parts = [self.emit(f"complex.{part}", value.type.element, value) for part in ("re", "im")]
            return self.emit("complex.create", to, *[self.cast(part, to.element) for part in parts])
        require(isinstance(to.element, FloatType), f"cannot cast '{value.type}' to '{to}'")
        real = self.cast(value, to.element)
        return self.emit("complex.create", to, real, self.constant(FloatAttr.of(0, to.element)))

    def apply(self, function: str, *values: Scalar) -> Scalar:
        """One of the functions in `ARITIES`."""
        type_ = values[-1].type
        name: str | None
        if function == "select":
            name = "arith.select" if values[0].type is I1 and values[1].type is type_ else None
        elif function in UNARY:
            name = UNARY[function] if isinstance(type_, FloatType) else None
        else:
            column = _column(type_)
            name = BINARY[function][column] if column is not None and values[0].type is type_ else None
        if name is None:
            raise Invalid(f"cannot apply {function} to {' and '.join(f'{value.type}' for value in values)}")
        if function == "reciprocal":
            values = (self.constant(FloatAttr.of(1, type_)), *values)
        return self.emit(name, type_, *(values * 2 if function == "square" else values))

    def region(self, context: Registry, location: Location | None) -> Region:
        block = Block(self.types)
        values = block.args.copy()
        for name, operands, types, attrs in self.instructions:
            kind = context.definition(name, foreign=True)
            op = Operation(kind, [values[number] for number in operands], types, attrs.copy(), location)
            values += block.insert(op).results
        return Region(block)

    def matches(self, block: Block) -> bool:
        """Whether the block is this body, op for op."""
        values = block.args.copy()
        found = []
        for op in block.ops()[: len(self.instructions) + 1]:
            if op.regions or op.successors or not all(operand in values for operand in op.operands):
                return False
            attrs = {name: value for name, value in op.attrs.items() if value.text not in _NO_FLAGS}
            types = tuple(result.type for result in op.results)
            found.append(Instruction(op.name, tuple(map(values.index, op.operands)), types, attrs))
            values += op.results
        return found == self.instructions and tuple(arg.type for arg in block.args) == self.types


def _column(type_: Any) -> int | None:
    """The position of the op for this type in an entry of `BINARY`."""
    fits = [
        isinstance(type_, FloatType),
        is_signless(type_) and type_ is not I1,
        type_ is I1,
        isinstance(type_, ComplexType),
    ]
    return fits.index(True) if True in fits else None


def _conversion(source: Any, to: Any, sign: str) -> str:
    if is_signless(to):
        if isinstance(source, FloatType):
            return f"arith.fpto{sign}i"
        if source is INDEX:
            return "arith.index_cast"
        if is_signless(source):
            return f"arith.ext{sign}i" if source.width < to.width else "arith.trunci"
    elif isinstance(to, FloatType):
        if is_signless(source):
            return f"arith.{sign}itofp"
        if isinstance(source, FloatType) and source.width != to.width:
            return "arith.extf" if source.width < to.width else "arith.truncf"
    raise Invalid(f"cannot cast '{source}' to '{to}'")


# Like MLIR's region builder: it gets the body and its arguments, and returns the scalar to yield.
BodyBuilder = Callable[..., Scalar]


@lru_cache(maxsize=CACHE_SIZE)
def build_body(builder: BodyBuilder, types: tuple[Any, ...], unsigned: bool) -> ImpliedBody:
    body = ImpliedBody(types, unsigned)
    result = builder(body, *map(Scalar, range(len(types)), types))
    require(result.type is types[-1], f"computes '{result.type}', but its output holds '{types[-1]}'")
    body.emit("linalg.yield", None, result)
    return body


def unchanged(f: ImpliedBody, value: Scalar, out: Scalar) -> Scalar:
    return value


def converted(f: ImpliedBody, value: Scalar, out: Scalar) -> Scalar:
    return f.cast(value, out.type)


def _elementwise(function: str, f: ImpliedBody, *values: Scalar) -> Scalar:
    return f.apply(function, *values[:-1])


ELEMENTWISE: dict[str, BodyBuilder] = {function: partial(_elementwise, function) for function in ARITIES}


def multiply_add(f: ImpliedBody, lhs: Scalar, rhs: Scalar, out: Scalar) -> Scalar:
    return f.apply("add", out, f.apply("mul", f.cast(lhs, out.type), f.cast(rhs, out.type)))


def quantized(
    f: ImpliedBody, lhs: Scalar, rhs: Scalar, lhs_zero: Scalar, rhs_zero: Scalar, out: Scalar
) -> Scalar:
    factors = [
        f.apply("sub", f.cast(value, out.type), f.cast(zero, out.type))
        for value, zero in ((lhs, lhs_zero), (rhs, rhs_zero))
    ]
    return f.apply("add", out, f.apply("mul", *factors))


def pooled(function: str, f: ImpliedBody, value: Scalar, window: Scalar, out: Scalar) -> Scalar:
    f.unsigned = function.endswith("unsigned")
    return f.apply(function, out, f.cast(value, out.type))


def random_uniform(f: ImpliedBody, low: Scalar, high: Scalar, seed: Scalar, out: Scalar) -> Scalar:
    """Two steps of a linear congruential generator, one per index, scaled to [low, high]."""

    def scramble(value: Scalar) -> Scalar:
        scaled = f.apply("mul", value, f.cast(f.constant(IntegerAttr(1103515245)), I32))
        return f.apply("add", scaled, f.cast(f.constant(IntegerAttr(12345)), I32))

    middle = f.cast(f.constant(IntegerAttr(2**31 - 1)), F64)
    column, row = (f.cast(f.emit("linalg.index", INDEX, dim=IntegerAttr(dim)), I32) for dim in (1, 0))
    bits = scramble(f.apply("add", column, scramble(f.apply("add", row, seed))))
    draw = f.apply("add", middle, f.cast(bits, F64))
    step = f.apply("mul", f.apply("sub", high, low), f.constant(FloatAttr("2.3283063999999999E-10", F64)))
    return f.cast(f.apply("add", f.apply("mul", draw, step), low), out.type)
