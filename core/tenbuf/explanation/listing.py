"""The output's text, with the line of each op in it."""

from __future__ import annotations

import re

from tenbuf.ir.nodes import Operation
from tenbuf.module import Module
from tenbuf.text.printer import Printer

# Text that was read from a file holds only the surrogates from U+DC80 on, so it never has this one.
MARK = "\ud800"
_marks = re.compile(f"{MARK}([0-9]+){MARK}")


class _MarkingPrinter(Printer):
    def __init__(self, module: Module) -> None:
        super().__init__(module.aliases, context=module.context)
        self.ops: list[Operation] = []

    def operation(self, op: Operation) -> str:
        mark = f"{MARK}{len(self.ops)}{MARK}"
        self.ops.append(op)
        return mark + super().operation(op)


class Listing:
    """`text` is `str(module)`. `lines` lacks the ops that the custom form leaves implied."""

    def __init__(self, module: Module) -> None:
        printer = _MarkingPrinter(module)
        marked = module.printed_by(printer)
        self.text = _marks.sub("", marked)
        self.lines: dict[Operation, int] = {}
        self.origins: list[int] = []
        for number, line in enumerate(marked.split("\n"), 1):
            ops = [printer.ops[int(mark)] for mark in _marks.findall(line)]
            self.lines.update(dict.fromkeys(ops, number))
            self.origins.append(next((op.location.line for op in ops if op.location), 0))
