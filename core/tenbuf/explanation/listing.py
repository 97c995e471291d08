"""The output's text, with the line of each op in it."""

from __future__ import annotations

from tenbuf.ir.nodes import Operation
from tenbuf.module import Module
from tenbuf.text.printer import Printer

# Text that was read from a file holds only the surrogates from U+DC80 on, so it never has this one.
MARK = "\ud800"


class _MarkingPrinter(Printer):
    def __init__(self, module: Module) -> None:
        super().__init__(module.aliases, context=module.context)
        self.ops: list[Operation] = []

    def append_operation(self, op: Operation, lines: list[str]) -> None:
        mark, first = f"{MARK}{len(self.ops)}{MARK}", len(lines)
        self.ops.append(op)
        super().append_operation(op, lines)
        lines[first] = mark + lines[first]


class Listing:
    """`text` is `str(module)`. `lines` lacks the ops that the custom form leaves implied."""

    def __init__(self, module: Module) -> None:
        printer = _MarkingPrinter(module)
        pieces = module.printed_by(printer).split(MARK)  # text and the number of an op, in turn
        self.text = "".join(pieces[::2])
        self.lines: dict[Operation, int] = {}
        self.origins = [0] * (self.text.count("\n") + 1)
        line = 1
        for at in range(1, len(pieces), 2):
            op, line = printer.ops[int(pieces[at])], line + pieces[at - 1].count("\n")
            self.lines[op] = line
            if op.location and not self.origins[line - 1]:
                self.origins[line - 1] = op.location.line
