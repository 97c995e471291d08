"""`OpDef`: the one class that a plugin subclasses to define an op."""

from tenbuf.interpreter.machine import Semantics
from tenbuf.ir.definition import OpKind
from tenbuf.text.syntax import Syntax


class OpDef(Syntax, Semantics, OpKind):
    """Subclass this and set what applies. One instance serves every op of its name."""


class UnregisteredOp(OpDef):
    """An op that no plugin defines."""

    operands = "operands*"
    results = "results*"
    regions = "regions*"
    successors = "successors*"
    is_registered = False

    def __init__(self, name: str, is_unknown: bool) -> None:
        self.name, self.is_unknown = name, is_unknown
