"""Integer arithmetic and comparison in the arith dialect."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from tenbuf.api import (
    I1,
    INDEX,
    Builder,
    DenseAttr,
    EnumProperty,
    FlagProperty,
    Form,
    Hazard,
    Index,
    IntegerAttr,
    Operation,
    Value,
    constant_of,
    integer_of,
    minimum,
    select,
    wrap_integer,
)
from tenbuf_arith.ops import integers
from tenbuf_arith.ops.elementwise import (
    INTEGER,
    OVERFLOW,
    OVERFLOW_FORMAT,
    Elementwise,
    Predicate,
    bools_like,
    element,
)
from tenbuf_arith.ops.integers import COMPARISONS, Rule, as_signed, as_unsigned, wrapped

_OPERANDS = f"lhs:{INTEGER} rhs:{INTEGER}"
_FLAGS: dict[str, tuple[Any, str]] = {
    "": ({}, ""),
    "overflow": (OVERFLOW, OVERFLOW_FORMAT),
    "exact": ({"isExact": FlagProperty()}, "(`exact` $isExact^)?"),
}


def python_integer(number: int, type: Any, *, unsigned: bool) -> int:
    """A constant's value as an op reads it."""
    if unsigned:
        return number % (1 << int(type.width))
    return -number if type is I1 else number


def _uniform_integer(value: Value) -> int | None:
    """The number that a constant holds in all of its elements, else None."""
    constant = constant_of(value)
    if isinstance(constant, DenseAttr):
        constant = constant.splat_value()
    return constant.value if isinstance(constant, IntegerAttr) else None


class IntegerOp(Elementwise):
    operands = _OPERANDS
    results = f"result:{INTEGER}"
    same_type = "lhs rhs result"

    def __init__(self, name: str, rule: Rule) -> None:
        self.name, self.rule = name, rule
        self.properties, spelling = _FLAGS[rule.flag]
        self.format = f"$lhs `,` $rhs {spelling} attr-dict `:` type($result)"

    def hazard_of(self, op: Operation) -> Hazard:
        if not self.rule.traps_on and self.rule is not integers.POWER:
            return Hazard.NONE
        right = _uniform_integer(op.operands[1])
        if right is None or (self.rule is integers.POWER and right < 0):  # as 0 ** -1 does
            return Hazard.TRAP
        traps = any(right == wrap_integer(each, element(op)) for each in self.rule.traps_on)
        return Hazard.TRAP if traps else Hazard.NONE

    def compute(self, op: Operation, *operands: Any) -> Any:
        rule, type_, (lhs, rhs) = self.rule, element(op), operands
        if rule.neutral is not None and type_.width in (8, 16, 32, 64):
            return rule.compute(lhs, rhs)  # NumPy wraps these as LLVM does.
        if rule.traps_on and not rhs.all():
            raise ZeroDivisionError
        return wrapped(rule.compute(rule.widen(lhs, type_), rule.widen(rhs, type_)), type_)

    def index_value(self, op: Operation, form: Callable[[Value], Index]) -> Index | None:
        if self.rule.symbolic is None or op.result.type is not INDEX:
            return None
        try:
            return self.rule.symbolic(form(op.operands[0]), form(op.operands[1]))
        except ZeroDivisionError:
            return None

    def integer_formula(self, op: Operation, result: int, form: Form) -> Index | None:
        rule, type_, (lhs, rhs) = self.rule, op.result.type, map(form, op.operands)
        if type_ is I1:
            return integers.LOGIC[rule.compute](lhs, rhs) if rule.compute in integers.LOGIC else None
        # A left shift gives the same bits either way, and under `nsw` only the signed reading is exact.
        if rule.widen is as_unsigned and rule.flag != "overflow":
            lhs, rhs = integers.unsigned_formula(lhs, type_), integers.unsigned_formula(rhs, type_)
        formula = rule.formula or rule.symbolic
        return formula(lhs, rhs) if formula else None

    def has_no_signed_wrap(self, op: Operation) -> bool:
        flags = op.attrs.get("overflowFlags")
        return flags is not None and "nsw" in flags.text

    def fold(self, op: Operation, builder: Builder) -> Sequence[Value] | None:
        rule, type_, (lhs, rhs) = self.rule, op.result.type, op.operands
        if rule.neutral is None:
            return None
        left, right = integer_of(lhs), integer_of(rhs)
        if left is not None and right is not None:
            return [builder.constant(IntegerAttr(rule.compute(left, right), type_))]
        if right is None and rule.commutes:
            lhs, rhs, right = rhs, lhs, left
        if right is None:
            return None
        if right == wrap_integer(rule.neutral, type_):
            return [lhs]
        return [rhs] if rule.absorbing is not None and right == wrap_integer(rule.absorbing, type_) else None


class AddExtended(Elementwise):
    name = "arith.addui_extended"
    operands = _OPERANDS
    results = f"sum:{INTEGER} overflow:i1-like"
    same_type = "lhs rhs sum"
    format = "$lhs `,` $rhs attr-dict `:` type($sum) `,` type($overflow)"

    def verify(self, op: Operation) -> None:
        op.require(op.results[1].type is bools_like(op.result.type), "must give its carry in the sum's shape")

    def compute(self, op: Operation, *operands: Any) -> Any:
        return integers.add_with_carry(operands[0], operands[1], element(op))


class MulExtended(Elementwise):
    operands = _OPERANDS
    results = f"low:{INTEGER} high:{INTEGER}"
    same_type = "lhs rhs low high"
    format = "$lhs `,` $rhs attr-dict `:` type($lhs)"

    def __init__(self, name: str, widen: Callable[[Any, Any], Any]) -> None:
        self.name, self.multiply = name, partial(integers.full_product, widen)

    def compute(self, op: Operation, *operands: Any) -> Any:
        return self.multiply(operands[0], operands[1], element(op))


class CompareIntegers(Predicate):
    name = "arith.cmpi"
    operands = _OPERANDS
    same_type = "lhs rhs"
    properties: Any = {"predicate": EnumProperty(" ".join(COMPARISONS))}
    format = "$predicate `,` $lhs `,` $rhs attr-dict `:` type($lhs)"

    def predicate(self, op: Operation) -> str:
        return str(self.properties["predicate"].cases[op.attrs["predicate"].value])

    def compute(self, op: Operation, *operands: Any) -> Any:
        predicate = self.predicate(op)
        widen = as_unsigned if predicate[0] == "u" else as_signed
        return COMPARISONS[predicate](*[widen(operand, element(op)) for operand in operands])

    def integer_formula(self, op: Operation, result: int, form: Form) -> Index | None:
        predicate = self.predicate(op)
        widen = integers.unsigned_formula if predicate[0] == "u" else integers.signed_formula
        lhs, rhs = [widen(form(operand), operand.type) for operand in op.operands]
        if predicate in ("eq", "ne"):
            return select(minimum([lhs - rhs, rhs - lhs]), int(predicate == "eq"), int(predicate == "ne"))
        margin = rhs - lhs if predicate[1] == "l" else lhs - rhs
        return select(margin - int(predicate[2] == "t"), 1, 0)

    def fold(self, op: Operation, builder: Builder) -> Sequence[Value] | None:
        lhs, rhs = op.operands
        left, right = (0, 0) if lhs is rhs else (integer_of(lhs), integer_of(rhs))
        if left is None or right is None or op.result.type is not I1:
            return None
        predicate = self.predicate(op)
        sides = [python_integer(side, lhs.type, unsigned=predicate[0] == "u") for side in (left, right)]
        return [builder.constant(IntegerAttr(COMPARISONS[predicate](*sides), I1))]


OPS = (
    *(IntegerOp(f"arith.{name}i", rule) for name, rule in integers.RULES.items()),
    AddExtended(),
    MulExtended("arith.mulsi_extended", as_signed),
    MulExtended("arith.mului_extended", as_unsigned),
    CompareIntegers(),
)
