"""Takes each part of the input through the parser, the passes and the printer."""

import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from tenbuf.cli.files import STANDARD, display_name, read_text, report, write_text
from tenbuf.cli.job import last_work, make_context, print_version
from tenbuf.cli.opt.expectations import discrepancies
from tenbuf.cli.opt.flags import SPLIT_MARKER, CommandLine, help_text
from tenbuf.errors import Diagnostic, Source, TenbufError
from tenbuf.ir.nodes import Operation
from tenbuf.module import Module, parse_module
from tenbuf.passes.manager import Pass, run_pipeline
from tenbuf.plugins.context import Context


def drive(arguments: Sequence[str]) -> int:
    """Gives the exit status."""
    flags = CommandLine(arguments)
    if flags.has("version"):
        print_version()
        return 0
    context = make_context(
        flags.values["plugin"], flags.values["no-plugin"], flags.has("allow-unregistered-dialect")
    )
    if flags.has("help"):
        write_text(STANDARD, help_text(context))
        return 0
    driver, file, output = _Driver(flags, context), flags.file(), flags.value("o", STANDARD)
    parts = _parts(display_name(file), read_text(file), flags.value("split-input-file"))
    with last_work("starting") as driver.progress:
        texts = [driver.process(part) for part in parts]
    if output == STANDARD or not driver.has_failed:
        write_text(output, f"{flags.value('output-split-marker', SPLIT_MARKER)}\n".join(texts))
    if flags.has("mlir-timing"):
        driver.report_times()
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
        self.seconds: dict[str, float] = defaultdict(float)
        self.has_failed = False
        self.progress: Callable[[str], None] = lambda stage: None

    def process(self, source: Source) -> str:
        """The part's output, which is empty after an error."""
        text, diagnostics = "", list[Diagnostic]()
        try:
            with self._timed("Parser"):
                module = parse_module(source, self.context)
            run_pipeline(module, self.pipeline, partial(self._watch, module))
            diagnostics += module.warnings
            with self._timed("Output"):
                text = self._spell(module)
        except TenbufError as error:
            diagnostics.append(error.diagnostic)
        if mode := self.flags.value("verify-diagnostics"):
            diagnostics = discrepancies(source, diagnostics, only_expected=mode == "only-expected")
        report(diagnostics)
        self.has_failed |= any(each.severity == "error" for each in diagnostics)
        return text

    def _spell(self, module: Module, *, aliases: bool = True) -> str:
        return module.text(
            generic=self.flags.has("mlir-print-op-generic"),
            locations="all" if self.flags.has("mlir-print-debuginfo") else "none",
            aliases=aliases and not self.flags.has("mlir-print-local-scope"),
        )

    @contextmanager
    def _watch(self, module: Module, definition: Pass, op: Operation) -> Iterator[None]:
        with self._timed(definition.name):
            yield
        if self.flags.has("mlir-print-ir-after-all"):
            text = self._spell(module.scoped_to(op), aliases=False)
            report([f"// -----// IR Dump After {definition.name} //----- //\n{text}"])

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
