"""The commands, as a user types them."""

import os
import stat
import subprocess
import sys
import time
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import tenbuf
from tenbuf.cli import main, progress

PROGRAM = """func.func @set(%t: tensor<?xf32>, %x: f32, %i: index) -> tensor<?xf32> {
  %u = tensor.insert %x into %t[%i] : tensor<?xf32>
  return %u : tensor<?xf32>
}
"""
COMMAND = [sys.executable, "-c", "from tenbuf.cli import main; main()"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.mlir").write_text(PROGRAM)


@pytest.fixture
def cli(capfd):
    def call(line, status=0):
        with pytest.raises(SystemExit) as caught:
            main(line.split())
        printed = capfd.readouterr()
        assert caught.value.code == status, printed.err
        return printed

    return call


@pytest.mark.parametrize("line", ["--version", "bufferize --version"])
def test_version(cli, line):
    assert cli(line).out.startswith("tenbuf 0.")


@pytest.mark.parametrize(("flags", "copied"), [("", 32), ("--donate all", 0), ("--donate 0 --donate 0,0", 0)])
def test_bufferize(cli, flags, copied):
    output = cli(f"bufferize a.mlir {flags}").out
    assert "tensor<" not in output
    assert tenbuf.check(PROGRAM, against=output).after.copied == copied


def test_standard_input_may_have_a_bom_crlf_and_other_encodings():
    text = PROGRAM.replace("{\n", 'attributes {test.note = "\xe9"} {\n').replace("\n", "\r\n")
    done = subprocess.run(
        [*COMMAND, "bufferize", "-"], input=b"\xef\xbb\xbf" + text.encode("latin-1"), capture_output=True
    )
    assert (done.returncode, done.stderr) == (0, b"")
    assert b'test.note = "\\E9"' in done.stdout


def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*COMMAND, "bufferize", "a.mlir"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, b"")


def test_output_keeps_links_and_modes(cli):
    target = Path("target.mlir")
    target.touch(0o600)
    Path("link.mlir").symlink_to(target)
    cli("bufferize a.mlir -o link.mlir")
    assert Path("link.mlir").is_symlink()
    assert stat.S_IMODE(target.stat().st_mode) == 0o600
    assert target.read_text() == cli("bufferize a.mlir -o /dev/stdout").out
    assert sorted(os.listdir()) == ["a.mlir", "link.mlir", "target.mlir"]


def test_output_to_a_special_file_does_not_replace_it(cli):
    os.mkfifo("pipe")
    reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    cli("bufferize a.mlir -o pipe")
    assert b"memref.store" in os.read(reader, 4096)
    os.close(reader)


def test_a_failure_leaves_the_output_alone(cli):
    Path("bad.mlir").write_text("\n  nonsense")
    assert cli("bufferize bad.mlir -o a.mlir", 1).err.startswith("bad.mlir:2:3: error:")
    assert Path("a.mlir").read_text() == PROGRAM


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("bufferize missing.mlir", 1, "error: missing.mlir: No such file"),
        ("bufferize a.mlir -o no/such.mlir", 1, "error: no/such.mlir: No such file"),
        ("bufferize a.mlir --donate first", 2, "not a list of integers"),
        ("bufferize a.mlir --stack-limit 4K", 2, "--stack-limit: '4K' is not a size"),
        ("check a.mlir --memory-budget most", 2, "--memory-budget: 'most' is not a size"),
        ("bufferize a.mlir --max-size 0:0=4K", 2, "--max-size: it takes"),
        ("bufferize a.mlir --max-size 0:0=4 --memory-budget 0", 1, "budget"),
        ("run a.mlir -i a.mlir", 1, "not a .npy or .npz file"),
        ("run a.mlir -f other", 1, "this module defines @set"),
        ("run a.mlir --scalar-ints 8", 1, "a.mlir:2:8: error: 'tensor.insert' is out of bounds"),
        ("run a.mlir --scalar-ints 99999999999999999999", 1, "argument 2, of type 'index', cannot be made"),
        ("run a.mlir --dynamic-size -1", 1, "negative"),
        ("run a.mlir --ints-below 0", 1, "no 64-bit integers from 0 and below 0"),
        ("check a.mlir --against a.mlir --arena", 2, "nothing is bufferized"),
    ],
)
def test_errors(cli, line, status, message):
    printed = cli(line, status)
    assert message in printed.err
    assert not printed.out


def test_run_reads_prints_and_saves_arrays(cli):
    np.save("t.npy", np.zeros(3))
    np.savez("rest.npz", out0=0, in1=2, in0=1.5)
    assert cli("run a.mlir -i t.npy -i rest.npz").out == "result 0: tensor<?xf32> = [0. , 0. , 1.5]\n"
    cli("run a.mlir -i t.npy -i rest.npz -o out.npz")
    with np.load("out.npz") as saved:
        assert saved["out0"].tolist() == [0, 0, 1.5]


def test_bf16_survives_a_file(cli):
    Path("b.mlir").write_text(
        "func.func @f(%t: tensor<2xbf16>) -> tensor<2xbf16> { return %t : tensor<2xbf16> }"
    )
    np.save("in.npy", np.array([1.5, -2]))
    cli("run b.mlir -i in.npy -o once.npy")
    cli("run b.mlir -i once.npy -o twice.npy")
    assert np.load("twice.npy").view(ml_dtypes.bfloat16).tolist() == [1.5, -2]


def test_run_counts_bytes(cli):
    cli("bufferize a.mlir -o b.mlir")
    assert (
        cli("run b.mlir --stats --dynamic-size 5").err == "bytes allocated 20, peak 20, copied 20, moved 20\n"
    )


def test_check_covers_every_public_function(cli):
    Path("two.mlir").write_text(PROGRAM + PROGRAM.replace("@set", "@again"))
    summary = "8 elements agree; bytes allocated 0, peak 0, copied 0, moved 0"
    assert cli("check two.mlir --donate 0").out == f"@set: {summary}\n@again: {summary}\n"


def test_check_against_a_wrong_program(cli):
    Path("wrong.mlir").write_text(PROGRAM.replace("return %u", "return %t"))
    assert "result 0 at [3] is" in cli("check a.mlir --against wrong.mlir --scalar-ints 3", 1).err


def test_progress_shows_on_a_terminal_and_is_erased(capsys, monkeypatch):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    shown = ""
    with progress.status_line("first") as advance:
        advance("second")
        for _ in range(1000):
            shown += capsys.readouterr().err
            if "second" in shown:
                break
            time.sleep(0.01)
    assert "second" in shown
    assert capsys.readouterr().err.endswith(progress.ERASE_LINE)
