"""Invalid linalg ops get a located error that names the cause."""

import re

import pytest
from support.mlir import ToolError, mlir_opt, needs_mlir

import tenbuf

TYPES = {
    "a": "tensor<4x4xf32>",
    "b": "tensor<4x5xf32>",
    "d": "tensor<?x4xf32>",
    "i": "tensor<4x4xi32>",
    "m": "memref<4x4xf32>",
    "p": "tensor<4x2x2xf32>",
    "s": "f32",
    "v": "tensor<4xf32>",
}


def generic(maps, body="^bb0(%x: f32): linalg.yield %x : f32", iterators='"parallel"'):
    traits = f"indexing_maps = [{maps}], iterator_types = [{iterators}]"
    return f"linalg.generic {{{traits}}} outs(v) {{ {body} }} -> @v"


def maps(*results):
    return f"indexing_maps = [{', '.join(f'affine_map<(m, n, k) -> ({each})>' for each in results)}]"


SAME = "affine_map<(i) -> (i)>"
CASES = [
    (generic(""), "has 0 indexing maps for 1 operands"),
    (generic(SAME, iterators='"window"'), "expected iterator_types"),
    (generic("affine_map<(i)[s] -> (i + s)>"), "cannot have symbols"),
    (generic("affine_map<(i, j) -> (i)>"), "has 1 loops, but indexing map #0 has 2"),
    (generic("affine_map<(i) -> (i, i)>"), "needs rank 2 for operand #0"),
    (generic("affine_map<(i) -> (i + 1)>"), "gives the range of loop 0"),
    (generic(SAME, "^bb0(%x: i32): linalg.yield %s : f32"), "its body takes (i32)"),
    (generic(SAME, "^bb0(%x: f32): linalg.yield"), "the enclosing op takes (f32)"),
    (generic(SAME, "^bb0(%x: f32): %j = linalg.index 1 : index linalg.yield %x : f32"), "asks for loop 1"),
    ("linalg.index 0 : index", "must be directly inside a structured"),
    ("linalg.matmul ins(b, a) outs(a) -> @a", "needs size 5 on axis 0 of operand #1"),
    ("linalg.matmul ins(a) outs(a) -> @a", "takes 2 inputs and 1 output"),
    ("linalg.matmul ins(a, a) outs(a)", "one result for each tensor output"),
    (f"linalg.matmul {maps('m, n', 'k, n', 'm, n')} ins(a, a) outs(a) -> @a", "only by d0, d2"),
    (f"linalg.contract {maps('m, k', 'm, n', 'm, n')} ins(a, a) outs(a) -> @a", "the output or both inputs"),
    ("linalg.copy ins(m) outs(a) -> @a", "either tensors or memrefs"),
    ("linalg.exp ins(i) outs(i) -> @i", "cannot apply exp to i32"),
    ("linalg.add ins(i, i) outs(a) -> @a", "computes 'i32', but its output holds 'f32'"),
    ("linalg.fill ins(a) outs(a) -> @a", "needs a scalar input"),
    ("linalg.conv_1d ins(v, v) outs(v) -> @v", "needs size 7 on axis 0 of operand #0"),
    ("linalg.transpose ins(a) outs(a) permutation = [0, 0]", "needs a permutation of 2 axes"),
    ("linalg.transpose ins(d) outs(a) permutation = [1, 0]", "sizes differ along loop 1"),
    ("linalg.broadcast ins(v) outs(a) dimensions = [2]", "distinct dimensions below 2"),
    ("linalg.reduce { arith.addf } ins(b) outs(v) dimensions = [0]", "sizes differ along loop 1"),
    ("linalg.map { arith.addf } ins(a) outs(a)", "has 1 operands"),
    ("linalg.softmax dimension(2) ins(a) outs(a) -> @a", "needs a dimension below 2"),
    ("linalg.softmax dimension(0) ins(a) outs(b) -> @b", "needs shape [4x4] for its output"),
    ("linalg.pack %a inner_dims_pos = [2] inner_tiles = [2] into %p : @a -> @p", "inner_dims_pos below 2"),
    ("linalg.pack %a inner_dims_pos = [0] inner_tiles = [2] into %p : @a -> @p", "needs shape [2x4x2]"),
    ("linalg.unpack %p inner_dims_pos = [1] inner_tiles = [0] into %a : @p -> @a", "positive tile sizes"),
]


def program(op):
    """`ins(a, b)` is short for the values and their types, and `@a` for the type of `%a`."""

    def group(match):
        names = match[2].split(", ")
        values, types = (", ".join(sigil + name for name in names) for sigil in "%@")
        return f"{match[1]}({values} : {types})"

    op = re.sub(r"@(\w)", lambda match: TYPES[match[1]], re.sub(r"(ins|outs)\((.*?)\)", group, op))
    arguments = ", ".join(f"%{name}: {type_}" for name, type_ in TYPES.items())
    return f"func.func @f({arguments}) {{\n{op}\nreturn\n}}"


@pytest.mark.parametrize(("op", "message"), CASES)
def test_is_rejected(op, message):
    with pytest.raises(tenbuf.TenbufError, match=rf"<input>:2:\d+: error: .*{re.escape(message)}"):
        tenbuf.parse(program(op))


@needs_mlir
def test_mlir_rejects_them_too():
    for op, _ in CASES:
        with pytest.raises(ToolError):
            mlir_opt(program(op))
