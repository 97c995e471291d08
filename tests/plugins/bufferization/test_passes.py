"""The passes that take tensor programs."""

import numpy as np
import pytest
from support.checking import CONTEXT, parse

import tenbuf

T = "tensor<4xf32>"
TWO_WRITES = f"""func.func @f(%t: {T}, %x: f32, %i: index) -> ({T}, {T}) {{
  %u = tensor.insert %x into %t[%i] : {T}
  return %t, %u : {T}, {T}
}}"""
WINDOW = f"""func.func @f(%t: tensor<8xf32>, %x: f32) -> tensor<8xf32> {{
  %e = tensor.empty() : {T}
  %v = linalg.fill ins(%x : f32) outs(%e : {T}) -> {T}
  %u = tensor.insert_slice %v into %t[2] [4] [1] : {T} into tensor<8xf32>
  return %u : tensor<8xf32>
}}"""
FOREIGN = f"""func.func @f(%t: {T}, %x: f32, %i: index) -> {T} {{
  %u = tensor.insert %x into %t[%i] : {T}
  %v = "my.op"(%u) : ({T}) -> {T}
  return %v : {T}
}}"""


def optimized(text, pipeline):
    return str(tenbuf.optimize(text, pipeline, CONTEXT))


def one_shot(text, options=""):
    return optimized(text, f"one-shot-bufferize{{bufferize-function-boundaries {options}}}")


def checked(text, result):
    return tenbuf.check(parse(text), against=parse(result)).after


@pytest.mark.parametrize(
    ("layout", "strided"),
    [("identity-layout-map", 0), ("infer-layout-map", 2), ("fully-dynamic-layout-map", 3)],
)
def test_boundary_layouts(layout, strided):
    signature = one_shot(TWO_WRITES, f"function-boundary-type-conversion={layout}").split("\n")[1]
    assert signature.count("strided<[?], offset: ?>") == strided


def test_an_argument_is_written_where_it_is_a_destination():
    after = checked(WINDOW, one_shot(WINDOW))
    assert (after.allocated, after.copied) == (0, 0)
    for options in ("copy-before-write", "no-analysis-func-filter=g,f"):
        assert checked(WINDOW, one_shot(WINDOW, options)).copied >= 32


def test_an_argument_is_never_scratch():
    text = f"func.func @f(%t: {T}) -> {T} {{\n %u = arith.negf %t : {T}\n return %u : {T}\n}}"
    given = np.arange(4, dtype=np.float32)
    np.testing.assert_array_equal(tenbuf.execute(parse(one_shot(text)), "f", given).arguments[0], given)


def test_unused_ops_keep_their_buffer_forms():
    text = f"""func.func @f(%t: {T}, %i: index) {{
      %x = tensor.extract %t[%i] : {T}
      %s = tensor.extract_slice %t[1] [2] [1] : {T} to tensor<2xf32>
      return
    }}"""
    assert [op.name for op in parse(one_shot(text)).functions()[0].body] == [
        "memref.load",
        "memref.subview",
        "func.return",
    ]


def test_unknown_ops_need_permission_or_a_filter():
    with pytest.raises(tenbuf.TenbufError, match=r"no plugin bufferizes 'my\.op'"):
        optimized(FOREIGN, "one-shot-bufferize")
    for options in ("allow-unknown-ops", "dialect-filter=tensor"):
        assert "memref.store" in optimized(FOREIGN, f"one-shot-bufferize{{{options}}}")
    assert "tensor.insert" in optimized(FOREIGN, "one-shot-bufferize{dialect-filter=linalg}")


def test_a_filter_does_not_hide_that_a_buffer_shows_a_tensor():
    text = f"""func.func @f(%x: f32, %y: f32, %i: index) -> (f32, {T}) {{
      %t = tensor.splat %x : {T}
      %m = bufferization.to_buffer %t read_only : {T} to memref<4xf32>
      %u = tensor.insert %y into %t[%i] : {T}
      %old = memref.load %m[%i] : memref<4xf32>
      return %old, %u : f32, {T}
    }}"""
    checked(text, one_shot(optimized(text, "one-shot-bufferize{dialect-filter=tensor}")))


def test_a_mask_may_stay_on_tensors():
    text = f"""func.func @f(%x: f32, %v: vector<4xf32>, %i: index) -> {T} {{
      %t = tensor.from_elements %x, %x, %x, %x : {T}
      %c0 = arith.constant 0 : index
      %mask = vector.create_mask %i : vector<4xi1>
      %u = vector.mask %mask {{
        vector.transfer_write %v, %t[%c0] : vector<4xf32>, {T}
      }} : vector<4xi1> -> {T}
      return %u : {T}
    }}"""
    checked(text, optimized(text, "one-shot-bufferize{dialect-filter=tensor}"))


def test_memory_spaces():
    text = """func.func @f(%x: f32, %i: index) -> f32 {
      %t = bufferization.alloc_tensor() SPACE : TYPE
      %u = tensor.insert %x into %t[%i] : TYPE
      %y = tensor.extract %u[%i] : TYPE
      return %y : f32
    }"""
    stated, encoded = text.replace("SPACE", "{memory_space = 3}"), text.replace("SPACE", "")
    assert "memref<4xf32, 3>" in one_shot(stated.replace("TYPE", T), "must-infer-memory-space")
    assert "memref<4xf32, 2>" in one_shot(
        encoded.replace("TYPE", "tensor<4xf32, 2>"), "use-encoding-for-memory-space"
    )
    with pytest.raises(tenbuf.TenbufError, match="2:12: error: could not infer memory space"):
        one_shot(encoded.replace("TYPE", T), "must-infer-memory-space")


def test_analysis_only_marks_the_original_ops():
    function, insert, exit_ = one_shot(
        TWO_WRITES, "test-analysis-only print-conflicts dump-alias-sets"
    ).split("\n")[1:4]
    assert "C_0[DEF: bbArg 0]" in function and '[[[["%arg0"]]]]' in function
    assert '"C_0[CONFL-WRITE: 1]", __inplace_operands_attr__ = ["none", "false", "none"]' in insert
    assert '"C_0[READ: 0]", __equivalent_func_args__ = [0, -1]' in exit_
    assert '"false"' not in one_shot(WINDOW, "test-analysis-only")


def test_empty_tensors():
    eliminated = optimized(WINDOW, "eliminate-empty-tensors")
    assert "tensor.empty" not in eliminated and "tensor.extract_slice %arg0[2] [4] [1]" in eliminated
    converted = optimized(WINDOW, "empty-tensor-to-alloc-tensor")
    assert "tensor.empty" not in converted and "bufferization.alloc_tensor" in converted
    checked(WINDOW, eliminated)
    checked(WINDOW, converted)


def test_elementwise_to_linalg():
    text = f"func.func @f(%t: {T}) -> {T} {{\n %u = arith.mulf %t, %t : {T}\n return %u : {T}\n}}"
    converted = optimized(text, "convert-elementwise-to-linalg")
    assert "linalg.generic" in converted
    checked(text, converted)


def test_func_bufferize_converts_every_edge():
    text = f"""func.func private @outside({T}) -> {T}
    func.func private @same(%t: {T}) -> {T} {{ return %t : {T} }}
    func.func @f(%t: {T}, %m: memref<4xf32>, %c: i1) -> {T} {{
      %u = bufferization.to_tensor %m restrict : memref<4xf32> to {T}
      %g = func.constant @same : ({T}) -> {T}
      %v = func.call_indirect %g(%t) : ({T}) -> {T}
      cf.cond_br %c, ^end(%u : {T}), ^end(%v : {T})
    ^end(%w: {T}):
      %r = call @same(%w) : ({T}) -> {T}
      return %r : {T}
    }}"""
    converted = optimized(text, "func-bufferize")
    assert "tensor" not in converted
    assert checked(text, converted).copied == 0


def test_func_bufferize_keeps_a_tensor_apart_from_later_writes():
    text = f"""func.func @f(%t: {T}, %m: memref<4xf32>, %x: f32, %i: index) -> ({T}, {T}) {{
      %u = bufferization.to_tensor %m : memref<4xf32> to {T}
      memref.store %x, %m[%i] : memref<4xf32>
      %b = bufferization.to_buffer %t : {T} to memref<4xf32>
      memref.store %x, %b[%i] : memref<4xf32>
      return %t, %u : {T}, {T}
    }}"""
    assert checked(text, optimized(text, "func-bufferize")).copied == 32


def test_a_failure_leaves_the_module_unchanged():
    module = parse(FOREIGN)
    before = str(module)
    with pytest.raises(
        tenbuf.TenbufError, match=r"2:8: error: failed to legalize operation 'tensor\.insert'"
    ):
        CONTEXT.passes["func-bufferize"].run(module, module.op, None)
    with pytest.raises(tenbuf.TenbufError, match=r"failed to legalize operation 'my\.op'"):
        tenbuf.optimize(module, "one-shot-bufferize{allow-unknown-ops},func-bufferize")
    assert str(module) == before
