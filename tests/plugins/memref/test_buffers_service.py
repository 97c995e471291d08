"""What the "buffers" service builds runs in the interpreter, and lowers with MLIR's stock passes."""

import numpy as np
import pytest
from support.checking import CONTEXT, parse
from support.mlir import needs_mlir
from support.native import run_native

import tenbuf
from tenbuf.api import F32, Builder, MemRefType, StridedLayout, Window, any_layout_type

BUFFERS = CONTEXT.service("buffers")
UNRANKED = MemRefType((), F32, ranked=False)
SOURCE = np.arange(6, dtype="f4").reshape(2, 3)


def strided(shape, strides, offset):
    return MemRefType(shape, F32, StridedLayout(strides, offset))


def pass_through(b, source, target):
    """Row after row of `target` gets a copy of `source`, by way of a buffer of another kind."""
    rows = BUFFERS.size(b, source, 0)
    loose = BUFFERS.cast(b, source, any_layout_type(source.type))
    made = [
        BUFFERS.allocate(b, strided((2, 3), (1, 4), 5), [], 64),
        BUFFERS.allocate(b, strided((None, 3), (7, 2), None), [rows], 0),
        BUFFERS.allocate(b, strided((None, 3), (1, None), 0), [rows], 0),
        BUFFERS.allocate(b, strided((2, 3), (-3, 1), 3), [], 0),
        BUFFERS.allocate(b, loose.type, [rows], 0),
        BUFFERS.allocate_like(b, BUFFERS.cast(b, source, UNRANKED), 0),
    ]
    for row, buffer in enumerate(made):
        BUFFERS.copy(b, source, buffer)
        BUFFERS.copy(b, buffer, BUFFERS.subview(b, target, Window.at([row, 0, 0], [1, 2, 3]), (2, 3)))
        BUFFERS.free(b, buffer)


def drop_the_last_axis(b, source, target):
    """MLIR would take this subview to drop its first axis, whose stride is just as unknown."""
    loose = BUFFERS.cast(b, target, any_layout_type(target.type))
    column = BUFFERS.subview(b, loose, Window.at([1, 0, 2], [1, 2, 1]), (1, 2))
    BUFFERS.copy(b, BUFFERS.subview(b, source, Window.at([1, 0], [1, 2]), (1, 2)), column)


def cast_a_unit_stride(b, source, target):
    row = BUFFERS.subview(b, source, Window.at([0, 0], [1, 2]), (1, 2))
    plain = BUFFERS.cast(b, row, MemRefType((1, 2), F32))
    BUFFERS.copy(b, plain, BUFFERS.subview(b, target, Window.at([0, 0, 0], [1, 1, 2]), (1, 2)))


def in_interpreter(text, *arrays):
    return tenbuf.execute(text, "f", *arrays).arguments


def natively(text, *arrays):
    done = run_native(text, "f", *arrays)
    assert not done.leaked
    return done.arguments_after


@pytest.mark.parametrize("run", [in_interpreter, pytest.param(natively, marks=needs_mlir)])
@pytest.mark.parametrize(
    ("make", "place", "values"),
    [
        (pass_through, np.s_[:], SOURCE),
        (drop_the_last_axis, np.s_[1, :, 2], [3, 4]),
        (cast_a_unit_stride, np.s_[0, 0, :2], [0, 1]),
    ],
)
def test_built_code(run, make, place, values):
    module = parse("func.func @f(%source: memref<?x3xf32>, %target: memref<6x2x3xf32>) { return }")
    body = module.functions()[0].body
    make(Builder(CONTEXT).before(body.last), *body.args)
    expected = np.full((6, 2, 3), -1, "f4")
    actual = run(str(module), SOURCE, expected)[1]
    expected[place] = values
    np.testing.assert_array_equal(actual, expected)


def test_the_alignment_is_set_unless_it_is_zero():
    body = parse("func.func @f() { return }").functions()[0].body
    builder, type_ = Builder(CONTEXT).before(body.last), MemRefType((4,), F32)
    assert BUFFERS.allocate(builder, type_, [], 32).op.attrs["alignment"].value == 32
    assert not BUFFERS.allocate(builder, type_, [], 0).op.attrs
