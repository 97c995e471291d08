"""Bases for ops that several dialects have in the same form."""

from tenbuf.ir.effects import Effect
from tenbuf.plugins.definition import OpDef


class ReturnLike(OpDef):
    """A terminator that hands its operands to the enclosing op, as in `yield %a, %b : f32, f32`."""

    operands = "values*"
    format = "attr-dict ($values^ `:` type($values))?"
    effect = Effect.NONE
    is_terminator = True
