"""What affine ops share with memref and vector ops: the kinds of reduction, and the hints of a prefetch."""

import math
from typing import Any

from tenbuf.api import (
    FALSE,
    I32,
    TRUE,
    Access,
    EnumProperty,
    FloatAttr,
    FloatType,
    Hazard,
    IntegerAttr,
    IntegerProperty,
    Machine,
    NoOp,
    Operation,
    Parser,
    Printer,
    Property,
)

KIND = EnumProperty(
    "addf addi andi assign maximumf maxnumf maxs maxu minimumf minnumf mins minu mulf muli ori xori"
)


def combiner_of(kind: str) -> str | None:
    """The arith op that combines two values, without its dialect. `assign` has none."""
    return None if kind == "assign" else f"{kind}i" if kind in ("maxs", "maxu", "mins", "minu") else kind


def neutral_element(combiner: str, type: Any, machine: Machine) -> Any:
    """The value that a reduction with this arith op starts from."""
    if isinstance(type, FloatType):
        floats = {"addf": 0.0, "mulf": 1.0, "minimumf": math.inf, "maximumf": -math.inf}
        return machine.constant(FloatAttr.of(floats.get(combiner, math.nan), type))
    half = 1 << (type.width - 1)
    integers = {"muli": 1, "andi": -1, "minui": -1, "minsi": half - 1, "maxsi": -half}
    return machine.constant(IntegerAttr(integers.get(combiner, 0), type))


class EitherProperty(Property):
    """A boolean, spelled as one of two keywords."""

    def __init__(self, if_false: str, if_true: str) -> None:
        super().__init__()
        self.words = (if_false, if_true)

    def accepts(self, attribute: Any) -> bool:
        return attribute in (FALSE, TRUE)

    def parse(self, parser: Parser) -> Any:
        return (FALSE, TRUE)[self.words.index(parser.choice(self.words))]

    def spell(self, printer: Printer, attribute: Any) -> str:
        return self.words[attribute is TRUE]


class PrefetchLike(NoOp):
    """What `affine.prefetch` shares with `memref.prefetch`. HINTS is the format after the subscripts."""

    HINTS = "`,` $isWrite `,` `locality` `<` $localityHint `>` `,` $isDataCache attr-dict `:` type($memref)"
    properties = {
        "isWrite": EitherProperty("read", "write"),
        "localityHint": IntegerProperty(I32),
        "isDataCache": EitherProperty("instr", "data"),
    }
    hazard = Hazard.TRAP

    def verify(self, op: Operation) -> None:
        super().verify(op)
        op.require(0 <= op.attrs["localityHint"].value <= 3, "needs a locality from 0 to 3")

    def access(self, op: Operation, index: int) -> Access:
        return Access.READ
