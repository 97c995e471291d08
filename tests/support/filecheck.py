"""Runs the `RUN` lines of the `.mlir` files in the `filecheck` folders.

A line is a shell command of one of these forms. `not` demands that tenbuf fails.

    // RUN: tenbuf ARGUMENTS | FileCheck %s FLAGS
    // RUN: [not] tenbuf ARGUMENTS 2>&1 >/dev/null | FileCheck %s FLAGS

Each program that the command prints is then executed, and must compute what the file computes.
"""

import gc
import re
import shlex
from contextlib import redirect_stderr, redirect_stdout
from tempfile import TemporaryFile

import pytest

import tenbuf
from support.checking import parse
from support.llvm import LLVM_BIN, call
from tenbuf.cli import main
from tenbuf.interpreter.functions import entry_points
from tenbuf.ir.symbols import symbol_name

RUN_LINE = re.compile(
    r"(?P<fails>not )?tenbuf (?P<arguments>.*?)(?P<stderr> 2>&1 >/dev/null)? \| FileCheck (?P<flags>.*)"
)


class FileCheckFile(pytest.File):
    def collect(self):
        commands = re.findall(r"(?m)^// RUN: (.*)", self.path.read_text())
        assert commands, f"{self.path} has no RUN line"
        for number, command in enumerate(commands, 1):
            yield RunLine.from_parent(self, name=f"run{number}", command=command)


class RunLine(pytest.Item):
    def __init__(self, *, command, **keywords):
        super().__init__(**keywords)
        self.command = command.replace("%s", shlex.quote(str(self.path)))
        self.add_marker("needs_filecheck")

    def runtest(self):
        line = RUN_LINE.fullmatch(self.command)
        assert line, f"a RUN line must have a form that {__file__} lists"
        status, stdout, stderr = run_tenbuf(shlex.split(line["arguments"]))
        assert bool(status) == bool(line["fails"]), f"tenbuf exits with {status}:\n{stderr}"
        call(LLVM_BIN / "FileCheck", *shlex.split(line["flags"]), text=stderr if line["stderr"] else stdout)
        if not status:
            assert_same_values(self.path.read_text(), stdout)
        if "--print-ir-after" in self.command:
            assert_same_values(self.path.read_text(), stderr)

    def repr_failure(self, excinfo):
        return f"{self.command}\n{excinfo.exconly()}"

    def reportinfo(self):
        return self.path, 0, f"{self.path.name}::{self.name}"


def run_tenbuf(arguments):
    """The exit status, standard output and standard error of the command, run in this process."""
    with TemporaryFile("w+") as stdout, TemporaryFile("w+") as stderr:
        with redirect_stdout(stdout), redirect_stderr(stderr), pytest.raises(SystemExit) as stop:
            main(arguments)
        gc.unfreeze()  # The command expects its process to end.
        stdout.seek(0)
        stderr.seek(0)
        return stop.value.code, stdout.read(), stderr.read()


def assert_same_values(before, after):
    original, transformed = parse(before), parse(after, "<output>")
    agreements = [
        tenbuf.check(original, symbol_name(each), against=transformed) for each in entry_points(original)
    ]
    assert agreements, "there is no public function to execute"
    for each in agreements:
        assert each.compared and not each.before.trap, f"@{each.function} computes nothing to compare"
