"""The NumPy meanings against LLVM's code, on the values where they are most likely to differ."""

import math
from itertools import product

import numpy as np
import pytest
from support.mlir import needs_mlir
from support.native import reference_native
from support.signature import DTYPES

import tenbuf
from tenbuf.passes.simplify import simplify

CONTEXT = tenbuf.Context()
TOTAL = "addi subi muli andi ori xori maxsi maxui minsi minui"
DIVISIONS = "divsi divui remsi remui ceildivsi ceildivui floordivsi"
INTEGER_TESTS = "eq ne slt sle sgt sge ult ule ugt uge"
FLOAT_TESTS = "false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno true"
FLOATS = [0.0, -0.0, 1.0, -1.5, 2.5, 0.1, 0.49999997, 1 + 2**-8 + 2**-30, 3e-8, 1e-40, 65520.0, -7e30]
FLOATS += [math.inf, -math.inf, math.nan]


class Kernel:
    """Scalar ops on %a and %b, each of whose results is kept."""

    def __init__(self, type_):
        self.type, self.lines, self.kept = type_, [], []

    def let(self, text):
        self.lines.append(f"%v{len(self.lines)} = {text}")
        return f"%v{len(self.lines) - 1}"

    def keep(self, text, type_):
        self.kept.append((self.let(text), type_))

    def text(self):
        """@entry maps the ops over two tensors; @scalar does them once."""
        names, types = (", ".join(column) for column in zip(*self.kept, strict=True))
        body, source = "\n".join(self.lines), f"tensor<?x{self.type}>"
        tensors = [f"tensor<?x{type_}>" for _, type_ in self.kept]
        count, results = len(tensors), ", ".join(tensors)
        empties = "\n".join(f"%e{at} = tensor.empty(%n) : {type_}" for at, type_ in enumerate(tensors))
        outs = ", ".join(f"%o{at}: {type_}" for at, (_, type_) in enumerate(self.kept))
        return f"""
        func.func @entry(%x: {source}, %y: {source}) -> ({results}) {{
          %c0 = arith.constant 0 : index
          %n = tensor.dim %x, %c0 : {source}
          {empties}
          %r:{count} = linalg.generic {{iterator_types = ["parallel"],
              indexing_maps = [{", ".join(["affine_map<(i) -> (i)>"] * (count + 2))}]}}
              ins(%x, %y : {source}, {source})
              outs({", ".join(f"%e{at}" for at in range(count))} : {results}) {{
          ^bb0(%a: {self.type}, %b: {self.type}, {outs}):
            {body}
            linalg.yield {names} : {types}
          }} -> ({results})
          return {", ".join(f"%r#{at}" for at in range(count))} : {results}
        }}
        func.func @scalar(%a: {self.type}, %b: {self.type}) -> ({types}) {{
          {body}
          return {names} : {types}
        }}"""

    def check(self, values, tolerance=0.0):
        lhs, rhs = (
            np.array(side).astype(DTYPES[self.type]) for side in zip(*product(values, values), strict=True)
        )
        module = tenbuf.parse(self.text(), context=CONTEXT)
        ours, native = tenbuf.run(module, "entry", lhs, rhs), reference_native(self.text(), "entry", lhs, rhs)
        for (name, _), got, wanted in zip(self.kept, ours, native.results, strict=True):
            what = self.lines[int(name[2:])]
            if tolerance:
                np.testing.assert_allclose(got, wanted, tolerance, err_msg=what)
            else:
                assert spelled(got) == spelled(wanted), what
        for at in range(0, len(lhs), 7):
            alone = tenbuf.run(module, "scalar", lhs[at], rhs[at])
            assert [spelled(each) for each in alone] == [spelled(each[at]) for each in ours]


def spelled(array):
    """Tells -0.0 from 0.0, but not one NaN from another."""
    return [repr(each) for each in np.asarray(array).reshape(-1).tolist()]


def edge_integers(width):
    half = 2 ** (width - 1)
    return [0, 1, 2, 3, -1, -2, -7, half - 1, -half, 1 - half, 0x5DEECE66D1234567 % half, -(half // 3)]


@needs_mlir
@pytest.mark.parametrize("width", [1, 7, 8, 32, 37, 64])
def test_integer_ops(width):
    kernel, t = Kernel("i64"), f"i{width}"

    def resized(value, cast, old, new):
        return (
            f"arith.{cast} {value} : {old} to {new}" if old != new else f"arith.ori {value}, {value} : {new}"
        )

    def keep(text):
        kernel.keep(resized(kernel.let(text), "extsi", t, "i64"), "i64")

    a, b = (kernel.let(resized(side, "trunci", "i64", t)) for side in ("%a", "%b"))
    for name in TOTAL.split():
        keep(f"arith.{name} {a}, {b} : {t}")
    for name in ("absi", "ctlz", "cttz", "ctpop"):
        keep(f"math.{name} {a} : {t}")
    for test in INTEGER_TESTS.split():
        kernel.keep(f"arith.cmpi {test}, {a}, {b} : {t}", "i1")
    for name in ("mulsi", "mului"):
        kernel.lines.append(f"%{name}:2 = arith.{name}_extended {a}, {b} : {t}")
        keep(f"arith.xori %{name}#0, %{name}#1 : {t}")
    kernel.lines.append(f"%sum:2 = arith.addui_extended {a}, {b} : {t}, i1")
    keep(f"arith.select %sum#1, %sum#0, {a} : {t}")
    kernel.keep(resized(a, "extui", t, "i64"), "i64")
    for name, target in product(("sitofp", "uitofp"), ("f16", "f32", "f64")):
        kernel.keep(f"arith.{name} {a} : {t} to {target}", target)
    for name in ("index_cast", "index_castui"):
        kernel.keep(f"arith.{name} {a} : {t} to index", "index")
    if width > 1:
        one, two, bits = (kernel.let(f"arith.constant {number} : {t}") for number in (1, 2, width))
        amount = kernel.let(f"arith.remui {b}, {bits} : {t}")
        for name in ("shli", "shrsi", "shrui"):
            keep(f"arith.{name} {a}, {amount} : {t}")
        successor = kernel.let(f"arith.addi {b}, {one} : {t}")
        traps = kernel.let(f"arith.cmpi ult, {successor}, {two} : {t}")  # b is 0 or -1
        divisor = kernel.let(f"arith.select {traps}, {one}, {b} : {t}")
        for name in DIVISIONS.split():
            keep(f"arith.{name} {a}, {divisor} : {t}")
    kernel.check(edge_integers(width))


@needs_mlir
@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize("t", ["f16", "bf16", "f32", "f64"])
def test_exact_float_ops(t):
    kernel, width = Kernel(t), int(t[-2:])
    for name in ("arith.addf", "arith.subf", "arith.mulf", "arith.divf", "arith.remf", "math.copysign"):
        kernel.keep(f"{name} %a, %b : {t}", t)
    kernel.keep(f"arith.negf %a : {t}", t)
    for name in ("absf", "ceil", "floor", "round", "roundeven", "trunc", "sqrt", "rsqrt"):
        kernel.keep(f"math.{name} %a : {t}", t)
    for test in FLOAT_TESTS.split():
        kernel.keep(f"arith.cmpf {test}, %a, %b : {t}", "i1")
    for name in ("isnan", "isfinite"):
        kernel.keep(f"math.{name} %a : {t}", "i1")
    for other in ("f16", "bf16", "f32", "f64"):
        if int(other[-2:]) != width and (t, other) != ("f64", "bf16"):  # MLIR's library rounds that twice.
            kernel.keep(f"arith.{'extf' if int(other[-2:]) > width else 'truncf'} %a : {t} to {other}", other)
    limit, size = kernel.let(f"arith.constant 100.0 : {t}"), kernel.let(f"math.absf %a : {t}")
    fits = kernel.let(f"arith.cmpf olt, {size}, {limit} : {t}")
    kernel.keep(f"arith.fptosi {kernel.let(f'arith.select {fits}, %a, {limit} : {t}')} : {t} to i8", "i8")
    kernel.keep(
        f"arith.fptoui {kernel.let(f'arith.select {fits}, {size}, {limit} : {t}')} : {t} to i32", "i32"
    )
    if width > 16:
        negated = kernel.let(f"arith.negf {kernel.let(f'arith.mulf %a, %b : {t}')} : {t}")
        kernel.keep(f"math.fma %a, %b, {negated} : {t}", t)
        kernel.keep(f"math.fpowi %a, {kernel.let('arith.constant -5 : i32')} : {t}, i32", t)
    kernel.check(FLOATS)


@needs_mlir
@pytest.mark.parametrize(("t", "tolerance"), [("f32", 1e-6), ("f64", 1e-15)])
def test_transcendental_ops(t, tolerance):
    kernel = Kernel(t)
    names = "acos acosh asin asinh atan atanh cbrt cos cosh erf erfc exp exp2 expm1 log log10 log1p log2"
    for name in f"{names} sin sinh tan tanh".split():
        kernel.keep(f"math.{name} %a : {t}", t)
    for name in ("atan2", "powf"):
        kernel.keep(f"math.{name} %a, %b : {t}", t)
    kernel.check([0.0, 0.3, -0.8, 1.0, 2.5, -4.0, math.inf, math.nan], tolerance)


def evaluated(op, operands, result, *arrays):
    parameters = ", ".join(f"%{name}: {type_}" for name, type_ in zip("ab", operands, strict=False))
    text = f"func.func @f({parameters}) -> {result} {{ %r = {op}\n return %r : {result} }}"
    return tenbuf.run(text, "f", *arrays, context=CONTEXT)[0]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("maximumf", [0.0, 0.0, math.nan, math.nan, 2.0]),
        ("minimumf", [-0.0, -0.0, math.nan, math.nan, 1.0]),
        ("maxnumf", [0.0, 0.0, 1.0, 1.0, 2.0]),
        ("minnumf", [-0.0, -0.0, 1.0, 1.0, 1.0]),
    ],
)
def test_extrema_of_zeros_and_nans(name, expected):
    t = "tensor<5xf32>"
    sides = np.float32([[0.0, -0.0, math.nan, 1, 1], [-0.0, 0.0, 1, math.nan, 2]])
    assert spelled(evaluated(f"arith.{name} %a, %b : {t}", [t, t], t, *sides)) == spelled(expected)


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("to_nearest_even", [2048, -2048, 2050, 3, math.inf]),
        ("downward", [2048, -2050, 2050, 3, 65504]),
        ("upward", [2050, -2048, 2052, 3, math.inf]),
        ("toward_zero", [2048, -2048, 2050, 3, 65504]),
        ("to_nearest_away", [2050, -2050, 2050, 3, math.inf]),
    ],
)
def test_rounding_modes(mode, expected):
    old, new = "tensor<5xf32>", "tensor<5xf16>"
    values = np.float32([2049, -2049, 2050.5, 3, 1e6])
    assert evaluated(f"arith.truncf %a {mode} : {old} to {new}", [old], new, values).tolist() == expected


@pytest.mark.parametrize(("name", "expected"), [("isinf", [0, 0, 0, 1, 0]), ("isnormal", [0, 0, 1, 0, 0])])
def test_classes_that_mlir_cannot_lower(name, expected):
    t, values = "tensor<5xf16>", np.float16([0, 1e-6, -1, -math.inf, math.nan])
    assert evaluated(f"math.{name} %a : {t}", [t], "tensor<5xi1>", values).tolist() == expected


def test_narrowing_rounds_once():
    just_past_a_tie = np.float64(1 + 2**-8 + 2**-30)
    assert evaluated("arith.truncf %a : f64 to bf16", ["f64"], "bf16", just_past_a_tie) == 1 + 2**-7


def test_scaling_casts():
    down = "arith.scaling_truncf %a, %b : f32, f32 to f8E4M3FN"
    up = "arith.scaling_extf %a, %b : f16, f32 to f32"
    assert evaluated(down, ["f32", "f32"], "f8E4M3FN", np.float32(100), np.float32(8)) == 12
    assert evaluated(up, ["f16", "f32"], "f32", np.float16(1.5), np.float32(0.25)) == 0.375


def test_integer_powers():
    t = "tensor<6xi8>"
    sides = np.int8([[3, 3, -1, -1, 2, 1], [5, 0, -3, -2, -1, -9]])
    assert evaluated(f"math.ipowi %a, %b : {t}", [t, t], t, *sides).tolist() == [243 - 256, 1, -1, 1, 0, 1]


@pytest.mark.parametrize("t", ["i1", "i7", "i64"])
def test_folding_keeps_values(t):
    numbers = [0, 1] if t == "i1" else [0, 1, -1, 5, -(2 ** (int(t[1:]) - 1))]
    kernel = Kernel("i1")
    constants = [kernel.let(f"arith.constant {number} : {t}") for number in numbers]
    unknown = "%a" if t == "i1" else kernel.let(f"arith.select %a, {constants[3]}, {constants[4]} : {t}")
    for lhs, rhs in product([*constants, unknown], repeat=2):
        for name in ("addi", "subi", "muli", "andi", "ori", "xori"):
            kernel.keep(f"arith.{name} {lhs}, {rhs} : {t}", t)
        for test in INTEGER_TESTS.split():
            kernel.keep(f"arith.cmpi {test}, {lhs}, {rhs} : {t}", "i1")
        kernel.keep(f"arith.select %b, {lhs}, {rhs} : {t}", t)
    for value, name in product(constants, ("index_cast", "index_castui")):
        kernel.keep(f"arith.{name} {value} : {t} to index", "index")
    original = tenbuf.parse(kernel.text(), context=CONTEXT)
    folded = original.clone()
    simplify(CONTEXT, folded.op)
    folded.verify()
    assert len(folded.functions()[1].walk()) < len(original.functions()[1].walk()) / 2
    for flags in product(np.array([False, True]), repeat=2):
        assert tenbuf.run(folded, "scalar", *flags) == tenbuf.run(original, "scalar", *flags)
