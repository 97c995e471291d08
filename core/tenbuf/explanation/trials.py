"""Bufferizes changed copies of the input, so that no change is suggested before it has been tried."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from tenbuf.bufferization.options import Options
from tenbuf.bufferization.pipeline import bufferize_in_place
from tenbuf.errors import TenbufError
from tenbuf.explanation.heap_usage import HeapUsage
from tenbuf.explanation.model import MendKind
from tenbuf.ir.attributes import TRUE, ArrayAttr, Attribute, DictAttr, StringAttr
from tenbuf.ir.behaviour import inits
from tenbuf.ir.nodes import Operation
from tenbuf.limits import collect_garbage
from tenbuf.module import Module

TRIAL_BUDGET = 20_000  # ops to bufferize in separate trials; past that, all changes share one


class Edit(NamedTuple):
    """A change to one argument of a function of the input, or to one value that a loop carries."""

    kind: MendKind
    op: Operation
    argument: int


class Trials:
    """`source` is the input, which stays as it is. `affordable` is how many separate trials it may get."""

    def __init__(self, source: Module, options: Options) -> None:
        self.source, self.options = source, options
        self.ops = source.op.walk()
        self.affordable = TRIAL_BUDGET // len(self.ops)
        self._last: dict[frozenset[Edit], HeapUsage | None] = {}

    def run(self, edits: Sequence[Edit]) -> HeapUsage | None:
        """The usage of the changed program, or None if it is refused. Mends and advice often ask the same."""
        key = frozenset(edits)
        if key not in self._last:
            self._last.clear()
            collect_garbage()
            try:
                self._last[key] = HeapUsage(bufferize_in_place(self._edited(edits), self.options))
            except TenbufError:
                self._last[key] = None
        return self._last[key]

    def _edited(self, edits: Sequence[Edit]) -> Module:
        module, marks = self.source.clone(), dict[Operation, list[tuple[int, str, Attribute]]]()
        copies = dict(zip(self.ops, module.op.walk(), strict=True))
        for kind, original, argument in edits:
            op = copies[original]
            if kind == "donate":
                marks.setdefault(op, []).append((argument, op.kind.marks.writable, TRUE))
            elif kind == "declare-read-only":
                marks.setdefault(op, []).append((argument, op.kind.marks.access, StringAttr("read")))
            else:
                _use_carried(op, inits(op)[argument])
        for function, own in marks.items():
            _mark_arguments(function, own)
        return module


def _use_carried(loop: Operation, slot: int) -> None:
    """Within the loop, use the value that it carries in place of its init."""
    for user, at in loop.operands[slot].uses():
        if user is not loop and user.is_within(loop):
            user.set_operand(at, loop.body.args[slot - len(loop.operands)])


def _mark_arguments(function: Operation, marks: list[tuple[int, str, Attribute]]) -> None:
    unmarked = ArrayAttr([DictAttr(())] * len(function.attrs["function_type"].inputs))
    slots = list(function.attrs.get("arg_attrs", unmarked).items)
    for at, name, value in marks:
        slots[at] = DictAttr.of({**slots[at].as_dict(), name: value})
    function.attrs["arg_attrs"] = ArrayAttr(slots)
