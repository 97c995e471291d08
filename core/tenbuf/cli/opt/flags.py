"""mlir-opt's command line."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import MISSING, fields
from typing import NamedTuple

from tenbuf.cli.files import STANDARD
from tenbuf.errors import OptionError
from tenbuf.passes.manager import Pass, Pipeline
from tenbuf.passes.spelling import (
    describe,
    option_types,
    parse_pipeline,
    parse_stage,
    parse_value,
    unknown_pass,
)
from tenbuf.plugins.context import Context

SPLIT_MARKER = "// -----"


class Flag(NamedTuple):
    """With no `value` it is a switch. With `implied`, the value may be left out, and must follow a `=`."""

    help: str
    value: str = ""
    implied: str = ""


FLAGS = {
    "o": Flag("Write here instead of to standard output.", "FILE"),
    "pass-pipeline": Flag("The passes, as builtin.module(a{x=1},func.func(b)). Also -p.", "PIPELINE"),
    "split-input-file": Flag(
        f"Treat the parts between '{SPLIT_MARKER}' lines apart.", "MARKER", SPLIT_MARKER
    ),
    "output-split-marker": Flag("The line between the parts of the output.", "MARKER"),
    "verify-diagnostics": Flag("Hold diagnostics to the expected-* comments.", "all|only-expected", "all"),
    "allow-unregistered-dialect": Flag("Accept ops that no plugin defines, in generic form."),
    "mlir-print-op-generic": Flag("Print every op in generic form."),
    "mlir-print-local-scope": Flag("Spell out aliases."),
    "mlir-print-debuginfo": Flag("Print locations."),
    "mlir-elide-elementsattrs-if-larger": Flag("Leave out dense literals with more elements.", "N"),
    "mlir-elide-resource-strings-if-larger": Flag("Leave out resources with more characters.", "N"),
    "mlir-print-ir-before": Flag("Print the IR to standard error before these passes.", "PASS,..."),
    "mlir-print-ir-after": Flag("Print the IR to standard error after these passes.", "PASS,..."),
    "mlir-print-ir-before-all": Flag("Print the IR to standard error before each pass."),
    "mlir-print-ir-after-all": Flag("Print the IR to standard error after each pass."),
    "mlir-print-ir-after-change": Flag("Print it after a pass only if that changed it."),
    "mlir-print-ir-after-failure": Flag("Print only what a failed pass was given."),
    "mlir-print-ir-module-scope": Flag("Print the whole module around a nested pass."),
    "dump-pass-pipeline": Flag("Print the pipeline, with all options, to standard error."),
    "verify-each": Flag("Verify after each pass. With =false, only after the last."),
    "no-implicit-module": Flag("The input is one op, which is printed with no module around it."),
    "mlir-pass-statistics": Flag("Print the ops that each pass added and removed to standard error."),
    "mlir-timing": Flag("Print the time of each pass to standard error."),
    "mlir-disable-threading": Flag("Has no effect: passes always run on one thread."),
    "via": Flag("Have this *-opt read the input, text or bytecode, and print the output.", "TOOL"),
    "plugin": Flag("Load a plugin that is not installed. Repeatable.", "FILE_OR_MODULE"),
    "no-plugin": Flag("Leave out an installed plugin. Repeatable.", "NAME"),
    "version": Flag("Print the version and exit."),
    "help": Flag("Print this and exit. Also -h."),
}
SHORT_NAMES = {"p": "pass-pipeline", "h": "help"}


class CommandLine:
    """Any flag that is not in `FLAGS` must be a pass, which only the plugins can tell."""

    def __init__(self, arguments: Sequence[str]) -> None:
        self.values: dict[str, list[str]] = {name: [] for name in FLAGS}
        self.values["verify-each"] = ["verify-each"]  # the one switch that is on by default
        self.passes: list[tuple[str, str]] = []
        self.files: list[str] = []
        words = iter(arguments)
        for word in words:
            if word == "--":
                self.files += words
                break
            if word == STANDARD or not word.startswith("-"):
                self.files.append(word)
                continue
            name, equals, value = word[1:].removeprefix("-").partition("=")
            if (name := SHORT_NAMES.get(name, name)) in FLAGS:
                self._take(name, value if equals else None, words)
            else:
                self.passes.append((name, value))

    def _take(self, name: str, value: str | None, following: Iterator[str]) -> None:
        flag = FLAGS[name]
        if not flag.value:
            try:
                self.values[name] = [name] if parse_value(bool, value) else []
            except ValueError:
                raise OptionError(f"--{name} takes true or false, not '{value}'") from None
            return
        if value is None or (flag.implied and not value):
            value = flag.implied or next(following, None)
        if value is None or ("|" in flag.value and value not in flag.value.split("|")):
            raise OptionError(f"{_dashed(name)} needs a value: {flag.value}")
        self.values[name].append(value)

    def has(self, name: str) -> bool:
        return bool(self.values[name])

    def value(self, name: str, default: str = "") -> str:
        if len(set(self.values[name])) > 1:
            raise OptionError(f"{_dashed(name)} may be given only once")
        return self.values[name][0] if self.has(name) else default

    def count(self, name: str) -> int | None:
        if self.has(name) and not self.value(name).isdecimal():
            raise OptionError(f"--{name} takes a number, not '{self.value(name)}'")
        return int(self.value(name)) if self.has(name) else None

    def spelled(self, names: Sequence[str]) -> list[str]:
        """Those of these flags that were given, as arguments for mlir-opt."""
        given = filter(self.has, names)
        return [f"--{name}={self.value(name)}" if FLAGS[name].value else f"--{name}" for name in given]

    def file(self) -> str:
        if len(self.files) > 1:
            raise OptionError(f"there is one input file, but these were given: {', '.join(self.files)}")
        return self.files[0] if self.files else STANDARD

    def pipeline(self, context: Context) -> Pipeline:
        for name, _ in self.passes:
            if name not in context.passes:
                raise unknown_pass(name, [*context.passes, *FLAGS], "--")
        if not self.has("pass-pipeline"):
            return [parse_stage(name, options, context) for name, options in self.passes]
        if self.passes:
            raise OptionError(f"--pass-pipeline cannot be mixed with --{self.passes[0][0]}; put it inside")
        return parse_pipeline(self.value("pass-pipeline"), context)


def _dashed(name: str) -> str:
    return f"-{name}" if len(name) == 1 else f"--{name}"


def help_text(context: Context) -> str:
    lines = ["Usage: tenbuf opt [FLAGS] [PASSES] [FILE]", "", "Flags, with one or two dashes:"]
    for name, flag in FLAGS.items():
        value = f"[={flag.value}]" if flag.implied else f" {flag.value}".rstrip()
        lines += [f"  {_dashed(name)}{value}", f"        {flag.help}"]
    lines += ["", 'Passes run in the order given, and take options as --pass="a b=c".']
    by_provider: dict[str, list[Pass]] = {}
    for name, definition in context.passes.items():
        by_provider.setdefault(context.providers["pass", name], []).append(definition)
    for provider, definitions in by_provider.items():
        lines += ["", f"Passes of {provider}:"]
        for definition in definitions:
            lines += [f"  --{definition.name}", f"        {definition.summary}", *_option_lines(definition)]
    return "\n".join(lines) + "\n"


def _option_lines(definition: Pass) -> Iterator[str]:
    declared = fields(definition.options) if definition.options else ()
    for field, (name, type_) in zip(declared, option_types(definition).items(), strict=True):
        default = field.default not in (MISSING, None, (), False) and getattr(
            field.default, "value", field.default
        )
        shown = f" [default: {str(default).lower()}]" if default else ""
        yield f"      {name}{'' if type_ is bool else '=' + describe(type_)}{shown}"
        if "help" in field.metadata:
            yield f"            {field.metadata['help']}"
