"""The complex dialect's meanings, against NumPy and against MLIR's native code."""

import numpy as np
import pytest
from support.checking import check_in_interpreter, parse
from support.llvm import LLVM_BIN, call
from support.mlir import mlir_opt, needs_mlir

import tenbuf

X = np.array([1 + 2j, -0.5 + 0.25j, 3 - 1j, -2 - 4j], np.complex64)
Y = np.array([0.5 - 1j, -0.5 + 0.25j, 1 + 1j, 2 + 0j], np.complex64)
UNARY = {
    **{
        name: getattr(np, name)
        for name in ("conj", "cos", "exp", "expm1", "log", "log1p", "sign", "sin", "sqrt", "tan", "tanh")
    },
    "neg": np.negative,
    "rsqrt": lambda x: x**-0.5,
}
BINARY = {"add": np.add, "sub": np.subtract, "mul": np.multiply, "div": np.divide, "pow": np.power}
C = "complex<f32>"
CASES = {
    **{name: (f"%r = complex.{name} %x : {C}", C, each(X)) for name, each in UNARY.items()},
    **{name: (f"%r = complex.{name} %x, %y : {C}", C, each(X, Y)) for name, each in BINARY.items()},
    "abs": (f"%r = complex.abs %x : {C}", "f32", abs(X)),
    "angle": (f"%r = complex.angle %x : {C}", "f32", np.angle(X)),
    "eq": (f"%r = complex.eq %x, %y : {C}", "i1", X == Y),
    "neq": (f"%r = complex.neq %x, %y : {C}", "i1", X != Y),
    "bitcast": (f"%r = complex.bitcast %x : {C} to i64", "i64", X.view(np.int64)),
    "powi": (f"%n = arith.constant 3 : i32  %r = complex.powi %x, %n : {C}, i32", C, X * X * X),
    "constant": (f"%r = complex.constant [1.0 : f32, -2.0 : f32] : {C}", C, np.full(4, 1 - 2j)),
    "parts": (
        f"%a = complex.re %x : {C}  %b = complex.im %y : {C}  %r = complex.create %b, %a : {C}",
        C,
        Y.imag + 1j * X.real,
    ),
}


@pytest.mark.parametrize(("body", "element", "expected"), CASES.values(), ids=CASES)
def test_an_op_in_a_linalg_body(body, element, expected):
    text = f"""#id = affine_map<(i) -> (i)>
    func.func @f(%xs: tensor<4x{C}>, %ys: tensor<4x{C}>) -> tensor<4x{element}> {{
      %empty = tensor.empty() : tensor<4x{element}>
      %rs = linalg.generic {{indexing_maps = [#id, #id, #id], iterator_types = ["parallel"]}}
          ins(%xs, %ys : tensor<4x{C}>, tensor<4x{C}>) outs(%empty : tensor<4x{element}>) {{
      ^bb0(%x: {C}, %y: {C}, %old: {element}):
        {body}
        linalg.yield %r : {element}
      }} -> tensor<4x{element}>
      return %rs : tensor<4x{element}>
    }}"""
    (result,) = check_in_interpreter(text, X, Y).after.results
    np.testing.assert_allclose(result, expected, rtol=1e-5)


def test_named_ops_and_constants():
    type_ = "tensor<2x2xcomplex<f64>>"
    text = f"""func.func @f(%a: {type_}) -> {type_} {{
      %b = arith.constant dense<[[(1.0, 0.0), (0.0, 1.0)], [(2.0, -1.0), (0.5, 0.5)]]> : {type_}
      %zero = complex.constant [0.0, 0.0] : complex<f64>
      %zeros = tensor.splat %zero : {type_}
      %product = linalg.matmul ins(%a, %b : {type_}, {type_}) outs(%zeros : {type_}) -> {type_}
      %sum = linalg.add ins(%product, %a : {type_}, {type_}) outs(%zeros : {type_}) -> {type_}
      return %sum : {type_}
    }}"""
    a = X.reshape(2, 2)
    (result,) = check_in_interpreter(text, a).after.results
    np.testing.assert_allclose(result, a @ np.array([[1, 1j], [2 - 1j, 0.5 + 0.5j]]) + a)


@needs_mlir
@pytest.mark.parametrize("op", ["atan2 %x, %y", "pow %x, %y", "sign %x", "rsqrt %x"])
def test_native_code_agrees(op):
    text = f"""func.func @main() -> f32 {{
      %x = complex.constant [-1.5 : f32, 2.0 : f32] : {C}
      %y = complex.constant [0.5 : f32, -1.0 : f32] : {C}
      %r = complex.{op} : {C}
      %re = complex.re %r : {C}
      %im = complex.im %r : {C}
      %mixed = math.fma %re, %im, %re : f32
      return %mixed : f32
    }}"""
    lowered = mlir_opt(
        text,
        "--convert-complex-to-standard",
        "--convert-math-to-llvm",
        "--convert-math-to-libm",
        "--convert-to-llvm",
    )
    native = float(call(LLVM_BIN / "mlir-runner", text=lowered))
    assert tenbuf.run(parse(text))[0] == pytest.approx(native, rel=1e-4)


@pytest.mark.parametrize(
    "op",
    [
        "complex.add %x, %x : f32",
        "complex.re %x : f32",
        "complex.create %x, %x : complex<f64>",
        "complex.constant [1.0] : complex<f64>",
        f"complex.bitcast %x : f32 to {C}",
    ],
)
def test_an_invalid_op_is_refused(op):
    with pytest.raises(tenbuf.TenbufError) as error:
        parse(f"func.func @f(%x: f32) {{\n%r = {op}\nreturn }}")
    assert error.value.location.line == 2
