"""Programs that come close to what a transform looks for, and whose values it would change."""

import numpy as np
import pytest
from support.checking import check_in_interpreter

import tenbuf

X = np.arange(10, dtype=np.float32)
NEGATE = "%v = arith.negf %a0 : f32"
ADD = "%v = arith.addf %a0, %a1 : f32"


def generic(name, loops, inputs, output, body, sizes=""):
    """An input is a value, its shape and its indices; `output` lacks the value. `body` gives `%v`."""
    operands = [*inputs, (f"%{name}_e", *output)]
    types = [f"tensor<{shape}>" for _, shape, _ in operands]
    scalars = [shape.split("x")[-1] for _, shape, _ in operands]
    maps = ", ".join(f"affine_map<({loops}) -> ({indices})>" for *_, indices in operands)
    iterators = ", ".join('"parallel"' for _ in loops.split(","))
    return f"""
      %{name}_e = tensor.empty({sizes}) : {types[-1]}
      %{name} = linalg.generic {{indexing_maps = [{maps}], iterator_types = [{iterators}]}}
          ins({", ".join(value for value, *_ in inputs)} : {", ".join(types[:-1])})
          outs(%{name}_e : {types[-1]}) {{
      ^bb0({", ".join(f"%a{at}: {scalar}" for at, scalar in enumerate(scalars))}):
        {body}
        linalg.yield %v : {scalars[-1]}
      }} -> {types[-1]}"""


def function(arguments, result, *ops):
    return f"func.func @f({arguments}) -> tensor<{result}> {{ {' '.join(ops)} return %r : tensor<{result}> }}"


def test_a_library_function_gets_the_transposed_operand():
    both = ("4x4xf32", "i, j")
    turned = """%e = tensor.empty() : tensor<4x4xf32>
      %t = linalg.transpose ins(%x : tensor<4x4xf32>) outs(%e : tensor<4x4xf32>) permutation = [1, 0]"""
    text = function(
        "%x: tensor<4x4xf32>", "4x4xf32", turned, generic("r", "i, j", [("%t", *both)], both, NEGATE)
    )
    called = text.replace("iterator_types", 'library_call = "negate", iterator_types')
    assert ["linalg.transpose" in str(tenbuf.bufferize(each)) for each in (text, called)] == [False, True]


def test_a_conversion_spares_an_input_that_its_body_reads_elsewhere():
    body = """%c0 = arith.constant 0 : index
        %first = tensor.extract %t[%c0] : tensor<10xf32>
        %difference = arith.subf %first, %a0 : f32
        %v = arith.fptosi %difference : f32 to i32"""
    negated = generic("t", "i", [("%x", "10xf32", "i")], ("10xf32", "i"), NEGATE)
    converted = generic("r", "i", [("%t", "10xf32", "i")], ("10xi32", "i"), body)
    check_in_interpreter(function("%x: tensor<10xf32>", "10xi32", negated, converted), X + 5)


@pytest.mark.parametrize("size", ["10", "?"])
def test_a_producer_reads_a_unit_window_of_a_longer_input(size):
    read, column = [("%x", f"{size}xf32", "i + j")], ("8x1xf32", "i, j")
    ops = [generic(name, "i, j", read, column, NEGATE) for name in "st"]
    ops.append(generic("r", "i, j", [("%s", *column), ("%t", *column)], column, ADD))
    check_in_interpreter(function(f"%x: tensor<{size}xf32>", "8x1xf32", *ops), X)


def test_a_consumer_reads_a_unit_window_of_a_longer_result():
    whole = generic("t", "i", [("%x", "10xf32", "i")], ("10xf32", "i"), NEGATE)
    part = generic("r", "i, j", [("%t", "10xf32", "i + j")], ("8x1xf32", "i, j"), NEGATE)
    check_in_interpreter(function("%x: tensor<10xf32>", "8x1xf32", whole, part), X)


def test_a_widened_tensor_is_made_from_a_unit_window_of_a_longer_input():
    both, bias = ("4x8xf32", "i, j"), ("%bias", "8x1xf32", "j, 0")
    text = function(
        "%x: tensor<10xf16>, %q: tensor<4x2048xf32>, %k: tensor<2048x8xf32>, %y: tensor<4x8xf32>",
        "4x8xf32",
        generic(
            "bias",
            "i, j",
            [("%x", "10xf16", "i + j")],
            ("8x1xf32", "i, j"),
            "%v = arith.extf %a0 : f16 to f32",
        ),
        generic("s", "i, j", [("%y", *both), bias], both, ADD),
        "%t = linalg.matmul ins(%q, %k : tensor<4x2048xf32>, tensor<2048x8xf32>)",
        "outs(%s : tensor<4x8xf32>) -> tensor<4x8xf32>",
        generic("r", "i, j", [("%t", *both), bias], both, ADD),
    )
    check_in_interpreter(text)


def test_a_result_does_not_take_the_size_of_an_input_of_which_one_element_is_read():
    text = function(
        "%x: tensor<?xf32>, %unit: tensor<1xf32>, %m: index, %n: index",
        "?xf32",
        generic("t", "i", [("%x", "?xf32", "i")], ("?xf32", "i"), NEGATE, "%m"),
        generic("r", "i", [("%t", "?xf32", "0"), ("%unit", "1xf32", "i")], ("?xf32", "i"), ADD, "%n"),
    )
    check_in_interpreter(text, X, X[3:4], 10, 1)


@pytest.mark.parametrize(("offset", "size"), [(-2, 0), (12, 0), (2, 5)])
def test_a_fill_is_trimmed_around_a_window_wherever_that_lies(offset, size):
    text = function(
        "%x: tensor<?xf32>, %s: f32, %at: index, %n: index",
        "8xf32",
        "%e = tensor.empty() : tensor<8xf32>",
        "%z = linalg.fill ins(%s : f32) outs(%e : tensor<8xf32>) -> tensor<8xf32>",
        "%r = tensor.insert_slice %x into %z[%at] [%n] [1] : tensor<?xf32> into tensor<8xf32>",
    )
    check_in_interpreter(text, X[:size], np.float32(7), offset, size)
