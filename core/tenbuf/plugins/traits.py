"""Bases for ops that several dialects have in the same form."""

from collections.abc import Sequence
from typing import Any

from tenbuf.bufferization.rewriter import Rewriter
from tenbuf.interpreter.machine import Machine
from tenbuf.ir.effects import Effect, Hazard
from tenbuf.ir.nodes import Block, Operation
from tenbuf.plugins.definition import OpDef
from tenbuf.text.draft import Draft
from tenbuf.text.parser import Parser


class PureOp(OpDef):
    """An op that has no effect and cannot trap, so that it may be moved, repeated or removed."""

    effect = Effect.NONE
    hazard: Hazard | None = Hazard.NONE


class NoOp(OpDef):
    """An op with no result, which changes nothing that the interpreter can show."""

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        return ()


class ModuleLike(OpDef):
    """Holds symbols, in one block that needs no terminator."""

    regions = "body"
    is_isolated = is_graph = is_symbol_table = True

    def complete(self, parser: Parser, draft: Draft) -> None:
        if not draft.regions[0].blocks:
            draft.regions[0].append(Block())

    def verify(self, op: Operation) -> None:
        op.require(len(op.regions[0].blocks) == 1 and not op.body.args, "needs one block with no arguments")


class MarkerOp(OpDef):
    """Gives its tensor back, and only steers the analysis. Its buffer form is no op at all."""

    operands = "source:tensor"
    results = "result:tensor"
    same_type = "source result"
    effect = Effect.NONE

    def bufferize(self, op: Operation, rewriter: Rewriter) -> None:
        rewriter.replace(op, op.operands.copy())

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        return args


class ReturnLike(OpDef):
    """A terminator that hands its operands to the enclosing op, as in `yield %a, %b : f32, f32`."""

    operands = "values*"
    format = "attr-dict ($values^ `:` type($values))?"
    effect = Effect.NONE
    is_terminator = True
