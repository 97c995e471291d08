"""`--workspace`: right values with no heap, in the interpreter and natively."""

import re
from pathlib import Path

import pytest
from support.checking import assert_close, check_in_interpreter, parse, parts_of
from support.filecheck import run_tenbuf
from support.mlir import needs_mlir
from support.native import NativeError
from support.native_workspace import NativeFunction

import tenbuf
from tenbuf.api import WorkspaceConvention

PARTS = parts_of(Path(__file__).with_name("workspace.mlir"))
ERRORS = parts_of(Path(__file__).with_name("workspace-errors.mlir"))
ATTENTION = """
func.func @f(%x: tensor<?x8xf32>, %k: tensor<8x?xf32>, %v: tensor<?x8xf32>) -> (f32, tensor<?x4xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %one = arith.constant 1.0 : f32
  %n = tensor.dim %x, %c0 : tensor<?x8xf32>
  %m = tensor.dim %k, %c1 : tensor<8x?xf32>
  %ones = tensor.splat %one[%n, %m] : tensor<?x?xf32>
  %s = linalg.matmul ins(%x, %k : tensor<?x8xf32>, tensor<8x?xf32>) outs(%ones : tensor<?x?xf32>) -> tensor<?x?xf32>
  %y = linalg.matmul ins(%s, %v : tensor<?x?xf32>, tensor<?x8xf32>) outs(%x : tensor<?x8xf32>) -> tensor<?x8xf32>
  %r = tensor.extract_slice %y[0, 0] [%n, 4] [1, 2] : tensor<?x8xf32> to tensor<?x4xf32>
  return %one, %r : f32, tensor<?x4xf32>
}"""  # noqa: E501
BOUNDS = {(0, 0): 6, (1, 1): 10}


def part_with(words):
    return next(text for text in PARTS.values() if words in text)


def inputs(text, condition):
    return tenbuf.random_inputs(parse(text), "f", scalar_ints=[condition])


def attention_inputs(rows, keys):
    return tenbuf.random_inputs(parse(ATTENTION), dynamic_size=[rows, keys, keys])


@pytest.mark.parametrize("text", PARTS.values(), ids=PARTS)
def test_values_and_bytes(text):
    stated = tuple(map(int, re.search(r"// bytes: (\d+) (\d+)", text).groups()))
    for condition in (0, 1):
        after = check_in_interpreter(text, *inputs(text, condition), function="f", workspace=True).after
        assert (after.allocated, after.workspace, after.result_buffers) == (0, *stated)


@pytest.mark.parametrize("text", PARTS.values(), ids=PARTS)
def test_an_arena_keeps_the_values_too(text):
    check_in_interpreter(text, *inputs(text, 1), function="f", arena=True)


@pytest.mark.parametrize("text", ERRORS.values(), ids=ERRORS)
def test_what_cannot_be_planned_is_a_located_error(text):
    expected = re.search(r"// error: (.*)", text)
    with pytest.raises(tenbuf.BufferizeError, match=expected[1]) as caught:
        tenbuf.bufferize(parse(text), workspace=True)
    assert caught.value.location.line == text[: expected.start()].count("\n") + 1


@pytest.mark.parametrize(("rows", "keys"), [(0, 3), (1, 0), (6, 10), (2, 100), (100, 2)])
def test_the_workspace_grows_with_the_arguments(rows, keys):
    after = check_in_interpreter(ATTENTION, *attention_inputs(rows, keys), workspace=True).after
    needed = 4 * rows * (keys + 8)
    assert needed <= after.workspace < needed + 128
    assert after.result_buffers == 16 * rows


@pytest.mark.parametrize("flag", ["workspace", "arena"])
def test_a_bound_makes_the_size_static_and_is_asserted(flag):
    module = tenbuf.bufferize(parse(ATTENTION), max_sizes=BOUNDS, **{flag: True})
    assert "memref<448xi8>" in str(module)
    for sizes in [(1, 1), (6, 10)]:
        tenbuf.check(parse(ATTENTION), "f", *attention_inputs(*sizes), against=module)
    with pytest.raises(tenbuf.Trap, match="dimension 1 of argument 1 is outside 0 to 10"):
        tenbuf.run(module, "f", *attention_inputs(1, 11))


def test_the_module_records_the_convention():
    text = f"func.func private @f_sizes()\n{ATTENTION}"
    module = parse(str(tenbuf.bufferize(parse(text), workspace=True, max_sizes=BOUNDS)))
    found = WorkspaceConvention.of(module.functions()[1])
    assert (found.buffers, found.returned, found.max_bytes, found.alignment) == ({1: 3}, [0], {1: 96}, 64)
    assert found.size_parameters == [(0, 0), (1, 1), (2, 0)]
    assert tenbuf.run(module, "f_sizes_", 5, 7, 7) == (448, 5)


def test_a_task_gets_a_warning_of_its_coroutine_frame():
    warnings = tenbuf.bufferize(parse(part_with("outlasts the task")), workspace=True).warnings
    assert [each.severity for each in warnings if "still on the heap" in each.message] == ["warning"]


def test_an_arena_lends_the_result_too():
    text = part_with("side by side")
    assert check_in_interpreter(text, arena=True).after.peak == check_in_interpreter(text).after.peak == 1280


def test_check_sees_a_read_of_the_workspace_and_a_use_of_the_heap():
    text = part_with("Either arm")
    printed = str(tenbuf.bufferize(parse(text), workspace=True))
    unwritten = re.sub(r"linalg\.abs .*", "", printed)
    with pytest.raises(tenbuf.MemoryFault, match="uninitialized"):
        tenbuf.check(parse(text), against=parse(unwritten))
    with pytest.raises(tenbuf.Mismatch, match="takes no workspace"):
        tenbuf.check(parse(text), against=tenbuf.bufferize(parse(text)), strict=True, workspace=True)
    heap = "%m = memref.alloc() : memref<4xi8>\nmemref.dealloc %m : memref<4xi8>\nreturn"
    with pytest.raises(tenbuf.Mismatch, match="allocates 4 bytes"):
        tenbuf.check(parse(text), against=parse(printed.replace("return", heap)), strict=True, workspace=True)


@pytest.mark.parametrize(
    ("old", "new"),
    [("tenbuf.result = 1", "tenbuf.result = 2"), ("= @f_sizes", "= @g"), ("argument = 2", "argument = 9")],
)
def test_attributes_that_contradict_the_signature_are_an_error(old, new):
    printed = str(tenbuf.bufferize(parse(ATTENTION), workspace=True)).replace(old, new)
    with pytest.raises(tenbuf.VerifyError, match="must"):
        tenbuf.run(parse(printed), "f", *attention_inputs(1, 1))


def test_the_commands_follow_the_convention(tmp_path):
    source, output = tmp_path / "in.mlir", tmp_path / "out.mlir"
    source.write_text(ATTENTION)
    assert not run_tenbuf(["bufferize", str(source), "--workspace", "-o", str(output)])[0]
    _, expected, _ = run_tenbuf(["run", str(source)])
    _, results, stats = run_tenbuf(["run", str(output), "--stats"])
    assert results.startswith(expected.replace("tensor", "memref"))
    assert "allocated 0" in stats and "workspace 512, result buffers 128" in stats
    for flags in (["--workspace"], ["--against", str(output)]):
        assert run_tenbuf(["check", str(source), *flags])[1].startswith("@f: 33 elements agree")


@needs_mlir
@pytest.mark.parametrize(
    "words",
    ["chain of loops", "side by side", "Each thread", "Calls share", "own allocations", "whole vectors"],
)
def test_native_code_needs_no_heap(words, tmp_path):
    text = part_with(words)
    native = NativeFunction(tenbuf.bufferize(parse(text), workspace=True), tmp_path, "f")
    assert not native.heap_symbols
    for condition in (0, 1):
        arrays = inputs(text, condition)
        assert_close(native.run(*arrays).results[0], tenbuf.run(parse(text), "f", *arrays)[0])


@needs_mlir
def test_native_code_with_dynamic_sizes_and_a_strided_copy(tmp_path):
    native = NativeFunction(tenbuf.bufferize(parse(ATTENTION), workspace=True), tmp_path)
    assert not native.heap_symbols
    for arrays in (attention_inputs(3, 50), attention_inputs(17, 1)):
        assert_close(native.run(*arrays).results[1], tenbuf.run(parse(ATTENTION), "f", *arrays)[1])
    with pytest.raises(NativeError, match="SIGABRT"):
        native.run(*arrays, short_by=1)


@pytest.mark.parametrize("option", ["arena", "workspace"])
def test_buffers_that_are_stored_keep_their_types_beside_an_idle_result(option):
    text = """
    func.func @entry(%x: f32, %i: index) -> (tensor<64xf32>) {
      %s = tensor.splat %x : tensor<20xf32>
      %y = arith.addf %x, %x : f32
      %t = tensor.splat %y : tensor<4xf32>
      %m = bufferization.to_buffer %s : tensor<20xf32> to memref<20xf32>
      %n = bufferization.to_buffer %t : tensor<4xf32> to memref<4xf32>
      %p = memref.alloca() : memref<memref<20xf32>>
      %q = memref.alloca() : memref<memref<4xf32>>
      memref.store %m, %p[] : memref<memref<20xf32>>
      memref.store %n, %q[] : memref<memref<4xf32>>
      %m2 = memref.load %p[] : memref<memref<20xf32>>
      %n2 = memref.load %q[] : memref<memref<4xf32>>
      %a = memref.load %m2[%i] : memref<20xf32>
      %b = memref.load %n2[%i] : memref<4xf32>
      %c = arith.mulf %a, %b : f32
      %r = tensor.splat %c : tensor<64xf32>
      return %r : tensor<64xf32>
    }"""
    tenbuf.bufferize(parse(text), **{option: True}).verify()
    check_in_interpreter(text, function="entry", **{option: True})


def test_a_switch_that_yields_the_result_of_a_call():
    """Sizes are traced through the switch both before and after the callee loses its result."""
    text = """
    func.func @g(%x: T) -> T {
      %r = arith.addf %x, %x : T
      return %r : T
    }
    func.func @f(%x: T, %y: T, %k: index) -> (T, index) {
      %a = call @g(%x) : (T) -> T
      %b = arith.negf %x : T
      %s:2 = scf.index_switch %k -> T, T
      case 0 { scf.yield %a, %y : T, T }
      case 1 { scf.yield %b, %b : T, T }
      default { scf.yield %a, %b : T, T }
      %c0 = arith.constant 0 : index
      %size = tensor.dim %s#1, %c0 : T
      return %s#0, %size : T, index
    }"""
    text = re.sub(r"\bT\b", "tensor<?xf32>", text)
    for case in range(3):
        check_in_interpreter(text, *inputs(text, case), function="f", workspace=True)
