"""`--via`: another tool reads the input and prints the result."""

import re
import subprocess
from pathlib import Path

import pytest
from support.checking import CONTEXT
from support.iree import IREE_OPT, needs_iree
from support.mlir import LLVM_BIN, needs_mlir

import tenbuf
from tenbuf.cli import main

pytestmark = needs_mlir
MLIR_OPT = str(LLVM_BIN / "mlir-opt")
COMMANDS = {
    "bufferize": "memref.copy",
    "opt": "tensor.insert",
    "run": "result 0",
    "check": "4 elements agree",
    "explain": "%t",
}
PROGRAM = """emitc.verbatim "// größe"
func.func @f(%t: tensor<4xi32>, %x: i32, %i: index) -> tensor<4xi32> {
  %u = tensor.insert %x into %t[%i] : tensor<4xi32>
  return %u : tensor<4xi32>
}
"""
UNKNOWN = """// The next op has no buffer form.
func.func @f(%t: tensor<4xf32>) -> tensor<4xf32> {
  %u = tosa.abs %t : (tensor<4xf32>) -> tensor<4xf32>
  return %u : tensor<4xf32>
}
"""


@pytest.fixture
def cli(tmp_path, monkeypatch, capfd):
    """Runs a command on a file with these contents. Gives its output, or its errors if it is to fail."""
    monkeypatch.chdir(tmp_path)

    def call(command, contents, *flags, via=MLIR_OPT, fails=False):
        Path("in.mlir").write_bytes(contents if isinstance(contents, bytes) else contents.encode())
        with pytest.raises(SystemExit) as caught:
            main([command, "in.mlir", *flags, *["--via", str(via)] * (via is not None)])
        printed = capfd.readouterr()
        assert caught.value.code == int(fails), printed.err
        return printed.err if fails else printed.out

    return call


def bytecode(text):
    emit = [MLIR_OPT, "--emit-bytecode"]
    return subprocess.run(emit, input=text.encode(), capture_output=True, check=True).stdout


def script(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command(cli, command):
    assert "--via" in cli(command, PROGRAM, via=None, fails=True)
    assert "--via" in cli(command, bytecode(PROGRAM), via=None, fails=True)
    assert COMMANDS[command] in cli(command, PROGRAM)
    assert COMMANDS[command].strip("%") in cli(command, bytecode(PROGRAM))


def test_the_result_is_in_the_tools_custom_form(cli):
    output = cli("bufferize", PROGRAM)
    assert "emitc.verbatim " in output and " loc(" not in output
    assert '"emitc.verbatim"()' in cli("bufferize", PROGRAM, "--generic")
    assert '"emitc.verbatim"()' in cli("opt", PROGRAM, "--mlir-print-op-generic")
    Path("out.mlir").write_text(output)
    assert "4 elements agree" in cli("check", PROGRAM, "--against", "out.mlir")


def test_opts_flags_reach_the_tool(cli):
    text = """func.func @f() {
      %c = arith.constant dense<[1, 2, 3]> : tensor<3xi8>
      "my.op"() : () -> ()
      return
    }"""
    assert "in.mlir:3:" in cli("opt", text, fails=True)
    flags = "--allow-unregistered-dialect", "--no-implicit-module", "--mlir-elide-elementsattrs-if-larger=2"
    output = cli("opt", text, *flags)
    assert output.startswith("func.func") and "__elided__" in output


@needs_iree
def test_llvm_24(cli):
    assert "alignment = 64 :" in cli("bufferize", PROGRAM, via=IREE_OPT)


def test_written_locations_survive(cli):
    output = cli(
        "bufferize", PROGRAM.replace("[%i] : tensor<4xi32>", '[%i] : tensor<4xi32> loc("net.py":7:3)')
    )
    (alias,) = re.findall(r'(#loc\d*) = loc\("net.py":7:3\)', output)
    assert re.search(rf"memref.store .* loc\({alias}\)", output)
    assert 'loc("in.mlir":4:3)' in output and "input.mlir" not in output


def test_weights_survive(cli):
    text = """func.func @f() -> tensor<2xi8> {
      %c = arith.constant dense_resource<w> : tensor<2xi8>
      return %c : tensor<2xi8>
    }
    {-# dialect_resources: {builtin: {w: "0x010000000709"}} #-}"""
    assert tenbuf.run(cli("bufferize", text), context=CONTEXT)[0].tolist() == [7, 9]


def test_an_error_points_into_the_users_file(cli):
    first, line, caret = cli("bufferize", UNKNOWN, fails=True).splitlines()[:3]
    assert first.startswith("in.mlir:3:8: error:") and "tosa.abs" in first
    assert line[len(caret) - 1 :].startswith("tosa.abs")


def test_columns_count_characters(cli):
    text = UNKNOWN.replace("  %u =", '  emitc.verbatim "größe" {note} %u =')
    _, line, caret = cli("bufferize", text, fails=True).splitlines()[:3]
    assert line[len(caret) - 1 :].startswith("tosa.abs")


def test_an_error_follows_a_written_location(cli):
    text = UNKNOWN.replace("-> tensor<4xf32>\n", '-> tensor<4xf32> loc(fused["abs"("a b.py":12:5)])\n')
    assert cli("bufferize", text, fails=True).startswith("a b.py:12:5: error:")
    assert cli("bufferize", bytecode(text), fails=True).startswith("a b.py:12:5: error:")


def test_an_error_in_the_generic_form_points_into_the_users_file(cli):
    text = PROGRAM.replace("  return", "  %c = arith.constant 1 : i32\n  return")
    tool = script(Path("spoil").absolute(), f'{MLIR_OPT} "$@" | sed "s/value = 1 : i32/value = 1 : i33x/"')
    assert cli("bufferize", text, via=tool, fails=True).startswith("in.mlir:4:8: error:")


def test_the_parts_of_a_split_file_keep_their_lines(cli):
    text = f"{PROGRAM}// -----\n{UNKNOWN}"
    assert "in.mlir:9:8: error:" in cli("opt", text, "--split-input-file", "--one-shot-bufferize", fails=True)


def test_the_tools_own_error(cli):
    Path("out.mlir").write_text("kept")
    errors = cli("bufferize", PROGRAM.replace("%x into", "%y into"), "-o", "out.mlir", fails=True)
    assert errors.startswith("in.mlir:3:22: error: use of undeclared SSA value name")
    assert f"note: from {MLIR_OPT}" in errors and Path("out.mlir").read_text() == "kept"


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("echo no licence >&2; exit 3", "failed to read in.mlir, with exit status 3\nno licence"),
        ("true", "failed to read in.mlir, with no output"),
        ("echo hello", "<in.mlir in generic form>:1:1: error: unknown op 'hello'"),
        (f'case "$*" in *generic*) {MLIR_OPT} "$@";; *) exit 1;; esac', "failed to read the result"),
    ],
)
def test_a_failing_tool(cli, tmp_path, body, message):
    assert message in cli("bufferize", PROGRAM, via=script(tmp_path / "my opt", body), fails=True)


@pytest.mark.parametrize("name", ["no-such-opt", f"{MLIR_OPT} --cse", "./in.mlir"])
def test_a_tool_that_cannot_run(cli, name):
    assert cli("bufferize", PROGRAM, via=name, fails=True).startswith(
        f"error: cannot run '{name}' for --via: "
    )


def test_the_library():
    module = tenbuf.bufferize(bytecode(PROGRAM), via=Path(MLIR_OPT), donate="all", context=CONTEXT)
    assert "emitc.verbatim " in str(module) and "memref.copy" not in str(module)
    assert tenbuf.run(PROGRAM, "f", [1, 2, 3, 4], 9, 1, via=MLIR_OPT)[0].tolist() == [1, 9, 3, 4]
    for via in ("", 3, [MLIR_OPT]):
        with pytest.raises(tenbuf.OptionError, match="name or the path of a program"):
            tenbuf.parse(PROGRAM, via=via)
