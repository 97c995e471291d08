import pytest

import tenbuf
from tenbuf.api import simplify

ARGUMENTS = "%d: tensor<?x4xf32>, %s: tensor<2x4xf32>, %x: f32, %y: f32, %n: index"
D, S = "tensor<?x4xf32>", "tensor<2x4xf32>"
ROWS = f"%rows = tensor.dim %d, %c0 : {D}"

# The ops, the type of %r, and what %r must become: an argument's position, or the op that gives it.
FOLDS = [
    (f"%r = tensor.dim %d, %c1 : {D}", "index", "arith.constant"),
    (f"%r = tensor.dim %d, %n : {D}", "index", "tensor.dim"),
    (f"%e = tensor.empty(%n) : {D} %f = tensor.insert %x into %e[%n, %n] : {D} %r = tensor.dim %f, %c0 : {D}",
     "index", 4),
    (f"%e = tensor.splat %y : {S} %r = tensor.extract %e[%n, %n] : {S}", "f32", 3),
    ("%e = tensor.from_elements %x, %x, %y, %x : tensor<2x2xf32> "
     "%r = tensor.extract %e[%c1, %c0] : tensor<2x2xf32>", "f32", 3),
    ("%e = tensor.from_elements %x : tensor<1xf32> %r = tensor.extract %e[%c1] : tensor<1xf32>",
     "f32", "tensor.extract"),
    (f"%e = tensor.cast %s : {S} to {D} %r = tensor.cast %e : {D} to {S}", S, 1),
    (f"{ROWS} %r = tensor.extract_slice %d[0, %c0] [%rows, 4] [1, 1] : {D} to {D}", D, 0),
    (f"%r = tensor.extract_slice %d[0, 0] [%n, 4] [1, 1] : {D} to {D}", D, "tensor.extract_slice"),
    (f"%r = tensor.insert_slice %s into %s[0, 0] [2, 4] [1, 1] : {S} into {S}", S, "tensor.insert_slice"),
    (f"%e = tensor.collapse_shape %s [[0, 1]] : {S} into tensor<8xf32> "
     f"%r = tensor.expand_shape %e [[0, 1]] output_shape [2, 4] : tensor<8xf32> into {S}", S, 1),
]  # fmt: skip


def simplified(text):
    module = tenbuf.parse(text)
    simplify(module.context, module.op)
    return module.op


@pytest.mark.parametrize(("ops", "type_", "expected"), FOLDS)
def test_fold(ops, type_, expected):
    root = simplified(f"""
        func.func @f({ARGUMENTS}) -> {type_} {{
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          {ops}
          return %r : {type_}
        }}""")
    (returned,) = root.walk()[-1].operands
    assert (returned.op.name if returned.op else returned.index) == expected


def test_a_parallel_insert_is_not_dead_code():
    root = simplified(f"""
        func.func @f(%s: {S}, %one: tensor<f32>) -> {S} {{
          %r = scf.forall (%i) in (2) shared_outs(%out = %s) -> {S} {{
            scf.forall.in_parallel {{
              tensor.parallel_insert_slice %one into %out[%i, 0] [1, 1] [1, 1] : tensor<f32> into {S}
            }}
          }}
          return %r : {S}
        }}""")
    assert "tensor.parallel_insert_slice" in [op.name for op in root.walk()]
