"""A plugin's types and attributes, and what it adds to ops that are not its own."""

import pickle

import numpy as np
import pytest
from support.plugins import NEGATE, Negate, context_with, plugin, variant

import tenbuf
from tenbuf.api import (
    F32,
    Alias,
    DialectAttr,
    DialectType,
    Effect,
    IntegerType,
    OpDef,
    Phase,
    Step,
    TensorType,
    Type,
    byte_size,
    memory,
)
from tenbuf.testing import assert_effects_hold, assert_keeps_values


class Fixed(DialectType):
    name = "demo.fixed"
    parameters = {"width": int, "rounding": str}

    @property
    def storage(self):
        return IntegerType(self.width)

    def verify(self):
        if self.width not in (8, 16):
            raise ValueError("needs a width of 8 or 16")


class Bank(DialectAttr):
    name = "demo.bank"
    parameters = {"number": int, "holds": Type}


LITERALS = context_with(types=[Fixed], attributes=[Bank])
MOVE = """!q = !demo.fixed<16, up>
func.func @f(%t: tensor<4x!q>, %x: !demo.fixed< 0x10 ,"up" >, %i: index) -> tensor<4x!q>
    attributes {demo.where = [#demo.bank<1, tensor<2x!q>>, #demo.bank<2, f32> : i32]} {
  %r = tensor.insert %x into %t[%i] : tensor<4x!q>
  return %r : tensor<4x!q>
}"""


def test_every_spelling_gives_the_one_instance():
    module = tenbuf.parse(MOVE, context=LITERALS)
    (function,) = module.functions()
    fixed = Fixed(16, "up")
    assert function.body.args[1].type is fixed is pickle.loads(pickle.dumps(fixed))
    assert function.attrs["demo.where"].items == (
        Bank(1, TensorType((2,), fixed)),
        Bank(2, F32, IntegerType(32)),
    )
    assert str(tenbuf.parse(str(module), context=LITERALS)) == str(module)
    with pytest.raises(tenbuf.ParseError, match="type mismatch"):
        tenbuf.parse(MOVE)  # As opaque text, the two spellings differ.


def test_a_type_with_storage_has_a_size_and_runs():
    assert byte_size(TensorType((4,), Fixed(16, "up"))) == 8
    (result,) = tenbuf.run(MOVE, "f", [1, 2, 3, 4], 9, 2, context=LITERALS)
    assert (result.tolist(), result.dtype) == ([1, 2, 9, 4], np.int16)
    assert_keeps_values(MOVE, copied=8, context=LITERALS)


def test_a_plugins_attribute_is_a_memory_space():
    module = tenbuf.bufferize(MOVE, context=LITERALS, memory_space="#demo.bank<3,f32>")
    (allocation,) = (op for op in module.op.walk() if op.name == "memref.alloc")
    assert allocation.result.type.space is Bank(3, F32)


@pytest.mark.parametrize(
    ("spelling", "complaint"),
    [
        ("!demo.fixed<7, up>", "1:22: error: '!demo.fixed' needs a width of 8 or 16"),
        ("!demo.fixed<8>", "1:35: error: expected ','"),
        ("!demo.fixed", "expected '<'"),
        ("tensor<f32, #demo.bank<1, 2>>", r"takes the parameters \(number: int, holds: Type\)"),
    ],
)
def test_bad_parameters(spelling, complaint):
    with pytest.raises(tenbuf.ParseError, match=complaint):
        tenbuf.parse(f"func.func private @f({spelling})", context=LITERALS)


@pytest.mark.parametrize("hook", ["parse", "print", "verify"])
def test_a_type_that_raises(hook):
    context = context_with(types=[variant(Fixed, **{hook: lambda *_: {}[0]})])
    with pytest.raises(tenbuf.PluginError, match="1:22: error: plugin 'demo' failed to read"):
        tenbuf.parse("func.func private @f(!demo.fixed<8, up>)", context=context)


class Double:
    """All that a plugin says about an op that it does not define."""

    def reads(self, op, index):
        return True

    def writes(self, op, index):
        return True

    def aliasing(self, op, index):
        return Alias(0)

    def bufferize(self, op, rewriter):
        rewriter.create(op.name, op.operands)
        rewriter.replace(op, op.operands.copy())

    def effect_of(self, op):
        return Effect.NONE if op.results else Effect.ANY

    def evaluate(self, op, args, machine):
        array = memory.updatable(args[0])
        array *= 2
        return [array] * len(op.results)


DOUBLE = """func.func @f(%t: tensor<4xf32>) -> tensor<4xf32> {
  %unused = "other.double"(%t) : (tensor<4xf32>) -> tensor<4xf32>
  %r = "other.double"(%t) : (tensor<4xf32>) -> tensor<4xf32>
  return %r : tensor<4xf32>
}"""
DEFINED = variant(OpDef, name="other.double", operands="source", results="result?")()


@pytest.mark.parametrize("others", [[], [plugin("other", ops=[DEFINED])]], ids=["generic", "defined"])
def test_an_op_of_someone_else_gets_an_interface_and_a_meaning(others):
    table = {"other.double": Double()}
    context = tenbuf.Context([plugin(interfaces=table, meanings=table), *others], allow_unregistered=False)
    assert tenbuf.run(DOUBLE, "f", [1, 2, 3, 4], context=context)[0].tolist() == [2, 4, 6, 8]
    assert_keeps_values(DOUBLE, donate=True, allocated=0, context=context)
    assert assert_effects_hold(DOUBLE, context=context) == {"other.double"}
    with pytest.raises(tenbuf.RunError, match="no NumPy meaning"):
        tenbuf.run(DOUBLE, "f", [1, 2, 3, 4], context=tenbuf.Context(others))


def test_a_step_leaves_state_for_the_rewrite_of_one_run():
    class InPlace(list):
        pass

    def survey(run):
        ops = run.ops(lambda kind: kind.name == Negate.name)
        run.state(InPlace).extend(run.analysis.is_in_place(op, 1) for op in ops)

    def bufferize(self, op, rewriter):
        seen.append(rewriter.state(InPlace).copy())
        Negate.bufferize(self, op, rewriter)

    seen = []
    step = Step("survey", Phase.POST_ANALYSIS, survey)
    context = context_with(ops=[variant(Negate, bufferize=bufferize)], steps=[step])
    for donate in ([1], []):
        tenbuf.bufferize(NEGATE, context=context, donate=donate)
    assert seen == [[True], [False]]
