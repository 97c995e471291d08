"""The `--mlir-print-ir-*` flags: prints the IR around passes to standard error."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tenbuf.cli.files import report
from tenbuf.cli.opt.flags import CommandLine
from tenbuf.errors import TenbufError
from tenbuf.ir.nodes import Operation
from tenbuf.module import Module
from tenbuf.passes.spelling import unknown_pass
from tenbuf.plugins.context import Context


class Dumps:
    """`spell` gives the text of a module, or of a function that is seen as one."""

    def __init__(self, flags: CommandLine, context: Context, spell: Callable[[Module], str]) -> None:
        self.flags, self.spell = flags, spell
        self.before, self.after = self._passes("before", context), self._passes("after", context)

    def _passes(self, when: str, context: Context) -> set[str]:
        names = [name for each in self.flags.values[f"mlir-print-ir-{when}"] for name in each.split(",")]
        for name in names:
            if name not in context.passes:
                raise unknown_pass(name, context.passes)
        return set(context.passes if self.flags.has(f"mlir-print-ir-{when}-all") else names)

    @contextmanager
    def around(self, name: str, module: Module, op: Operation) -> Iterator[None]:
        """Wraps one run of a pass on an op."""
        has = self.flags.has
        shown = module if has("mlir-print-ir-module-scope") else module.scoped_to(op)
        if name in self.before:
            _dump(f"Before {name}", self.spell(shown))
        is_wanted = name in self.after and not has("mlir-print-ir-after-failure")
        needs_old = has("mlir-print-ir-after-failure") or (is_wanted and has("mlir-print-ir-after-change"))
        old = self.spell(shown) if needs_old else ""
        try:
            yield
        except TenbufError:
            if has("mlir-print-ir-after-failure"):  # What a failed pass leaves may not be printable.
                _dump(f"Before {name} Failed", old)
            raise
        if is_wanted and (new := self.spell(shown)) != old:
            _dump(f"After {name}", new)


def _dump(title: str, text: str) -> None:
    report([f"// -----// IR Dump {title} //----- //\n{text}"])
