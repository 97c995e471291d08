"""The index dialect: arith's integer ops on `index` alone, which is 64 bits wide here."""

from collections.abc import Sequence
from typing import Any

from tenbuf.api import (
    INDEX,
    Draft,
    IntegerAttr,
    IntegerProperty,
    KeywordProperty,
    Machine,
    Operation,
    Parser,
    Property,
    PureOp,
    np,
)
from tenbuf_arith.ops import integers
from tenbuf_arith.ops.casts import INDEX_AND_INTEGER, IntegerCast
from tenbuf_arith.ops.constants import Literal
from tenbuf_arith.ops.integer_ops import CompareIntegers, IntegerOp


class IndexOp(IntegerOp):
    operands = "lhs:index rhs:index"
    results = "result:index"
    same_type = ""
    format = "$lhs `,` $rhs attr-dict"

    def __init__(self, name: str, rule: integers.Rule) -> None:
        self.name, self.rule = name, rule


_PREDICATE = KeywordProperty("index", "cmp_predicate", " ".join(integers.COMPARISONS))


class CompareIndices(CompareIntegers):
    name = "index.cmp"
    operands = "lhs:index rhs:index"
    results = "result:i1"
    same_type = ""
    properties = {"pred": _PREDICATE}
    format = "$pred `(` $lhs `,` $rhs `)` attr-dict"

    def complete(self, parser: Parser, draft: Draft) -> None:
        """Every type is fixed."""

    def predicate(self, op: Operation) -> str:
        return _PREDICATE.case(op.attrs["pred"])


class IndexCast(IntegerCast):
    def __init__(self, name: str) -> None:
        super().__init__(name, "any", "any", INDEX_AND_INTEGER)

    def verify(self, op: Operation) -> None:
        op.require(INDEX in (op.operands[0].type, op.result.type), "must take or give one index")
        super().verify(op)


class IndexConstant(Literal):
    name = "index.constant"
    results = "result:index"
    properties = {"value": IntegerProperty(INDEX)}


class BoolConstant(Literal):
    name = "index.bool.constant"
    results = "result:i1"
    properties = {"value": Property(IntegerAttr)}


class SizeOf(PureOp):
    name = "index.sizeof"
    results = "result:index"
    format = "attr-dict"
    is_lanewise = True

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        return [np.int64(INDEX.width)]


OPS = (
    *(IndexOp(f"index.{name}", rule) for name, rule in integers.RULES.items()),
    CompareIndices(),
    IndexCast("index.casts"),
    IndexCast("index.castu"),
    IndexConstant(),
    BoolConstant(),
    SizeOf(),
)
