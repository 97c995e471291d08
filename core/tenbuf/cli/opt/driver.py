"""Takes each part of the input through the parser, the passes and the printer."""

import re
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from tenbuf.cli.files import STANDARD, display_name, read_text, report, write_text
from tenbuf.cli.job import last_work, make_context, print_version
from tenbuf.cli.opt.dumps import Dumps
from tenbuf.cli.opt.elision import elided
from tenbuf.cli.opt.expectations import discrepancies
from tenbuf.cli.opt.flags import SPLIT_MARKER, CommandLine, help_text
from tenbuf.errors import Diagnostic, ParseError, TenbufError
from tenbuf.interop.tool import Tool
from tenbuf.ir.nodes import Operation
from tenbuf.locations import Source
from tenbuf.module import Module, parse_module
from tenbuf.passes.manager import Pass, run_pipeline
from tenbuf.passes.spelling import spell_pipeline
from tenbuf.plugins.context import Context

# The flags that the tool of `--via` gets, to read the input and to print the output.
READING_FLAGS = ("allow-unregistered-dialect", "no-implicit-module")
PRINTING_FLAGS = (
    "mlir-print-op-generic",
    "mlir-print-debuginfo",
    "mlir-print-local-scope",
    "mlir-elide-elementsattrs-if-larger",
    "mlir-elide-resource-strings-if-larger",
    "no-implicit-module",
)


def drive(arguments: Sequence[str]) -> int:
    """Gives the exit status."""
    flags = CommandLine(arguments)
    if flags.has("version"):
        print_version()
        return 0
    allow_unregistered = flags.has("allow-unregistered-dialect") or flags.has("via")  # Then the tool judges.
    context = make_context(flags.values["plugin"], flags.values["no-plugin"], allow_unregistered)
    if flags.has("help"):
        write_text(STANDARD, help_text(context))
        return 0
    driver, file, output = _Driver(flags, context), flags.file(), flags.value("o", STANDARD)
    if flags.has("dump-pass-pipeline"):
        report([f"Pass Manager with {len(driver.pipeline)} passes:\n{spell_pipeline(driver.pipeline)}"])
    parts = _parts(display_name(file), read_text(file), flags.value("split-input-file"))
    with last_work("starting") as driver.progress:
        texts = [driver.process(part) for part in parts]
    if output == STANDARD or not driver.has_failed:
        write_text(output, f"{flags.value('output-split-marker', SPLIT_MARKER)}\n".join(texts))
    if flags.has("mlir-timing"):
        driver.report_times()
    if flags.has("mlir-pass-statistics"):
        driver.report_statistics()
    return int(driver.has_failed)


def _parts(name: str, text: str, marker: str) -> Iterator[Source]:
    line = 1
    for part in re.split(rf"(?m)^[ \t]*{re.escape(marker)}.*$", text) if marker else [text]:
        yield Source(name, part, line)
        line += part.count("\n")


class _Driver:
    def __init__(self, flags: CommandLine, context: Context) -> None:
        self.flags = flags
        self.context = context
        self.pipeline = flags.pipeline(context)
        self.tool = Tool(flags.value("via")) if flags.has("via") else None
        self.seconds: dict[str, float] = defaultdict(float)
        self.added: dict[str, Counter[str]] = defaultdict(Counter)  # by pass: the net gain in each op
        self.limits = [
            flags.count(f"mlir-elide-{what}-if-larger") for what in ("elementsattrs", "resource-strings")
        ]
        self.dumps = Dumps(flags, context, partial(self._spell, aliases=False))
        self.has_failed = False
        self.progress: Callable[[str], None] = lambda stage: None

    def process(self, source: Source) -> str:
        """The part's output, which is empty after an error."""
        text, diagnostics = "", list[Diagnostic]()
        try:
            with self._timed("Parser"):
                module = self._parse(source)
            is_bare = module.is_implicit and self.flags.has("no-implicit-module")
            if is_bare and (count := len(module.body.ops())) != 1:
                raise ParseError(f"the input must have one top-level op, but has {count}", module.op.location)
            watch = partial(self._watch, module)
            run_pipeline(module, self.pipeline, watch, verify_each=self.flags.has("verify-each"))
            if is_bare and len(ops := module.body.ops()) == 1:  # A pass may have added a global.
                module.op = ops[0]
            diagnostics += module.warnings
            with self._timed("Output"):
                text = self._output(module)
        except TenbufError as error:
            diagnostics.append(error.diagnostic)
        if mode := self.flags.value("verify-diagnostics"):
            diagnostics = discrepancies(source, diagnostics, only_expected=mode == "only-expected")
        report(diagnostics)
        self.has_failed |= any(each.severity == "error" for each in diagnostics)
        return text

    def _parse(self, source: Source) -> Module:
        if self.tool is None:
            return parse_module(source, self.context)
        return self.tool.parse(source, self.context, self.flags.spelled(READING_FLAGS))

    def _output(self, module: Module) -> str:
        if self.tool is None:
            return self._spell(module)
        return self.tool.print(module, self.flags.spelled(PRINTING_FLAGS))

    def _spell(self, module: Module, *, aliases: bool = True) -> str:
        return elided(module, *self.limits).text(
            generic=self.flags.has("mlir-print-op-generic"),
            locations="all" if self.flags.has("mlir-print-debuginfo") else "none",
            aliases=aliases and not self.flags.has("mlir-print-local-scope"),
        )

    @contextmanager
    def _watch(self, module: Module, definition: Pass, op: Operation) -> Iterator[None]:
        before = self._count_ops(op)
        with self.dumps.around(definition.name, module, op), self._timed(definition.name):
            yield
        self.added[definition.name].update(self._count_ops(op))
        self.added[definition.name].subtract(before)

    def _count_ops(self, root: Operation) -> Counter[str]:
        return Counter([op.name for op in root.walk()] if self.flags.has("mlir-pass-statistics") else [])

    @contextmanager
    def _timed(self, name: str) -> Iterator[None]:
        self.progress(name)
        start = time.perf_counter()
        yield
        self.seconds[name] += time.perf_counter() - start

    def report_times(self) -> None:
        total = sum(self.seconds.values())
        report(["Execution time report, in seconds"])
        for name, seconds in [*self.seconds.items(), ("Total", total)]:
            report([f"{seconds:10.4f} ({seconds / (total or 1):6.1%})  {name}"])

    def report_statistics(self) -> None:
        report(["Pass statistics report"])
        for name, added in self.added.items():
            report([name, *[f"{count:+8}  {op}" for op, count in sorted(added.items()) if count]])
