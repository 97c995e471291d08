"""Moves are folded, generics fused, fills trimmed and conversions done in place, by the bytes."""

import re

import numpy as np
import pytest
from support.checking import check_in_interpreter, parse

import tenbuf
from tenbuf.api import AffineMap, DestinationStyleOp, hookimpl

ID = "affine_map<(i, j) -> (i, j)>"
PARALLEL = 'iterator_types = ["parallel", "parallel"]'


def output(text):
    return str(tenbuf.bufferize(parse(text)))


def peak(text, *arrays):
    return check_in_interpreter(text, *arrays).after.peak


def transposed_product(m, k, n, side):
    """A matmul, one of whose inputs is the transpose of an argument."""
    a, b, c = (f"tensor<{rows}x{columns}xf32>" for rows, columns in ((m, k), (k, n), (m, n)))
    own, given = (a, f"tensor<{k}x{m}xf32>") if side == "left" else (b, f"tensor<{n}x{k}xf32>")
    return f"""
    func.func @f(%x: {b if side == "left" else a}, %w: {given},
        %c: {c} {{bufferization.writable = true}}) -> {c} {{
      %e = tensor.empty() : {own}
      %t = linalg.transpose ins(%w : {given}) outs(%e : {own}) permutation = [1, 0]
      %y = linalg.matmul ins({"%t, %x" if side == "left" else "%x, %t"} : {a}, {b}) outs(%c : {c}) -> {c}
      return %y : {c}
    }}"""


@pytest.mark.parametrize("side", ["left", "right"])
def test_a_matmul_reads_a_transposed_input_where_it_lies(side):
    text = transposed_product(4, 6, 5, side)
    assert peak(text) == 0
    assert "linalg.matmul indexing_maps" in output(text)


def test_a_large_transposed_input_is_not_strided_by_the_innermost_loop():
    text = transposed_product(128, 96, 5, "left")
    assert peak(text) == 0
    maps = re.search(r"linalg.contract indexing_maps = \[(.*?)\]", output(text))[1]
    assert re.findall(r"-> \((.*?)\)", maps) == ["d1, d0", "d1, d2", "d0, d2"]


def test_a_large_transpose_stays_if_a_loop_would_stride_through_it_again_and_again():
    text = """
    func.func @f(%w: tensor<128x128xf32>, %x: tensor<128x128xf32> {bufferization.writable = true})
        -> tensor<128x128xf32> {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c3 = arith.constant 3 : index
      %e = tensor.empty() : tensor<128x128xf32>
      %t = linalg.transpose ins(%w : tensor<128x128xf32>) outs(%e : tensor<128x128xf32>) permutation = [1, 0]
      %r = scf.for %i = %c0 to %c3 step %c1 iter_args(%a = %x) -> tensor<128x128xf32> {
        %s = linalg.add ins(%a, %t : tensor<128x128xf32>, tensor<128x128xf32>)
            outs(%a : tensor<128x128xf32>) -> tensor<128x128xf32>
        scf.yield %s : tensor<128x128xf32>
      }
      return %r : tensor<128x128xf32>
    }"""
    assert peak(text) == 128 * 128 * 4
    assert peak(text.replace("128", "16")) == 0


def test_a_transpose_that_is_also_returned_is_made_once():
    text = transposed_product(4, 6, 5, "right").replace(
        "-> tensor<4x5xf32> {", "-> (tensor<4x5xf32>, tensor<6x5xf32>) {"
    )
    text = text.replace("return %y : tensor<4x5xf32>", "return %y, %t : tensor<4x5xf32>, tensor<6x5xf32>")
    assert peak(text) == 6 * 5 * 4
    assert "indexing_maps" not in output(text)


def test_a_copy_to_another_memory_space_stays():
    text = transposed_product(4, 6, 5, "right")
    text = text.replace("tensor.empty()", "bufferization.alloc_tensor() {memory_space = 3 : i64}")
    assert "memref<6x5xf32, 3>" in output(text)


def test_a_reader_sees_the_source_as_it_was_at_the_move():
    text = """
    func.func @f(%v: tensor<4xf32> {bufferization.writable = true},
        %x: tensor<3x4xf32> {bufferization.writable = true}, %s: f32) -> (tensor<3x4xf32>, tensor<4xf32>) {
      %c1 = arith.constant 1 : index
      %e = tensor.empty() : tensor<3x4xf32>
      %b = linalg.broadcast ins(%v : tensor<4xf32>) outs(%e : tensor<3x4xf32>) dimensions = [0]
      %u = tensor.insert %s into %v[%c1] : tensor<4xf32>
      %y = linalg.mul ins(%x, %b : tensor<3x4xf32>, tensor<3x4xf32>) outs(%x : tensor<3x4xf32>)
          -> tensor<3x4xf32>
      return %y, %u : tensor<3x4xf32>, tensor<4xf32>
    }"""
    assert peak(text) <= 16


def test_repeated_heads_of_a_dynamic_length_are_indexed():
    text = """
    func.func @f(%q: tensor<6x2x4xf32>, %k: tensor<2x4x?xf32>,
        %c: tensor<6x2x?xf32> {bufferization.writable = true})
        -> tensor<6x2x?xf32> {
      %c2 = arith.constant 2 : index
      %n = tensor.dim %k, %c2 : tensor<2x4x?xf32>
      %e = tensor.empty(%n) : tensor<2x3x4x?xf32>
      %g = linalg.broadcast ins(%k : tensor<2x4x?xf32>) outs(%e : tensor<2x3x4x?xf32>) dimensions = [1]
      %h = tensor.collapse_shape %g [[0, 1], [2], [3]] : tensor<2x3x4x?xf32> into tensor<6x4x?xf32>
      %y = linalg.batch_matmul ins(%q, %h : tensor<6x2x4xf32>, tensor<6x4x?xf32>)
          outs(%c : tensor<6x2x?xf32>) -> tensor<6x2x?xf32>
      return %y : tensor<6x2x?xf32>
    }"""
    random = np.random.default_rng(0)
    assert peak(text, *[random.random(shape, np.float32) for shape in ((6, 2, 4), (2, 4, 5), (6, 2, 5))]) == 0


SPLAT = "tensor<512x512xf32>"


@pytest.mark.parametrize(
    ("reader", "allocated"),
    [
        (f"%y = linalg.max ins(%x, %z : {SPLAT}, {SPLAT}) outs(%x : {SPLAT}) -> {SPLAT}", 0),
        (f"%s = tensor.extract %z[%i, %i] : {SPLAT}\n%y = tensor.insert %s into %x[%i, %i] : {SPLAT}", 0),
        (f"%y = linalg.matmul ins(%w, %z : {SPLAT}, {SPLAT}) outs(%x : {SPLAT}) -> {SPLAT}", 2**20),
    ],
    ids=["elementwise", "extract", "matmul"],
)
def test_a_large_splat_is_no_global(reader, allocated):
    text = f"""
    func.func @f(%x: {SPLAT} {{bufferization.writable = true}}, %w: {SPLAT}) -> {SPLAT} {{
      %i = arith.constant 3 : index
      %z = arith.constant dense<0.5> : {SPLAT}
      {reader}
      return %y : {SPLAT}
    }}"""
    assert not re.search(r"memref.global.*512", output(text))
    assert peak(text) == allocated


def elementwise(result, op, *inputs, flags=""):
    names = [f"%in{n}" for n in range(len(inputs))]
    return f"""
      {result} = linalg.generic {{indexing_maps = [{", ".join([ID] * (len(inputs) + 1))}], {PARALLEL}}}
          ins({", ".join(inputs)} : {", ".join(["tensor<4x8xf32>"] * len(inputs))})
              outs(%e : tensor<4x8xf32>) {{
      ^bb0({", ".join(f"{name}: f32" for name in [*names, "%out"])}):
        %r = {op} {", ".join(names)} {flags} : f32
        linalg.yield %r : f32
      }} -> tensor<4x8xf32>"""


def on_a_donated_tensor(*ops):
    return f"""
    func.func @f(%x: tensor<4x8xf32> {{bufferization.writable = true}}) -> tensor<4x8xf32> {{
      %e = tensor.empty() : tensor<4x8xf32>
      {"".join(ops)}
      return %y : tensor<4x8xf32>
    }}"""


def fork(flags=""):
    return on_a_donated_tensor(
        elementwise("%a", "arith.negf", "%x"),
        elementwise("%b", "math.absf", "%x"),
        elementwise("%c", "arith.mulf", "%b", "%b", flags=flags),
        elementwise("%y", "arith.addf", "%a", "%c", flags=flags),
    )


def test_branches_that_join_are_fused_with_no_more_arithmetic():
    assert peak(fork()) == 0
    assert re.findall(r"= (?:arith|math)\.(\w+f) ", output(fork())) == ["negf", "absf", "mulf", "addf"]


def test_ops_that_may_be_contracted_are_not_fused():
    assert output(fork("fastmath<contract>")).count("linalg.generic") == 4


def test_a_chain_that_runs_in_one_buffer_is_not_fused():
    text = on_a_donated_tensor(elementwise("%a", "arith.negf", "%x"), elementwise("%y", "math.absf", "%a"))
    assert (peak(text), output(text).count("linalg.generic")) == (0, 2)


def windows_in_zeros(*windows):
    lines = []
    for n, (offsets, sizes) in enumerate(windows):
        part = f"tensor<{'x'.join(str(size).replace('%n', '?') for size in sizes.split(', '))}xf32>"
        lines += [
            f"%p{n} = tensor.extract_slice %x[0, 0] [{sizes}] [1, 1] : tensor<8x8xf32> to {part}",
            f"%z{n + 1} = tensor.insert_slice %p{n} into %z{n}[{offsets}] [{sizes}] [1, 1] "
            f": {part} into tensor<8x8xf32>",
        ]
    return f"""
    func.func @f(%x: tensor<8x8xf32>, %at: index, %n: index) -> tensor<8x8xf32> {{
      %seven = arith.constant 7.0 : f32
      %e = tensor.empty() : tensor<8x8xf32>
      %z0 = linalg.fill ins(%seven : f32) outs(%e : tensor<8x8xf32>) -> tensor<8x8xf32>
      {chr(10).join(lines)}
      return %z{len(windows)} : tensor<8x8xf32>
    }}"""


X = np.arange(64, dtype=np.float32).reshape(8, 8)


@pytest.mark.parametrize(
    ("windows", "filled"),
    [
        ([("1, 1", "6, 6")], 28),
        ([("0, 0", "4, 8"), ("4, 0", "4, 8")], 0),
        ([("0, 0", "5, 5"), ("3, 3", "5, 5")], 18),
        ([("2, 2", "2, 2")], 64),
    ],
)
def test_only_what_no_insert_overwrites_is_filled(windows, filled):
    text = windows_in_zeros(*windows)
    assert peak(text, X, 0, 0) == 256
    shapes = re.findall(r"linalg.fill .* outs\(\S+ : memref<(\d+)x(\d+)x", output(text))
    assert sum(int(rows) * int(columns) for rows, columns in shapes) == filled


@pytest.mark.parametrize(("at", "n"), [(0, 8), (2, 3), (0, 0), (7, 1), (8, 0)])
def test_the_rest_of_a_dynamic_window_is_filled(at, n):
    text = windows_in_zeros(("%at, 0", "%n, 8"))
    assert peak(text, X, at, n) == 256
    assert re.findall(r"linalg.fill .* outs\(\S+ : memref<(.)", output(text)) == ["?", "?"]


def test_a_generic_that_yields_a_scalar_is_trimmed_like_a_fill():
    generic = f"""linalg.generic {{indexing_maps = [{ID}], {PARALLEL}}} outs(%e : tensor<8x8xf32>) {{
      ^bb0(%out: f32):
        linalg.yield %seven : f32
      }}"""
    text = windows_in_zeros(("0, 0", "6, 8"))
    text = text.replace("linalg.fill ins(%seven : f32) outs(%e : tensor<8x8xf32>)", generic)
    assert peak(text, X, 0, 0) == 256
    assert re.findall(r"linalg.\w+ .*outs\(\S+ : memref<(\d+x\d+)", output(text)) == ["2x8"]


def test_a_conversion_is_in_place_through_a_dynamic_reshape():
    text = """
    func.func @f(%x: tensor<?x8xf32>) -> tensor<?xi32> {
      %p = arith.mulf %x, %x : tensor<?x8xf32>
      %flat = tensor.collapse_shape %p [[0, 1]] : tensor<?x8xf32> into tensor<?xf32>
      %q = arith.fptosi %flat : tensor<?xf32> to tensor<?xi32>
      return %q : tensor<?xi32>
    }"""
    assert peak(text, X) == 256


def conversion(shape="4x8", to="i32", read=ID, tail=""):
    f32, other = f"tensor<{shape}xf32>", f"tensor<{shape}x{to}>"
    sizes = "%n" if "?" in shape else ""
    return f"""
    func.func @f(%x: {f32}) -> ({other}, f32) {{
      %c0 = arith.constant 0 : index
      %n = tensor.dim %x, %c0 : {f32}
      %e = tensor.empty({sizes}) : {f32}
      %p = linalg.square ins(%x : {f32}) outs(%e : {f32}) -> {f32}
      %f = tensor.empty({sizes}) : {other}
      %q = linalg.generic {{indexing_maps = [{read}, {ID}], {PARALLEL}}} ins(%p : {f32}) outs(%f : {other}) {{
      ^bb0(%in: f32, %out: {to}):
        %r = arith.fptosi %in : f32 to {to}
        linalg.yield %r : {to}
      }} -> {other}
      %s = tensor.extract {tail or "%x"}[%c0, %c0] : {f32}
      return %q, %s : {other}, f32
    }}"""


@pytest.mark.parametrize(
    ("text", "buffers"),
    [
        (conversion("8x8"), 1),
        (conversion("?x8"), 1),
        (conversion("8x8", read="affine_map<(i, j) -> (j, i)>"), 2),
        (conversion("8x8", to="i64"), 3),
    ],
    ids=["static", "dynamic", "transposed", "wider"],
)
def test_a_conversion_is_in_place_only_if_each_element_keeps_its_bytes(text, buffers):
    assert peak(text, X) == 256 * buffers


def test_a_conversion_spares_an_input_that_is_read_later():
    check_in_interpreter(conversion("8x8", tail="%p"), X + 2)


class Turn(DestinationStyleOp):
    """A third party's transpose."""

    name = "toy.turn"

    def rearranges(self, op):
        return op.operands[0], AffineMap.of_dims(2, [1, 0])


class Toy:
    @hookimpl
    def tenbuf_ops(self):
        return [Turn]


def test_a_third_partys_transpose_is_folded():
    text = transposed_product(4, 6, 5, "right")
    toy = text.replace("linalg.transpose", "toy.turn").replace("permutation = [1, 0]", "-> tensor<6x5xf32>")
    assert str(tenbuf.bufferize(tenbuf.parse(toy, context=tenbuf.Context([Toy()])))) == output(text)
