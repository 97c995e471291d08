"""Sums and products of vectors, bit for bit as MLIR's own lowering gives them."""

import numpy as np
import pytest
from support.mlir import mlir_opt, needs_mlir
from support.native import run_native

import tenbuf

SIZES = {"b": 2, "i": 3, "j": 4, "k": 8, "l": 5}


def vector(axes, element):
    return f"vector<{''.join(f'{SIZES[axis]}x' for axis in axes)}{element}>"


def contraction(dims, *operands, element="f32"):
    maps = ", ".join(f"affine_map<({', '.join(dims)}) -> ({', '.join(axes)})>" for axes in operands)
    iterators = ", ".join('"parallel"' if dim in operands[2] else '"reduction"' for dim in dims)
    lhs, rhs, acc = (vector(axes, element) if axes else element for axes in operands)
    traits = f"{{indexing_maps = [{maps}], iterator_types = [{iterators}]}}"
    return operands, f"vector.contract {traits} %0, %1, %2 : {lhs}, {rhs} into {acc}"


def masked(case, axes):
    operands, op = case
    result = vector(operands[-1], "f32") if operands[-1] else "f32"
    return operands, f"vector.mask %on {{ {op} }} : {vector(axes, 'i1')} -> {result}"


SUM = (("k", ""), "vector.reduction <add>, %0, %1 : vector<8xf32> into f32")
CASES = [
    contraction("ijk", "ik", "kj", "ij"),
    contraction("ijk", "ki", "jk", "ji"),
    contraction("kij", "ik", "kj", "ij"),
    contraction("ik", "ik", "k", "i"),
    contraction("k", "k", "k", ""),
    contraction("bijk", "bik", "bkj", "bij"),
    contraction("ik", "ik", "ik", "i"),
    contraction("ilk", "ilk", "lk", "i"),
    masked(contraction("k", "k", "k", ""), "k"),
    SUM,
    masked(SUM, "k"),
    (("k", ""), "vector.reduction <mul>, %0 : vector<8xf32> into f32"),
    (("k", ""), "vector.reduction <maximumf>, %0 : vector<8xf32> into f32"),
    (("lik", "i"), "vector.multi_reduction <add>, %0, %1 [0, 2] : vector<5x3x8xf32> to vector<3xf32>"),
    (("i", "j", "ij"), "vector.outerproduct %0, %1, %2 : vector<3xf32>, vector<4xf32>"),
    (("k", "k", "k"), "vector.fma %0, %1, %2 : vector<8xf32>"),
]


def program(cases):
    """One function that runs each op on its own buffers, and stores the result in its last operand's."""
    arguments, lines = [], []
    for number, (operands, op) in enumerate(cases):
        for at, axes in enumerate(operands):
            type_ = vector(axes, "f32")
            buffer, origin = type_.replace("vector", "memref"), ", ".join(["%c0"] * len(axes))
            place = f"%m{number}_{at}[{origin}]"
            arguments.append(f"%m{number}_{at}: {buffer}")
            read = f"vector.transfer_read {place}, %pad : {buffer}, {type_}"
            lines.append(f"%v{number}_{at} = {read if axes else f'memref.load {place} : {buffer}'}")
            op = op.replace(f"%{at}", f"%v{number}_{at}")
        write = f"vector.transfer_write %r{number}, {place} : {type_}, {buffer}"
        lines += f"%r{number} = {op}", write if axes else f"memref.store %r{number}, {place} : {buffer}"
    body = "\n".join(lines)
    return f"""func.func @entry({", ".join(arguments)}) {{
      %c0 = arith.constant 0 : index
      %pad = arith.constant 0.0 : f32
      %on = arith.constant dense<[true, false, true, true, false, true, true, false]> : vector<8xi1>
      {body}
      return
    }}"""


@needs_mlir
def test_floats_round_as_in_native_code():
    text, rng = program(CASES), np.random.default_rng(0)
    owners = [op for operands, op in CASES for _ in operands]
    inputs = [rng.normal(size=[SIZES[a] for a in axes]).astype("f4") for case in CASES for axes in case[0]]
    native = run_native(
        mlir_opt(text, "--pass-pipeline=builtin.module(func.func(lower-vector-multi-reduction))"),
        "entry",
        *inputs,
    )
    ours = tenbuf.execute(text, "entry", *inputs)
    pairs = zip(owners, ours.arguments, native.arguments_after, strict=True)
    assert [op for op, first, second in pairs if first.tobytes() != second.tobytes()] == []


@pytest.mark.parametrize(("inclusive", "expected"), [("true", [1, 3, 6]), ("false", [10, 11, 13])])
def test_scan(inclusive, expected):
    text = f"""func.func @entry() -> (vector<3xi32>, vector<i32>) {{
      %v = arith.constant dense<[1, 2, 3]> : vector<3xi32>
      %start = arith.constant dense<10> : vector<i32>
      %r:2 = vector.scan <add>, %v, %start {{inclusive = {inclusive}, reduction_dim = 0}}
          : vector<3xi32>, vector<i32>
      return %r#0, %r#1 : vector<3xi32>, vector<i32>
    }}"""
    totals, last = tenbuf.run(text)
    assert (totals.tolist(), last) == (expected, expected[-1])


def test_a_contraction_widens_its_factors_first():
    _, op = contraction("k", "k", "k", "", element="i8")
    text = f"""func.func @entry() -> i32 {{
      %0 = arith.constant dense<100> : vector<8xi8>
      %1 = arith.constant dense<-100> : vector<8xi8>
      %2 = arith.constant 1 : i32
      %r = {op.replace("into i8", "into i32")}
      return %r : i32
    }}"""
    assert tenbuf.run(text) == (-79999,)


def test_print(capsys):
    tenbuf.run("""func.func @entry() {
      %v = arith.constant dense<[[1.5], [2.0]]> : vector<2x1xf32>
      vector.print str "v = "
      vector.print %v : vector<2x1xf32>
      return
    }""")
    assert capsys.readouterr().out == "v = ( ( 1.5 ), ( 2 ) )\n"


@pytest.mark.parametrize(("rows", "columns"), [(1, 1), (2, 1), (1, 2), (4, 8)])
def test_a_long_contraction_adds_its_terms_in_order(rows, columns):
    """NumPy's own sums are pairwise along some axes, and round differently."""
    a, b, c = (f"vector<{m}x{n}xf32>" for m, n in ((rows, 300), (300, columns), (rows, columns)))
    maps = ", ".join(f"affine_map<(i, j, k) -> ({axes})>" for axes in ("i, k", "k, j", "i, j"))
    text = f"""func.func @f(%a: {a}, %b: {b}, %c: {c}) -> {c} {{
      %r = vector.contract {{indexing_maps = [{maps}],
        iterator_types = ["parallel", "parallel", "reduction"]}}
        %a, %b, %c : {a}, {b} into {c}
      return %r : {c}
    }}"""
    lhs, rhs, acc = tenbuf.random_inputs(text)
    total = sum(lhs[:, k, None] * rhs[k] for k in range(300))
    np.testing.assert_array_equal(tenbuf.run(text, "f", lhs, rhs, acc)[0], total + acc)
