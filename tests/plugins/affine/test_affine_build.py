import numpy as np
import pytest
from support.mlir import mlir_opt, needs_mlir

import tenbuf
from tenbuf.api import Builder
from tenbuf_affine import build

CONTEXT = tenbuf.Context()
LOOP = """
func.func @f(%n: index) -> index {
  %0 = affine.for %i = -5 to -4 iter_args(%last = %n) -> index {
    affine.yield %i : index
  }
  return %0 : index
}"""


def formula(i, n, seven):
    return (i * n + seven) % 3 + i // n * 10 - (-i // seven)


def built(inside_loop):
    """@f gives the least of `formula(-5, n, 7)`, n and 100."""
    module = tenbuf.parse(LOOP, context=CONTEXT)
    body = module.functions()[0].body
    end, n = (body.first.body if inside_loop else body).terminator, body.args[0]
    builder = Builder(CONTEXT).before(end)
    value = build.apply(builder, formula, end.operands[0], n, builder.index(7))
    end.set_operand(0, build.minimum(builder, value, n, 100, n))
    return module


@pytest.mark.parametrize("inside_loop", [False, True])
@pytest.mark.parametrize("n", [2, 9])
def test_values(inside_loop, n):
    assert tenbuf.run(built(inside_loop), "f", np.int64(n)) == (min(formula(-5, n, 7), n),)


@needs_mlir
@pytest.mark.parametrize("inside_loop", [False, True])
def test_mlir_accepts_the_operands(inside_loop):
    assert ("affine.apply" in mlir_opt(str(built(inside_loop)))) != inside_loop


def test_numbers_and_identities_make_no_op():
    body = tenbuf.parse(LOOP, context=CONTEXT).functions()[0].body
    builder, n = Builder(CONTEXT).before(body.terminator), body.args[0]
    builder.created = []
    assert build.apply(builder, lambda a, b: a.ceildiv(b), 7, 2) == 4
    assert build.apply(builder, lambda a, b, c: a * b + c, n, 1, 0) is n
    assert build.minimum(builder, 4, 3) == 3
    assert build.minimum(builder, n, n) is n
    assert builder.created == []
