"""Every row of the table of named ops, held against what mlir-opt makes of it."""

import numpy as np
import pytest
from support.mlir import mlir_opt, needs_mlir
from support.named_ops import program
from support.native import reference_native

import tenbuf


def structured_ops(text):
    return [op for op in tenbuf.parse(text).op.walk() if hasattr(op.kind, "nest")]


ELEMENTS = [("f32", "f32"), ("i8", "i32"), ("f16", "f64"), ("i16", "f32"), ("f32", "i16")]


@needs_mlir
@pytest.mark.parametrize(("narrow", "wide"), ELEMENTS)
def test_maps_iterators_and_bodies_are_mlirs(narrow, wide):
    text = program(narrow, wide)
    spelled = structured_ops(mlir_opt(text, "--mlir-print-op-generic"))
    generalized = structured_ops(mlir_opt(text, "--linalg-generalize-named-ops"))
    for op, generic in zip(spelled, generalized, strict=True):
        assert generic.name == "linalg.generic"
        ours, theirs = op.kind.nest(op), generic.kind.nest(generic)
        assert (op.name, ours.maps, ours.iterators) == (op.name, theirs.maps, theirs.iterators)
        assert not op.regions, f"mlir-opt gives {op.name} another body"


@needs_mlir
def test_generic_form_is_read_back_by_mlir():
    text = program("i8", "f32")
    assert mlir_opt(tenbuf.parse(text).text(generic=True)) == mlir_opt(text)


@needs_mlir
@pytest.mark.parametrize(("narrow", "wide"), ELEMENTS[:2])
def test_values_are_those_of_native_code(narrow, wide):
    text = program(narrow, wide)
    arrays = tenbuf.random_inputs(text, ints_from=1)
    expected = reference_native(text, "entry", *arrays).results
    for op, ours, theirs in zip(
        structured_ops(text), tenbuf.run(text, "entry", *arrays), expected, strict=True
    ):
        if op.name.removeprefix("linalg.") in (
            "exp",
            "log",
            "tanh",
            "erf",
            "powf",
        ):  # libm may round otherwise
            np.testing.assert_allclose(ours, theirs, rtol=1e-6, err_msg=op.name)
        else:
            np.testing.assert_array_equal(ours, theirs, err_msg=op.name, strict=True)


def test_another_body_is_kept_and_run():
    module = tenbuf.parse("""
        func.func @entry(%a: tensor<2xf32>, %b: tensor<2xf32>) -> tensor<2xf32> {
          %0 = "linalg.add"(%a, %a, %b) <{operandSegmentSizes = array<i32: 2, 1>}> ({
          ^bb0(%x: f32, %y: f32, %out: f32):
            %1 = arith.mulf %x, %out : f32
            linalg.yield %1 : f32
          }) : (tensor<2xf32>, tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
          return %0 : tensor<2xf32>
        }""")
    (op,) = structured_ops(str(module))
    assert [op.kind.reads(op, index) for index in range(3)] == [True, False, True]
    assert tenbuf.run(str(module), "entry", np.float32([2, 3]), np.float32([5, 7]))[0].tolist() == [10, 21]
