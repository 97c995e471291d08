"""Standard streams that are closed, full or broken, and output paths that cannot be written."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import tenbuf
from tenbuf.cli import files, job, main

PROGRAM = """func.func @set(%t: tensor<4xf32>, %x: f32, %i: index) -> tensor<4xf32> {
  %u = tensor.insert %x into %t[%i] : tensor<4xf32>
  return %u : tensor<4xf32>
}
"""
READERS = ["bufferize", "opt", "explain", "run", "check"]
WRITERS = [*(f"{each} a.mlir" for each in READERS), "plugins", "new-plugin demo", "--version", "opt --help"]
needs_full = pytest.mark.skipif(not os.path.exists("/dev/full"), reason="no device that is always full")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    Path("a.mlir").write_text(PROGRAM)


def shell(line, entry="main", **streams):
    """The exit status and standard error of a command line with redirections."""
    script = f'exec "$0" -c "from tenbuf.cli import {entry}; {entry}()" {line}'
    done = subprocess.run(["sh", "-c", script, sys.executable], stderr=subprocess.PIPE, text=True, **streams)
    return done.returncode, done.stderr


@pytest.mark.parametrize("command", [*READERS, "check a.mlir --against"])
def test_closed_input(command):
    assert shell(f"{command} - <&-") == (1, "error: <stdin>: it is closed\n")


@pytest.mark.parametrize("line", WRITERS)
def test_closed_output(line):
    assert shell(f"{line} >&-") == (1, "error: <stdout>: it is closed\n")


def test_tenbuf_opt_has_the_same_errors():
    assert shell("<&-", "main_opt") == (1, "error: <stdin>: it is closed\n")
    assert shell("a.mlir -o no/b", "main_opt") == (1, "error: no/b: No such file or directory\n")


@needs_full
@pytest.mark.parametrize("line", ["bufferize a.mlir", "opt a.mlir", "explain a.mlir --json", "--help"])
def test_full_output(line):
    status, error = shell(f"{line} >/dev/full")
    assert status == 1
    assert error.startswith("error: ") and error.endswith("No space left on device\n")
    assert error.count("\n") == 1


@pytest.mark.parametrize("line", ["opt a.mlir", "run a.mlir", "--help"])
def test_broken_pipe(line):
    reader, writer = os.pipe()
    os.close(reader)
    assert shell(line, stdout=writer) == (1, "")
    os.close(writer)


@pytest.mark.parametrize("streams", ["<&- >&- 2>&-", pytest.param("2>/dev/full", marks=needs_full)])
def test_the_work_is_done_without_standard_error(streams):
    passes = "--one-shot-bufferize --mlir-print-ir-after-all --mlir-timing"
    assert shell(f"opt a.mlir {passes} -o b.mlir {streams}") == (0, "")
    assert "memref.store" in Path("b.mlir").read_text()
    assert "IR Dump" not in Path("b.mlir").read_text()
    assert shell(f"bufferize missing.mlir {streams}") == (1, "")


@pytest.mark.parametrize(
    "path", ["no/b", "no/", "no/../b", "no/.", "folder", "a.mlir/", "a.mlir/b", "loop", ""]
)
@pytest.mark.parametrize("line", ["bufferize -o", "opt -o", "run -o", "explain --json -o", "explain --html"])
def test_a_path_that_cannot_be_a_file(line, path, capfd):
    os.mkdir("folder")
    os.symlink("loop", "loop")
    with pytest.raises(SystemExit) as caught:
        main([*line.split(), path, "a.mlir"])
    printed = capfd.readouterr()
    assert (caught.value.code, printed.out) == (1, "")
    assert printed.err.startswith(f"error: {path}") and printed.err.count("\n") == 1
    assert sorted(os.listdir()) == ["a.mlir", "folder", "loop"]
    assert Path("a.mlir").read_text() == PROGRAM


@pytest.mark.parametrize("batch", [1, 2, 3, 100])
def test_output_in_batches_is_the_text_of_the_module(batch, monkeypatch):
    monkeypatch.setattr(files, "BATCH", batch)
    monkeypatch.setattr(files, "CHUNK", 7 * batch)
    job.bufferize_file("a.mlir", "b.mlir")
    assert Path("b.mlir").read_text() == str(tenbuf.bufferize(PROGRAM))
