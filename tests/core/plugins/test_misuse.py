"""A misused builder names the argument at fault."""

import re

import pytest
from support.plugins import NEGATE, Negate, context_with, variant

import tenbuf
from tenbuf.api import F32, INDEX, Block, Builder, IntegerAttr, Phase, Step

MISUSES = [
    (lambda b, v: b.create(3), "`name` must be a str"),
    (lambda b, v: b.value("arith.addi", v, 1, type=INDEX), "operand group 1 must be a Value, not 1"),
    (lambda b, v: b.value("arith.addi", v.op, v, type=INDEX), "use its `result`"),
    (lambda b, v: b.create("func.return", [v, "x"]), "item 1 of operand group 0"),
    (lambda b, v: b.value("arith.addi", v, v, type="index"), "`type` must be a Type"),
    (lambda b, v: b.create("arith.addi", v, v, types=INDEX), "`types` must be a list of Types"),
    (lambda b, v: b.value("arith.cmpi", v, v, type=INDEX, predicate=0), "the attribute `predicate` must be"),
    (lambda b, v: b.create("arith.addi", attrs=[1]), "`attrs` must be a dictionary"),
    (lambda b, v: b.value("func.call", type=F32, callee=IntegerAttr(1)), "as its attribute 'callee'"),
    (lambda b, v: b.create("scf.execute_region", regions=[Block()]), "item 0 of `regions`"),
    (lambda b, v: b.value("arith.addi", v, type=INDEX), "has 1 operands, but takes: lhs, rhs"),
    (lambda b, v: b.create("arith.addi", v, v), "has 0 results"),
    (lambda b, v: b.create("memref.dealloc", v), "operand 'memref' must be memref"),
    (lambda b, v: b.index(1.5), "`number` must be an integer"),
    (lambda b, v: b.constant(1), "`attribute` must be an Attribute"),
]
REWRITES = [
    (lambda op, r: r.replace(op, op.operands[1]), "`values` must be a list of Values"),
    (lambda op, r: r.drop_results(op, op.operands), "in `buffers`, 2 values are given for 1 results"),
    (lambda op, r: r.allocate(op.operands[0].block.add_argument(F32)), "`result` must be a tensor result"),
    (lambda op, r: r.allocate(op.result, [r.index(4)]), "`sizes` must be the 0 dynamic sizes"),
]


@pytest.mark.parametrize(("misuse", "message"), MISUSES)
def test_on_its_own(misuse, message):
    block = Block()
    builder = Builder(tenbuf.Context(), block)
    value = builder.index(0)
    with pytest.raises(tenbuf.TenbufError, match=re.escape(message)):
        misuse(builder, value)
    assert block.ops() == [value.op] and not value.users


@pytest.mark.parametrize(
    ("misuse", "message"),
    [*REWRITES, *[(lambda op, b, f=f: f(b, b.index(0)), message) for f, message in MISUSES]],
)
def test_in_a_hook(misuse, message):
    context = context_with(ops=[variant(Negate, bufferize=lambda self, op, rewriter: misuse(op, rewriter))])
    with pytest.raises(tenbuf.PluginError, match=f"plugin 'demo' failed in .*{re.escape(message)}") as caught:
        tenbuf.bufferize(NEGATE, context=context)
    assert caught.value.location.line == 2


def test_in_a_step():
    step = Step(
        "build", Phase.FINISH, lambda run: run.builder().at_end(run.module.body).create("func.return", 1)
    )
    with pytest.raises(tenbuf.PluginError, match=r"its step 'build'.*operand group 0"):
        tenbuf.bufferize("", context=context_with(steps=[step]))
