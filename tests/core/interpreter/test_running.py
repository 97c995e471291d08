"""Passing arrays in and out, random inputs, and the engine."""

import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest
from support.checking import parse

import tenbuf
from tenbuf.errors import OptionError


def identity(type_):
    return parse(f"func.func @f(%a: {type_}) -> {type_} {{ return %a : {type_} }}")


def test_importing_does_not_load_numpy():
    code = "import sys, tenbuf, tenbuf.cli; tenbuf.Context(); sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_the_callers_arrays_never_change():
    module = parse("""func.func @f(%m: memref<2xf32>, %t: tensor<2xf32>, %i: index) -> tensor<2xf32> {
      %x = arith.constant 5.0 : f32
      memref.store %x, %m[%i] : memref<2xf32>
      return %t : tensor<2xf32>
    }""")
    mine = np.zeros(2, np.float32)
    execution = tenbuf.execute(module, "f", mine, mine, 1)
    execution.results[0][0] = 9
    assert execution.arguments[0].tolist() == [0, 5]
    assert mine.tolist() == [0, 0]
    assert mine.flags.writeable


@pytest.mark.parametrize(
    "layout", ["[8, 2], offset: 3", "[1, 2]", "[?, 3], offset: ?", "[1, ?]", "[-3, 1], offset: ?", "[?, ?]"]
)
def test_an_argument_has_the_layout_of_its_type(layout):
    type_ = f"memref<2x3xi32, strided<{layout}>>"
    module = parse(f"""func.func @f(%m: {type_}) -> ({type_}, index, index) {{
      %base, %offset, %sizes:2, %strides:2 = memref.extract_strided_metadata %m
        : {type_} -> memref<i32>, index, index, index, index, index
      return %m, %strides#0, %strides#1 : {type_}, index, index
    }}""")
    array, *strides = tenbuf.run(module, "f", [[1, 2, 3], [4, 5, 6]])
    assert array.tolist() == [[1, 2, 3], [4, 5, 6]]
    static, _ = module.functions()[0].body.args[0].type.strides_and_offset()
    assert all(wanted in (None, stride) for wanted, stride in zip(static, strides, strict=True))


@pytest.mark.parametrize(
    ("type_", "value", "message"),
    [
        ("tensor<2x?xf32>", np.zeros((3, 1)), r"shape \(3, 1\)"),
        ("f32", [1.0], r"shape \(1,\)"),
        ("tensor<1xi32>", [0.5], "elements of type float64"),
        ("tensor<1xf32>", ["a"], "elements of type <U1"),
        ("i8", 256, "does not fit in i8"),
        ("i1", 2, "does not fit in i1"),
        ("tensor<2xf32>", [[1], 2], "not an array"),
        ("!other.handle", 0, "cannot be passed"),
    ],
)
def test_a_wrong_argument_is_refused(type_, value, message):
    with pytest.raises(OptionError, match=message):
        tenbuf.run(identity(type_), "f", value)


def test_a_wrong_call_is_refused():
    with pytest.raises(OptionError, match="takes 1 arguments, but is given 0"):
        tenbuf.run(identity("f32"), "f")
    with pytest.raises(OptionError, match="no function @g has a body; this module defines @f"):
        tenbuf.run(identity("f32"), "g", 1.0)


@pytest.mark.parametrize(
    ("type_", "value", "expected"),
    [
        ("tensor<1xbf16>", [1.5], np.array([1.5], ml_dtypes.bfloat16)),
        ("tensor<1xf32>", np.array([1.5], ml_dtypes.bfloat16), np.array([1.5], np.float32)),
        ("tensor<2xi4>", [15, 7], np.array([-1, 7], np.int8)),
        ("tensor<*xi1>", [[True]], np.array([[True]])),
        ("memref<0xi32>", [], np.array([], np.int32)),
        ("memref<f64>", 2, np.array(2.0)),
        ("memref<1xvector<2xf32>>", [[1, 2]], np.array([[1, 2]], np.float32)),
        ("index", 3, np.int64(3)),
    ],
)
def test_arguments_are_converted(type_, value, expected):
    np.testing.assert_array_equal(tenbuf.run(identity(type_), "f", value)[0], expected, strict=True)


def test_random_inputs_follow_options_then_comments_then_defaults():
    text = "func.func @f(%a: tensor<?x?xi32>, %i: index, %j: i8, %k: index) { return }"

    def summary(text, **options):
        array, *scalars = tenbuf.random_inputs(parse(text), **options)
        return array.shape, array.min(), array.max(), scalars

    commented = "// dynamic-size: 20\n// ints-below: 3\n// scalar-ints: 4 5\n" + text
    assert summary(text) == ((8, 8), 0, 7, [1, 1, 1])
    assert summary(commented) == ((20, 20), 0, 2, [4, 5, 4])
    options = {"dynamic_size": [9, 11], "ints_from": -2, "ints_below": 2, "scalar_ints": [0]}
    assert summary(commented, **options) == ((9, 11), -2, 1, [0, 0, 0])


def test_random_inputs_are_seeded():
    first, again, other = (tenbuf.random_inputs(identity("tensor<4xf16>"), seed=n)[0] for n in (1, 1, 2))
    assert first.tolist() == again.tolist() != other.tolist()


def test_calls_nest_deeper_than_pythons_stack():
    module = parse("""func.func @sum(%n: i64) -> i64 {
      %one = arith.constant 1 : i64
      %more = arith.cmpi sgt, %n, %one : i64
      %r = scf.if %more -> i64 {
        %m = arith.subi %n, %one : i64
        %rest = func.call @sum(%m) : (i64) -> i64
        %all = arith.addi %rest, %n : i64
        scf.yield %all : i64
      } else {
        scf.yield %one : i64
      }
      return %r : i64
    }""")
    assert tenbuf.run(module, "sum", 3000) == (3000 * 3001 // 2,)


STRIDED_DMA = (
    "%m = memref.alloca() : memref<1xi32> {}.dma_start %m[%zero], %m[%zero], {}, %one, %one"
    " : memref<1xi32>, memref<1xi32>, memref<1xi32>"
)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('cf.assert %no, "too small"', 'assertion failed: "too small"'),
        ("func.call @external() : () -> ()", "@external, which has no body"),
        ("scf.for %i = %zero to %one step %zero {}", "positive step"),
        ('"other.op"() : () -> ()', "no NumPy meaning"),
        (STRIDED_DMA.format("memref", "%one, %m[%zero]"), "a strided DMA cannot run"),
        (STRIDED_DMA.format("affine", "%m[%zero], %one"), "a strided DMA cannot run"),
    ],
)
def test_what_cannot_go_on_is_located(body, message):
    text = f"""func.func private @external()
    func.func @f(%no: i1, %zero: index, %one: index) {{
      {body}
      return
    }}"""
    with pytest.raises(tenbuf.RunError, match=message) as caught:
        tenbuf.run(parse(text), "f", False, 0, 1)
    assert caught.value.location.line == 3
