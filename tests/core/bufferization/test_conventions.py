"""Marks outrank `donate`, and a function that anything but a call names keeps its signature."""

import pytest
from support.checking import check_in_interpreter, parse

import tenbuf

ROW = "tensor<4xf32>"


def setter(head, mark=""):
    return f"""func.func {head}(%t: {ROW} {mark}, %x: f32, %i: index) -> {ROW} {{
      %u = tensor.insert %x into %t[%i] : {ROW}
      return %u : {ROW}
    }}
    """


@pytest.mark.parametrize("donate", [True, [0]])
def test_donation_passes_over_a_read_only_argument(donate):
    text = setter("@kept", "{bufferization.writable = false}") + setter("@given")
    assert check_in_interpreter(text, function="kept", donate=donate).after.copied == 16
    assert check_in_interpreter(text, function="given", donate=donate).after.copied == 0
    overwriting = tenbuf.bufferize(setter("@kept"), donate=donate)
    with pytest.raises(tenbuf.TenbufError, match="not donated"):
        tenbuf.check(parse(text), "kept", against=overwriting, strict=True, donate=donate)


CALLER = f"""func.func @main(%t: {ROW}, %x: f32, %i: index) -> {ROW} {{
  %r = call @kernel(%t, %x, %i) : ({ROW}, f32, index) -> {ROW}
  return %r : {ROW}
}}
"""
USES = {
    "attribute": 'KERNEL "rt.register"() {run = @kernel} : () -> ()',
    "property": 'KERNEL "rt.register"() <{run = @kernel}> : () -> ()',
    "unknown call": 'KERNEL func.func @g() { "rt.call"() {callee = @kernel} : () -> ()  return }',
    "nested attribute": 'KERNEL "rt.register"() {hooks = [1, {run = [@kernel]}]} : () -> ()',
    "dialect attribute": 'KERNEL "rt.register"() {hook = #rt.hook<"a@b", @"k\\65rnel">} : () -> ()',
    "alias": '#k = [@kernel]\nKERNEL "rt.register"() {hook = #rt.hook<#k>} : () -> ()',
    "nested symbol": 'module @device { KERNEL } "rt.launch"() {run = @device::@kernel} : () -> ()',
    "function attribute": "KERNEL func.func private @g() attributes {rt.gradient = @kernel}",
    "argument attribute": "KERNEL func.func private @g(f32 {rt.check = @kernel})",
    "module attribute": "module attributes {rt.entry = @kernel} { KERNEL }",
    "call attribute": "KERNEL func.func @g() { call @g() {rt.then = @kernel} : () -> ()  return }",
}


def kernel_type(module):
    (kernel,) = (each for each in module.functions() if each.attrs["sym_name"].value == "kernel")
    return kernel.attrs["function_type"]


@pytest.mark.parametrize("donate", [(), True])
@pytest.mark.parametrize("use", USES)
def test_a_named_function_follows_the_public_convention(use, donate):
    module = tenbuf.bufferize(USES[use].replace("KERNEL", setter("private @kernel")), donate=donate)
    assert str(kernel_type(module)) == "(memref<4xf32>, f32, index) -> memref<4xf32>"
    (store,) = (op for op in module.op.walk() if op.name == "memref.store")
    assert store.operands[1].op.name == "memref.alloc"


@pytest.mark.parametrize("mark", ["", "{bufferization.writable = true}"])
def test_direct_calls_of_a_named_function_keep_their_values(mark):
    text = USES["function attribute"].replace("KERNEL", setter("private @kernel", mark) + CALLER)
    assert check_in_interpreter(text, function="main").after.copied == 16


def test_a_call_or_a_string_does_not_fix_the_signature():
    other = '"rt.note"() {a = "@kernel", b = #rt.text<"@kernel">, c = @kernels} : () -> ()'
    assert not kernel_type(tenbuf.bufferize(setter("private @kernel") + CALLER + other)).results


@pytest.mark.parametrize("name", ["drop-equivalent-buffer-results", "buffer-results-to-out-params"])
@pytest.mark.parametrize("use", USES)
def test_passes_keep_a_named_function_and_its_signature(use, name):
    kernel = "func.func private @kernel(%m: memref<4xf32>) -> memref<4xf32> { return %m : memref<4xf32> }\n"
    pipeline = f"{name},canonicalize,cse"
    assert not kernel_type(tenbuf.optimize(parse(kernel), pipeline)).results
    text = USES[use].replace("KERNEL", kernel)
    assert kernel_type(tenbuf.optimize(parse(text), pipeline)) is kernel_type(parse(text))
