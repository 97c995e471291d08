"""`tenbuf explain`, as a user types it."""

import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import pytest

from tenbuf.cli import main

PROGRAM = """func.func @set(%t: tensor<512xf32>, %x: f32, %i: index) -> tensor<512xf32> {
  %u = tensor.insert %x into %t[%i] : tensor<512xf32>
  return %u : tensor<512xf32>
}
"""
COPY = """copy[argument]: %t is copied, since 'tensor.insert' overwrites it and argument %t is not donated
 --> a.mlir:2:8, in @set
1 | func.func @set(%t: tensor<512xf32>, %x: f32, %i: index) -> tensor<512xf32> {
  |                -- this argument is not donated
2 |   %u = tensor.insert %x into %t[%i] : tensor<512xf32>
  |        ^^^^^^^^^^^^^ overwritten here
  = cost: 2 KiB (512xf32)
  = mend: if the caller can spare %t, donate it"""
END = """moved:     2 KiB (2048 bytes), by 1 copy and 0 other ops
copied:    2 KiB (2048 bytes), by 1 copy
allocated: 2 KiB (2048 bytes), by 1 allocation
peak:      2 KiB (2048 bytes)

live at the peak, in @set at line 2:
  2 KiB  a copy of %t (512xf32, line 2); before %u (line 2)

advice: if the caller can spare %t, --donate 0 lowers the peak of @set to 0 B; \
a copy of %t then needs no new buffer
"""


@pytest.fixture
def explain(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)

    def call(flags="", status=0, text=PROGRAM):
        Path("a.mlir").write_text(text)
        with pytest.raises(SystemExit) as caught:
            main(["explain", "a.mlir", *flags.split()])
        printed = capfd.readouterr()
        assert caught.value.code == status, printed.err
        return printed

    return call


def test_text(explain):
    text = explain().out
    assert text.startswith(COPY) and text.endswith(END)


def test_json(explain):
    data = json.loads(explain("--json").out)
    assert (data["copied"], data["allocated"], data["peak"], data["caveats"]) == (2048, 2048, 2048, [])
    copy = data["findings"][data["groups"][0]["findings"][0]]
    assert copy["notes"][0] == {"label": "overwritten here", "location": {"line": 2, "column": 8}}
    assert (copy["kind"], copy["mends"][0]["kind"]) == ("copy", "donate")
    assert data["findings"][data["profiles"][0]["holdings"][0]["finding"]]["kind"] == "allocation"


def test_fail_on_copy(explain):
    assert explain("--fail-on-copy", 1).err.startswith("a.mlir:2:8: error: --fail-on-copy: %t is copied")
    assert "by 0 copies" in explain("--fail-on-copy --donate 0").out


def test_max_peak(explain):
    explain("--max-peak 2KiB")
    assert "the peak is 2048 bytes, which is over 2047" in explain("--max-peak 2047", 1).err
    assert "is not a size" in explain("--max-peak -1", 2).err
    dynamic = explain("--max-peak 1GiB", 1, PROGRAM.replace("512", "?"))
    assert "4 * dim(%t, 0) bytes, is known only at run time" in dynamic.err
    explain("--max-peak 40 --size 0:0=10", 0, PROGRAM.replace("512", "?"))
    bounded = explain("--max-peak 39 --max-size 0:0=10", 1, PROGRAM.replace("512", "?"))
    assert "the peak may be 40 bytes, which is over 39" in bounded.err


def test_a_failed_limit_still_gives_the_page_and_the_report(explain):
    assert json.loads(explain("--html a.html --json --fail-on-copy", 1).out)["copied"] == 2048
    assert Path("a.html").read_text().startswith("<!doctype html>")
    assert explain("--html -").out == Path("a.html").read_text()


@pytest.mark.parametrize("text", ["", "func.func private @f(tensor<2xf32>)"])
def test_a_program_without_code(explain, text):
    assert "peak:      0 B" in explain("--html a.html --max-peak 0", text=text).out


def test_bad_input_gets_a_diagnostic(explain):
    assert explain(status=1, text="func.func @f( {").err.startswith("a.mlir:1:")
    assert "--size: it takes [@FUNC:]ARG:DIM=N" in explain("--size 0:0", 2).err
    assert "dimension 0 is static" in explain("--size 0:0=4", 1).err
    assert "cannot donate argument 1" in explain("--donate 1", 1).err
    assert (
        "a.mlir:2:8: error:"
        in explain(
            "--no-plugin vector --no-plugin linalg", 1, PROGRAM.replace("tensor.insert", "linalg.add")
        ).err
    )


def test_a_name_cannot_steer_the_terminal(explain):
    text = explain(text=PROGRAM.replace("@set", '@"\x1b[2J\\1B[2J"')).out
    assert "\x1b" not in text and '@"\\1B[2J\\1B[2J"' in text


@pytest.mark.parametrize(("no_color", "is_coloured"), [("", True), ("1", False)])
def test_colour_on_a_terminal(no_color, is_coloured):
    screen, terminal = pty.openpty()
    command = [sys.executable, "-c", "from tenbuf.cli import main; main()", "explain", "-"]
    environment = {**os.environ, "NO_COLOR": no_color}
    subprocess.run(command, input=PROGRAM.encode(), stdout=terminal, env=environment, check=True)
    shown = os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)
    assert b"copy[argument]" in shown and (b"\x1b[" in shown) == is_coloured
