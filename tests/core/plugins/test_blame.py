"""Whatever a third party's plugin gets wrong, the error names it."""

import re
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from support import TESTS
from support.checking import CONTEXT, parts_of
from support.plugins import NEGATE, Negate, context_with, plugin, variant

import tenbuf
from tenbuf.api import F32, Alias, Bufferizable, Effect, OpDef, Pass, Phase, Property, Step, Window, hookimpl

# Between them, these ask every hook that an ordinary op has.
PROGRAM = """func.func @f(%a: tensor<?xf32>, %b: tensor<?xf32>, %i: index) -> (tensor<?xf32>, index) {
  %r = demo.negate ins(%a : tensor<?xf32>) outs(%a : tensor<?xf32>) -> tensor<?xf32>
  %c0 = arith.constant 0 : index
  %n = tensor.dim %r, %c0 : tensor<?xf32>
  return %r, %n : tensor<?xf32>, index
}
"""


def fail(*arguments):
    raise KeyError("oops")


def use(kind, text=PROGRAM):
    module = tenbuf.parse(text, filename="a.mlir", context=context_with(ops=[kind]))
    str(module)
    tenbuf.check(module, donate=True)


@pytest.mark.parametrize(
    "hook",
    """parse complete print fits_custom_form name_hint verify verify_symbols fold effect_of dimension evaluate
    reads writes aliasing bufferize expand window elementwise inserted escapes accepts""".split(),  # noqa: SIM905
)
def test_a_hook_that_raises(hook):
    with pytest.raises(tenbuf.PluginError) as caught:
        use(variant(Negate, **{hook: fail}))
    expected = f"a.mlir:2:8: error: plugin 'demo' failed in `{hook}` of 'demo.negate': KeyError: 'oops'"
    assert str(caught.value).startswith(expected)
    assert isinstance(caught.value.__cause__, KeyError)


@pytest.mark.parametrize("hook", ["origin", "buffer_type"])
def test_a_hook_about_a_fresh_result_that_raises(hook):
    with pytest.raises(tenbuf.PluginError, match=f"2:8: error: plugin 'demo' failed in `{hook}`"):
        use(variant(Negate, aliasing=lambda *_: None, **{hook: fail}))


def test_a_generator_that_raises():
    def evaluate(self, op, args, machine):
        yield from fail()

    with pytest.raises(tenbuf.PluginError, match="2:8: error: plugin 'demo' failed in `evaluate`"):
        use(variant(Negate, evaluate=evaluate))


def build_invalid(self, op, rewriter):
    rewriter.create("memref.load", op.operands[0], types=[F32])
    rewriter.replace(op, op.operands[1:])


def build_tensor(self, op, rewriter):
    rewriter.create("tensor.empty", types=[op.result.type])
    rewriter.replace(op, op.operands[1:])


@pytest.mark.parametrize(
    ("members", "complaint"),
    [
        ({"reads": lambda *_: None}, "gives None instead of True or False"),
        ({"aliasing": lambda *_: Alias(3)}, "has no such tensor result"),
        ({"aliasing": lambda *_: 0}, "instead of an Alias"),
        ({"inserted": lambda *_: 7}, "no operand 7"),
        ({"inserted": lambda *_: np.int64(0)}, "instead of an operand's position"),
        ({"window": lambda *_: Window.at([0], [np.int64(4)])}, "instead of a number or a value"),
        ({"name_hint": lambda *_: None}, "instead of text"),
        ({"callee": lambda *_: 3}, "instead of a name"),
        ({"print": lambda *_: None}, "instead of text"),
        ({"fold": lambda *_: []}, "lack the types"),
        ({"evaluate": lambda *_: []}, "0 results, not 1"),
        ({"evaluate": lambda *_: [np.zeros(3)]}, r"gives shape \[3\]"),
        ({"bufferize": lambda *_: None}, "leaves tensors behind, in 'demo.negate'"),
        ({"bufferize": build_tensor}, "leaves tensors behind, in 'tensor.empty'"),
        ({"bufferize": lambda self, op, rewriter: rewriter.erase(op)}, "still used"),
        ({"bufferize": build_invalid}, "builds an invalid op: 'memref.load'"),
        ({"bufferize": lambda self, op, rewriter: rewriter.create("no.such")}, "'no.such' is needed"),
        ({"effect_of": lambda *_: Effect.NONE}, "would be removed"),
        ({"format": "$nothing"}, "`parse`"),
    ],
)
def test_a_nonsensical_answer(members, complaint):
    with pytest.raises(tenbuf.PluginError, match=f"a.mlir:2:8: error: plugin 'demo' failed .*{complaint}"):
        use(variant(Negate, **members), NEGATE)


def test_an_insertion_of_a_scalar():
    """It would be taken for a tensor that is already in its window, and the write would get no copy."""
    put = variant(Bufferizable, writes=lambda *_: True, inserted=lambda *_: 0, bufferize=fail)
    text = """func.func @f(%x: f32, %t: tensor<f32>) -> tensor<f32> {
      %r = "demo.put"(%x, %t) : (f32, tensor<f32>) -> tensor<f32>
      return %r : tensor<f32>
    }"""
    with pytest.raises(tenbuf.PluginError, match=r"`inserted` of 'demo\.put': operand 0 is no tensor"):
        tenbuf.bufferize(text, context=context_with(interfaces={"demo.put": put()}), optimize=False)


def test_answers_that_only_behave_like_the_declared_ones_are_taken():
    """Compiled code is strict about types where Python is not."""

    class Loose(Property):
        def accepts(self, attribute):
            return re.match("unit", attribute.text)

    def complete(self, parser, draft):
        draft.types["results"] = tuple(draft.types["results"])
        return draft

    kind = variant(
        Negate,
        properties={"mark": Loose()},
        reads=lambda self, op, index: 1 - index,
        verify=lambda self, op: op,
        fits_custom_form=lambda self, op: op.operands,
        complete=complete,
    )
    step = Step("s", Phase.PREPARE, lambda run: run.ops(lambda kind: kind.flow))
    context = context_with(ops=[kind], steps=[step])
    module = tenbuf.parse(NEGATE.replace("demo.negate", "demo.negate {mark}"), context=context)
    assert "demo.negate {mark}" in str(module)
    assert tenbuf.check(module, op_filter=lambda op: op.name).compared == 4


def test_a_fault_of_the_program_is_not_the_plugins():
    with pytest.raises(tenbuf.VerifyError, match="needs one result"):
        use(Negate, NEGATE.replace("-> tensor<4xf32>\n", "-> tensor<5xf32>\n").replace("%r :", "%a :"))
    with pytest.raises(tenbuf.VerifyError, match="op is odd"):
        use(variant(Negate, verify=lambda self, op: op.require(False, ValueError("is odd"))))
    with pytest.raises(tenbuf.ParseError, match="expected a type"):
        use(Negate, NEGATE.replace("ins(%a : tensor<4xf32>)", "ins(%a : 7)"))


def test_a_step_and_a_pass_that_raise():
    context = context_with(steps=[Step("s", Phase.PREPARE, fail)], passes=[Pass("p", "", fail)])
    with pytest.raises(tenbuf.PluginError, match="plugin 'demo' failed in its step 's': KeyError"):
        tenbuf.bufferize("", context=context)
    with pytest.raises(tenbuf.PluginError, match="1:1: error: plugin 'demo' failed in its pass 'p'"):
        tenbuf.optimize("", "builtin.module(p)", context)


THREE_HOOKS = SimpleNamespace(reads=fail, writes=fail, bufferize=fail)


@pytest.mark.parametrize(
    ("implementation", "complaint"),
    [
        (plugin(opps=[]), "`tenbuf_opps` is no hook; did you mean `tenbuf_ops`"),
        (SimpleNamespace(__name__="demo", tenbuf_ops=lambda: []), "lacks `@hookimpl`"),
        (SimpleNamespace(__name__="demo", tenbuf_ops=hookimpl(lambda: fail())), "KeyError"),
        (plugin(), "none of the hooks"),
        (plugin(ops=[3]), "no OpDef"),
        (plugin(ops=[OpDef]), "needs a `name`"),
        (plugin(ops=[variant(Negate, name="arith.addf")]), "as plugin 'arith' already does"),
        (plugin(ops=[variant(Negate, operands="outputs:tensr")]), "constraint 'tensr'"),
        (plugin(ops=[variant(Negate, is_view=1)]), "has 1 as its `is_view`, which is no bool"),
        (plugin(ops=[variant(Negate, has_fold=1)]), "has 1 as its `has_fold`"),
        (plugin(ops=[variant(Negate, flow=False)]), "has False as its `flow`, which is no RegionFlow"),
        (plugin(ops=[variant(Negate, operands="a b")]), "no operands called 'outputs'"),
        (plugin(ops=[variant(Negate, escape=fail)]), "`escape`; did you mean `escapes`"),
        (plugin(ops=[variant(Negate, bufferise=fail)]), "did you mean `bufferize`"),
        (plugin(ops=[variant(OpDef, name="demo.x", reads=fail)]), "lacks the hook `writes`"),
        (plugin(interfaces={"x.y": THREE_HOOKS}), "lacks the hook `aliasing`"),
        (plugin(interfaces={"x.y": Bufferizable()}), "lacks the hook `bufferize`"),
        (plugin(interfaces={"x.y": Bufferizable}), "give an instance"),
        (plugin(interfaces={"x.y": SimpleNamespace(windows=fail)}), "did you mean `window`"),
        (plugin(interfaces={"tensor.insert": Negate()}), "as plugin 'tensor' already does"),
        (plugin(meanings={"x.y": SimpleNamespace(evalute=fail)}), "did you mean `evaluate`"),
        (plugin(meanings={"arith.addf": SimpleNamespace(evaluate=fail)}), "as plugin 'arith' already does"),
        (plugin(types=[int]), "no subclass of DialectType"),
    ],
)
def test_a_faulty_registration(implementation, complaint):
    with pytest.raises(tenbuf.PluginError, match=f"plugin 'demo' .*{complaint}"):
        tenbuf.Context([implementation])


def test_the_checks_raise_no_false_alarm():
    """The built-in plugins pass the checks that are made of a third party's."""
    installed = tenbuf.Context().plugins
    watched = tenbuf.Context(
        [each.implementation for each in installed], blocked=[each.name for each in installed]
    )
    for path in sorted(TESTS.glob("programs/*.mlir")):
        for text in parts_of(path).values():
            assert str(tenbuf.bufferize(text, context=watched)) == str(
                tenbuf.bufferize(text, context=CONTEXT)
            )


def test_built_in_plugins_pay_nothing():
    script = """
import sys, tenbuf
from importlib.metadata import entry_points
others = [each.name for each in entry_points(group="tenbuf") if each.dist.name != "tenbuf"]
tenbuf.bufferize("", context=tenbuf.Context(blocked=others))
assert not {"tenbuf.plugins.guards", "tenbuf.testing", "xdsl", "numpy"} & sys.modules.keys()
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_an_op_is_verified_each_time_unless_its_own_class_says_otherwise():
    class Base(Negate):
        has_local_verifier = True

    class Picky(Base):
        def verify(self, op):
            op.require(op.result.users, "must be used")

    repeat = "%s = demo.negate ins(%a : tensor<?xf32>) outs(%a : tensor<?xf32>) -> tensor<?xf32>\n  %c0 ="
    with pytest.raises(tenbuf.VerifyError, match="must be used"):
        tenbuf.parse(PROGRAM.replace("%c0 =", repeat), context=context_with(ops=[Picky]))
