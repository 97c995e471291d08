"""An ordinary command line is read without typer, and must mean the same as with it."""

import subprocess
import sys
from functools import wraps

import pytest
import typer

from tenbuf.cli.app import _adapted
from tenbuf.cli.bufferize import bufferize
from tenbuf.cli.flags import read_ordinary


def read_by_typer(words):
    app, found = typer.Typer(), {}
    app.command()(_adapted(wraps(bufferize)(lambda **keywords: found.update(keywords))))
    app(words, standalone_mode=False)
    return {**found, "version": False}  # typer gives what its callback returns.


@pytest.mark.parametrize(
    "line",
    [
        "-",
        "a.mlir -o -",
        "--arena --output=b.mlir a.mlir --arena",
        "-o b.mlir a.mlir -o c.mlir --via=",
        "--donate 0 a.mlir --donate=1,2 --max-size=0:1=8 --generic --plugin x --no-plugin y",
    ],
)
def test_both_readers_agree(line):
    assert read_ordinary(bufferize, line.split()) == read_by_typer(line.split())


@pytest.mark.parametrize(
    "line",
    [
        "",
        "a b",
        "a --help",
        "a --version",
        "a --arena=1",
        "a -o",
        "a -ob",
        "a -o --arena",
        "-- a",
        "a --aren",
    ],
)
def test_all_else_is_left_to_typer(line):
    assert read_ordinary(bufferize, line.split()) is None


def test_flags_do_not_load_typer():
    script = "import sys, tenbuf.cli\ntry: tenbuf.cli.main(sys.argv[1:])\nfinally: print(*sys.modules)"
    command = [sys.executable, "-c", script, "bufferize", "-", "--arena", "--donate", "all"]
    loaded = subprocess.check_output(command, input="", text=True).split()
    assert "tenbuf.library" in loaded and "typer" not in loaded
