"""Each fold leaves the expected ops, and the same values."""

import pytest
from support.checking import CONTEXT, parse

import tenbuf
from tenbuf.api import simplify

M, D, T = "memref<4x6xf32>", "memref<?x6xf32>", "tensor<4x6xf32>"
LOOSE, FLAT = "memref<?x6xf32, strided<[?, 1], offset: ?>>", "memref<24xf32>"
WHOLE = "memref<4x6xf32, strided<[6, 1]>>"
TO_TENSOR = f"%u = bufferization.to_tensor %m restrict : {M} to {T}"
TO_BUFFER = f"%v = bufferization.to_buffer %u read_only : {T} to {M}"
STORE = f"memref.store %x, %m[%i, %i] : {M}"


def load(type_, name="%v"):
    return f"%r = memref.load {name}[%i, %i] : {type_}"


def size(type_, axis):
    return (
        f"%axis = arith.constant {axis} : index  %n = memref.dim %v, %axis : {type_} "
        "%k = arith.index_cast %n : index to i32  %r = arith.sitofp %k : i32 to f32"
    )


CASES = [
    ([f"%u = memref.cast %m : {M} to {D}", f"%v = memref.cast %u : {D} to {LOOSE}", load(LOOSE)], "load"),
    ([f"%u = memref.cast %m : {M} to {D}", f"%v = memref.cast %u : {D} to {M}", load(M)], "load"),
    ([f"%v = memref.cast %m : {M} to {D}", f"memref.copy %m, %v : {M} to {D}", load(M, "%m")], "load"),
    ([f"%v = memref.subview %m[0, 0] [4, 6] [1, 1] : {M} to {WHOLE}", load(WHOLE)], "load"),
    (
        [
            f"%u = memref.collapse_shape %m [[0, 1]] : {M} into {FLAT}",
            f"%v = memref.expand_shape %u [[0, 1]] output_shape [4, 6] : {FLAT} into {M}",
            load(M),
        ],
        "load",
    ),
    (
        [
            f"%u = memref.collapse_shape %m [[0, 1]] : {M} into {FLAT}",
            f"%v = memref.expand_shape %u [[0, 1]] output_shape [6, 4] : {FLAT} into memref<6x4xf32>",
            load("memref<6x4xf32>"),
        ],
        "collapse_shape expand_shape load",
    ),
    ([f"%u = memref.alloca(%i) : {D}", f"%v = memref.cast %u : {D} to {LOOSE}", size(LOOSE, 0)], ""),
    (
        [
            f"%v = memref.subview %m[0, 0] [1, %i] [1, 1] : {M} to memref<?xf32, strided<[1]>>",
            size("memref<?xf32, strided<[1]>>", 0),
        ],
        "",
    ),
    ([TO_TENSOR, TO_BUFFER, load(M)], "load"),
    ([TO_TENSOR, STORE, TO_BUFFER, load(M)], "to_tensor store to_buffer load"),
    (
        [
            f"%b = bufferization.to_buffer %t : {T} to {M}",
            f"%u = bufferization.to_tensor %b : {M} to {T}",
            f"%r = tensor.extract %u[%i, %i] : {T}",
        ],
        "",
    ),
    (
        [
            f"%b = bufferization.to_buffer %t : {T} to {M}",
            STORE.replace("%m", "%b"),
            f"%u = bufferization.to_tensor %b : {M} to {T}",
            f"%r = tensor.extract %u[%i, %i] : {T}",
        ],
        "to_buffer store to_tensor",
    ),
]


@pytest.mark.parametrize(("ops", "left"), CASES)
def test_fold(ops, left):
    text = f"func.func @f(%m: {M}, %t: {T}, %i: index, %x: f32) -> f32 {{ {' '.join(ops)} return %r : f32 }}"
    module, inputs = parse(text), tenbuf.random_inputs(text)
    simplify(CONTEXT, module.op)
    names = [op.name.partition(".") for op in module.op.walk()]
    assert [name for dialect, _, name in names if dialect in ("memref", "bufferization")] == left.split()
    assert tenbuf.run(str(module), "f", *inputs) == tenbuf.run(text, "f", *inputs)
