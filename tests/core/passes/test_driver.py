"""`tenbuf opt`, as a user of mlir-opt types it."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from support.mlir import mlir_opt, needs_mlir

from tenbuf.cli import main

PROGRAM = """#map = affine_map<(d0) -> (d0 * 2)>
func.func @set(%t: tensor<8xf32>, %x: f32, %i: index) -> tensor<8xf32> {
  %j = affine.apply #map(%i) loc("here")
  %u = tensor.insert %x into %t[%j] : tensor<8xf32>
  return %u : tensor<8xf32>
}
"""
FOREIGN = """func.func @f() -> tensor<f32> {
  %s
  %%0 = "my.op"() : () -> tensor<f32>
  return %%0 : tensor<f32>
}
"""


@pytest.fixture
def opt(capfd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def call(line, text=PROGRAM, status=0, command="opt"):
        Path("a.mlir").write_text(text)
        with pytest.raises(SystemExit) as caught:
            main([command, "a.mlir", *shlex.split(line)])
        printed = capfd.readouterr()
        assert caught.value.code == status, printed.err
        return printed

    return call


@pytest.mark.parametrize(
    "line",
    [
        '--one-shot-bufferize="bufferize-function-boundaries buffer-alignment=16"',
        "-one-shot-bufferize='{bufferize-function-boundaries=true buffer-alignment=16}'",
        "-p 'builtin.module(one-shot-bufferize{bufferize-function-boundaries=1 buffer-alignment=16})'",
        "-p='any(one-shot-bufferize{ buffer-alignment=16 bufferize-function-boundaries }, any(cse))'",
    ],
)
def test_spellings_of_options(opt, line):
    printed = opt(
        line, PROGRAM.replace("%t: tensor<8xf32>", "%t: tensor<8xf32> {bufferization.writable = false}")
    )
    assert "tensor<" not in printed.out
    assert "alignment = 16" in printed.out


def test_passes_run_in_order_and_may_repeat(opt):
    dumps = opt("-cse --canonicalize -cse --mlir-print-ir-after-all --mlir-disable-threading").err
    assert [line.split()[5] for line in dumps.splitlines() if "IR Dump" in line] == [
        "cse",
        "canonicalize",
        "cse",
    ]


def test_a_nested_pipeline_takes_only_direct_children(opt):
    dead = "func.func @f() {\n %0 = arith.constant NUMBER : i32\n return\n}\n"
    text = dead.replace("NUMBER", "11") + f"module {{ {dead.replace('NUMBER', '22')} }}"
    outer = opt("-p 'builtin.module(func.func(cse))'", text).out
    inner = opt("-p 'builtin.module(builtin.module(func.func(cse)))'", text).out
    assert [number in each for each in (outer, inner) for number in ("11", "22")] == [
        False,
        True,
        True,
        False,
    ]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--one-shot-bufferise", "nearest is '--one-shot-bufferize'"),
        ("--split-input-files", "nearest is '--split-input-file'"),
        ("--one-shot-bufferize=copy-before-writ", "nearest is 'copy-before-write'"),
        ("--one-shot-bufferize=unknown-type-conversion=x", "takes identity-layout-map|"),
        ("--one-shot-bufferize=buffer-alignment=3", "power of two"),
        ("--one-shot-bufferize=print-conflicts", "require 'test-analysis-only'"),
        ("--cse=hard", "it takes none"),
        ("-p 'builtin.module(cse'", "missing )"),
        ("-p 'builtin.module(func.fun(cse))'", "nearest is 'func.func'"),
        ("-p 'builtin.module(func.func(func-bufferize))'", "cannot be nested"),
        ("--pass-pipeline='builtin.module(cse)' --cse", "cannot be mixed"),
        ("-o", "needs a value"),
        ("b.mlir", "one input file"),
    ],
)
def test_mistakes_are_named(opt, line, message):
    assert message in opt(line, status=1).err


def test_printing_flags(opt):
    plain = opt("").out
    assert "#map" in plain and "loc(" not in plain
    assert "#map" not in opt("--mlir-print-local-scope").out
    assert 'loc("here")' in opt("--mlir-print-debuginfo").out
    assert '"tensor.insert"(' in opt("--mlir-print-op-generic").out
    assert "cse" in opt("--cse --mlir-timing").err


def test_unregistered_ops_need_the_flag(opt):
    assert "--allow-unregistered-dialect" in opt("", FOREIGN % "", status=1).err
    assert "my.op" in opt("--allow-unregistered-dialect", FOREIGN % "").out


def test_a_bad_part_spoils_neither_the_others_nor_the_output_file(opt):
    text = f"{PROGRAM}// -----\nnonsense\n// -----\n{PROGRAM}"
    printed = opt("--split-input-file", text, status=1)
    assert printed.out.count("@set") == printed.out.count("// -----") == 2
    assert printed.err.startswith("a.mlir:8:1: error:")
    opt("--split-input-file -o out.mlir", text, status=1)
    assert not Path("out.mlir").exists()
    assert not opt("-o out.mlir").out
    assert "@set" in Path("out.mlir").read_text()


@pytest.mark.parametrize(
    ("comment", "complaint"),
    [
        ("// expected-error @+1 {{failed to legalize operation 'my.op'}}", ""),
        ("// expected-error-re @below {{failed to {{[a-z]+}} operation}}", ""),
        ("// expected-error @+2 {{failed to legalize}}", "was not produced"),
        ("// expected-error @+1 {{something else}}", "was not produced"),
        ("", "unexpected error: failed to legalize"),
    ],
)
def test_verify_diagnostics(opt, comment, complaint):
    line = "-func-bufferize -verify-diagnostics -split-input-file -allow-unregistered-dialect"
    errors = opt(line, f"// -----\n{FOREIGN % comment}", status=int(bool(complaint))).err
    assert complaint in errors if complaint else not errors


def test_help_lists_passes_by_plugin(opt):
    sections = {part.split("\n")[0]: part for part in opt("-h").out.split("\n\n")}
    assert "--func-bufferize" in sections["Passes of plugin 'func':"]
    assert "max-alloc-size-in-bytes=N [default: 1024]" in sections["Passes of plugin 'memory':"]
    assert "--func-bufferize" not in opt("--help --no-plugin func").out


def test_check_takes_a_pipeline_with_another_convention(opt):
    assert (
        "8 elements agree" in opt("-p one-shot-bufferize{bufferize-function-boundaries}", command="check").out
    )


def test_bufferizing_loads_no_pass():
    script = f"import sys, tenbuf.cli; tenbuf.bufferize({PROGRAM!r}); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "tenbuf_memref" in loaded
    assert not {"tenbuf_memref.passes", "tenbuf.passes.general", "tenbuf.cli.opt.driver"} & set(loaded)


@needs_mlir
def test_the_script_works_between_two_mlir_opts():
    command = [sys.executable, "-c", "from tenbuf.cli import main_opt; main_opt()"]
    flags = ["--one-shot-bufferize=bufferize-function-boundaries", "--mlir-print-op-generic"]
    printed = subprocess.check_output(command + flags, input=mlir_opt(PROGRAM, flags[1]), text=True)
    assert mlir_opt(printed, "--canonicalize") == mlir_opt(PROGRAM, flags[0], "--canonicalize")


def test_what_follows_two_dashes_is_a_file(opt):
    assert "@set" in opt("--").out
    assert "these were given: a.mlir, --cse" in opt("-- --cse", status=1).err


@pytest.mark.parametrize("command", ["opt", "bufferize"])
def test_standard_error_may_be_closed(opt, monkeypatch, command):
    monkeypatch.setattr(sys, "stderr", None)
    assert "@set" in opt("", command=command).out
    monkeypatch.setattr(sys, "stderr", None)
    assert opt("", "nonsense", status=1, command=command).out == ""


def test_the_output_may_be_named_before_or_after_the_input(opt):
    expected = opt("", command="bufferize").out
    assert opt("-o after.mlir", command="bufferize").out == ""
    with pytest.raises(SystemExit, match="0"):
        main(["bufferize", "-o", "before.mlir", "a.mlir"])
    assert Path("before.mlir").read_text() == Path("after.mlir").read_text() == expected


CONSTANTS = """func.func @f() -> (tensor<3xi32>, tensor<3xi32>, tensor<3xi32>) {
  %a = arith.constant dense<[1, 2, 3]> : tensor<3xi32>
  %b = arith.constant dense<7> : tensor<3xi32>
  %c = arith.constant dense_resource<k> : tensor<3xi32>
  return %a, %b, %c : tensor<3xi32>, tensor<3xi32>, tensor<3xi32>
}
{-# dialect_resources: { builtin: { k: "0x04000000010000000200000003000000" } } #-}
"""


@needs_mlir
@pytest.mark.parametrize(("elements", "characters"), [(2, 35), (3, 36)])
def test_large_constants_are_elided_as_in_mlir(opt, elements, characters):
    flags = [
        f"--mlir-elide-elementsattrs-if-larger={elements}",
        f"--mlir-elide-resource-strings-if-larger={characters}",
    ]
    ours, theirs = opt(" ".join(flags), CONSTANTS).out, mlir_opt(CONSTANTS, *flags)
    for part in ("__elided__", "[1, 2, 3]", "dense<7>", "0x04"):
        assert (part in ours) == (part in theirs)


@pytest.mark.parametrize(
    ("flags", "titles"),
    [
        ("--mlir-print-ir-before=cse --mlir-print-ir-after cse", ["Before cse", "After cse"]),
        ("--mlir-print-ir-after=cse,one-shot-bufferize", ["After one-shot-bufferize", "After cse"]),
        ("--mlir-print-ir-before-all", ["Before one-shot-bufferize", "Before cse"]),
        ("--mlir-print-ir-after-all --mlir-print-ir-after-change", ["After one-shot-bufferize"]),
        ("--mlir-print-ir-after-all --mlir-print-ir-after-failure", []),
    ],
)
def test_the_ir_is_printed_around_passes(opt, flags, titles):
    assert re.findall("IR Dump (.*?) //", opt(f"--one-shot-bufferize --cse {flags}").err) == titles


def test_the_ir_is_printed_for_a_failed_pass_and_in_its_module(opt):
    flags = "--allow-unregistered-dialect --one-shot-bufferize --mlir-print-ir-after-failure"
    assert "one-shot-bufferize Failed" in opt(flags, FOREIGN % "", status=1).err
    nested = "-p 'func.func(cse)' --mlir-print-ir-after-all"
    assert "module" not in opt(nested).err and "module" in opt(f"{nested} --mlir-print-ir-module-scope").err


def test_the_dumped_pipeline_reads_back(opt):
    passes = "one-shot-bufferize{dialect-filter=tensor dialect-filter=func,scf},func.func(cse)"
    first = opt(f"--dump-pass-pipeline --verify-each=false -p '{passes}'")
    dumped = first.err.splitlines()[1]
    assert " dialect-filter={tensor,func,scf} " in dumped and "memref.store" in first.out
    assert opt(f"--dump-pass-pipeline --verify-each -p '{dumped}'") == first


def test_no_implicit_module(opt):
    assert "module" not in opt("--no-implicit-module -p 'func.func(cse)'").out
    assert opt("--no-implicit-module", "module {}").out.startswith("module")
    assert "one top-level op, but has 2" in opt("--no-implicit-module", "module {} module {}", status=1).err


def test_statistics_count_ops(opt):
    report = opt("--one-shot-bufferize --mlir-pass-statistics").err
    assert "+1  memref.alloc" in report and "-1  tensor.insert" in report


@pytest.mark.parametrize("line", ["--convert-scf-to-cf", "-p 'func.func(convert-scf-to-cf)'"])
def test_a_pass_that_we_lack_is_sent_to_mlir_opt(opt, line):
    assert "| mlir-opt --convert-scf-to-cf" in opt(line, status=1).err


def test_passes_nest_in_a_gpu_module(opt):
    function = PROGRAM.split("\n", 1)[1].replace("#map", "affine_map<(d0) -> (d0)>")
    text = f"{function} gpu.module @device {{ {function} }}"
    passes = "one-shot-bufferize{bufferize-function-boundaries},func.func(cse),gpu.func(cse)"
    host, device = opt(f"-p 'builtin.module(gpu.module({passes}))'", text).out.split("gpu.module")
    assert "memref" not in host and "memref.store" in device and "tensor" not in device
