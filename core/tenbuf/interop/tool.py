"""`--via`: the user's own `*-opt` turns the input into generic form, and the result back."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from tenbuf.errors import BufferizeError, Diagnostic, OptionError, ParseError
from tenbuf.interop.locations import parse_located
from tenbuf.ir.registry import Registry
from tenbuf.locations import Location, Source
from tenbuf.module import Module, is_bytecode

if TYPE_CHECKING:
    from subprocess import CompletedProcess

GENERIC, LOCATIONS = "--mlir-print-op-generic", "--mlir-print-debuginfo"
UNREGISTERED = "--allow-unregistered-dialect"
_diagnostics = re.compile(r"^(.+):([0-9]+):([0-9]+): (error|warning|note): (.*)$", re.M).findall


class Tool:
    """`program` is a name on PATH or a path. It must take mlir-opt's flags."""

    def __init__(self, program: str | os.PathLike[str]) -> None:
        if not isinstance(program, str | os.PathLike) or "\0" in (name := os.fspath(program)) or not name:
            raise OptionError(f"`via` takes the name or the path of a program, not {program!r:.80}")
        self.name = name

    def parse(self, source: Source, context: Registry, flags: Sequence[str] = (UNREGISTERED,)) -> Module:
        """The module in a text or in bytecode. Its `str()` goes through the tool again."""
        path, done = self._run(source.text, [GENERIC, LOCATIONS, *flags])
        is_text = not is_bytecode(source.text)
        find = partial(_place_in, source, path)
        if done.returncode or not done.stdout.strip():
            messages = _diagnostics(done.stderr) if is_text else []
            if not messages or any(each[0] != path for each in messages):
                raise ParseError(self._failure(f"to read {source.name}", done).replace(path, source.name))
            first, *rest = (
                Diagnostic(severity, message, find(path, int(line), int(column)))
                for _, line, column, severity, message in messages
            )
            raise ParseError(first.message, first.location, *rest, Diagnostic("note", f"from {self.name}"))
        generic = Source(f"<{source.name} in generic form>", done.stdout)
        module = parse_located(generic, context, find, annotate=is_text)
        module.form = self.print
        return module

    def print(self, module: Module, flags: Sequence[str] | None = None) -> str:
        """The module as the tool prints it. By default that shows locations if the input spelled any."""
        if flags is None:
            is_annotated = any(op.location and op.location.annotation for op in module.op.walk())
            flags = [LOCATIONS] * is_annotated
        path, done = self._run(module.portable_text("all"), [*flags, UNREGISTERED])
        if done.returncode or not done.stdout.strip():
            raise BufferizeError(self._failure("to read the result", done).replace(path, "<result>"))
        return done.stdout

    def _run(self, text: str, flags: Sequence[str]) -> tuple[str, CompletedProcess[str]]:
        """The file that the tool was given, and what it did. No location in the text can name that file."""
        import subprocess  # These would slow every start.
        import tempfile
        from pathlib import Path

        with tempfile.TemporaryDirectory(prefix="tenbuf-") as folder:
            path = Path(folder, "input.mlir")
            path.write_bytes(text.encode("utf-8", "surrogateescape"))
            try:
                return str(path), subprocess.run(
                    [self.name, str(path), *flags],
                    stdin=subprocess.DEVNULL,
                    capture_output=True,
                    encoding="utf-8",
                    errors="surrogateescape",
                )
            except OSError as error:
                raise OptionError(f"cannot run '{self.name}' for --via: {error.strerror}") from None

    def _failure(self, doing: str, done: CompletedProcess[str]) -> str:
        status = done.returncode
        how = f"signal {-status}" if status < 0 else f"exit status {status}" if status else "no output"
        return f"{self.name} failed {doing}, with {how}\n{done.stderr}".rstrip()


def _place_in(source: Source, path: str, name: str, line: int, column: int) -> Location | None:
    """The place in `source`, if `name` is its copy at `path`. A module that is only implied has line 0."""
    if name != path:
        return None
    row = min(max(line - 1, 0), len(source.line_starts) - 2)
    start, end = source.line_starts[row : row + 2]
    # MLIR counts columns in bytes.
    ahead = source.text[start : min(start + column, end)].encode("utf-8", "surrogateescape")
    offset = start + len(ahead[: max(column - 1, 0)].decode("utf-8", "surrogateescape"))
    return Location(source, min(offset, end - 1))
