"""Built-in dialects that load when first named, and that give way to a third party's plugin."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pkgutil import resolve_name
from types import SimpleNamespace

import pytest
from support.programs import Kind, program_from_seed

import tenbuf
from tenbuf.api import (
    F32,
    INDEX,
    Block,
    Bufferizable,
    Builder,
    ComplexType,
    DialectType,
    OpDef,
    Phase,
    Region,
    Step,
    hookimpl,
)
from tenbuf.testing import assert_keeps_values

NEGATE = """func.func @f(%z: complex<f32>) -> complex<f32> {
  %n = "complex.neg"(%z) : (complex<f32>) -> complex<f32>
  %r = complex.conj %n : complex<f32>
  return %r : complex<f32>
}"""


def context_with(**answers):
    hooks = {f"tenbuf_{name}": hookimpl(lambda answer=answer: answer) for name, answer in answers.items()}
    return tenbuf.Context([type("Mine", (), hooks)])


def test_only_the_dialects_that_a_file_names_are_imported():
    script = f"import sys, tenbuf; tenbuf.bufferize({NEGATE!r}); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    on_demand = [each.name for each in tenbuf.Context().plugins if each.on_demand]
    assert len(on_demand) > 1
    shared = {"arith", "tensor"}  # Their steps and services import a few ops.
    assert {name for name in on_demand if f"tenbuf_{name}.ops" in modules} - shared == {"complex"}
    assert not {"tenbuf_arith.ops.casts", "tenbuf_tensor.ops.reshapes"} & set(modules)
    assert not {"tenbuf.analysis.size_formulas", "tenbuf.bufferization.budget"} & set(modules)


# Neither names linalg, but a step builds its ops.
WITHOUT_LINALG = [
    """func.func @f(%x: f32, %i: index) -> tensor<1024x1024xf32> {
      %zeros = arith.constant dense<0.0> : tensor<1024x1024xf32>
      %r = tensor.insert %x into %zeros[%i, %i] : tensor<1024x1024xf32>
      return %r : tensor<1024x1024xf32>
    }""",
    """func.func @f(%t: tensor<64xf32>, %x: f32) -> tensor<66xf32> {
      %twice = arith.addf %t, %t : tensor<64xf32>
      %r = tensor.pad %twice low[1] high[1] { ^bb0(%i: index): tensor.yield %x : f32 }
          : tensor<64xf32> to tensor<66xf32>
      return %r : tensor<66xf32>
    }""",
]


def test_the_output_is_the_same_whatever_was_loaded_before():
    loaded = tenbuf.Context()
    loaded.load_all()
    generated = [program_from_seed(seed, kinds=set(Kind) if seed % 2 else set()).text for seed in range(30)]
    for text in WITHOUT_LINALG + generated:
        output = str(tenbuf.bufferize(text, context=tenbuf.Context()))
        assert output == str(tenbuf.bufferize(text, context=loaded))
        assert text in generated or "linalg.fill" in output


def test_a_dialect_is_loaded_only_up_to_the_op_that_is_named():
    context = tenbuf.Context()
    assert context.find("tensor.extract") and "tensor.gather" not in context.definitions
    assert context.find("tensor.gather") is context.interfaces["tensor.gather"]
    assert context.find("tensor.no_such_op") is None and "tensor.bitcast" in context.definitions


def test_each_op_is_found_by_its_name_alone():
    for plugin in tenbuf.Context().plugins:
        for name in [*(kind.name for kind in plugin.ops), *plugin.interfaces] if plugin.on_demand else ():
            assert name.partition(".")[0] in plugin.on_demand
    assert tenbuf.Context().find("tenbuf.claim") and tenbuf.Context().find("tenbuf.keep")


def test_a_builder_loads_a_dialect():
    block = Block([F32])
    number = Builder(tenbuf.Context(), block).value("complex.create", *block.args * 2, type=ComplexType(F32))
    assert number.op.kind.is_registered


@pytest.mark.parametrize("name", ["complex.conjj", "complex_conj"])
def test_a_misspelt_op_gets_a_suggestion(name):
    with pytest.raises(tenbuf.TenbufError, match=r"did you mean 'complex\.conj'"):
        tenbuf.parse(name, context=tenbuf.Context())


def test_threads_may_be_the_first_to_name_a_dialect_at_once():
    context = tenbuf.Context()
    with ThreadPoolExecutor(8) as pool:
        texts = set(pool.map(lambda _: str(tenbuf.parse(NEGATE, context=context)), range(8)))
    assert len(texts) == 1 and "complex.neg %" in texts.pop()


class Doubling(OpDef):
    name, operands, results = "complex.neg", "z", "result"

    def evaluate(self, op, args, machine):
        return [2 * args[0]]


@pytest.mark.parametrize(
    "answers",
    [{"ops": [Doubling]}, {"meanings": {"complex.neg": SimpleNamespace(evaluate=Doubling().evaluate)}}],
)
def test_a_third_partys_op_replaces_that_one_alone(answers):
    assert tenbuf.run(tenbuf.parse(NEGATE, context=context_with(**answers)), "f", 1 + 2j) == (2 - 4j,)


@pytest.mark.parametrize(
    "name", ["scf.for", "tensor.bitcast", "cf.assert", "bufferization.clone", "affine.apply"]
)
def test_a_clash_with_an_op_that_does_not_give_way_is_found_on_loading(name):
    with pytest.raises(tenbuf.PluginError, match=f"'Mine' registers the op '{name}', as plugin"):
        context_with(ops=[type("Twin", (OpDef,), {"name": name})])


def test_a_third_partys_interface_is_the_one_that_bufferizes():
    class Rank(Bufferizable):
        def bufferize(self, op, rewriter):
            rewriter.replace(op, [rewriter.index(42)])

    text = """func.func @f(%s: tensor<2xindex>) -> index {
      %r = "shape.rank"(%s) : (tensor<2xindex>) -> index
      return %r : index
    }"""
    module = tenbuf.parse(text, context=context_with(interfaces={"shape.rank": Rank()}))
    assert tenbuf.run(tenbuf.bufferize(module), "f", [1, 1]) == (42,)


def test_a_third_partys_type_is_the_one_that_ops_give():
    class Witness(DialectType):
        name = "shape.witness"

    text = """func.func @f(%p: i1, %t: tensor<2xf32>) -> tensor<2xf32> {
      %w = shape.cstr_require %p, "must hold"
      %r = "shape.assuming"(%w) ({ shape.assuming_yield %t : tensor<2xf32> })
          : (!shape.witness) -> tensor<2xf32>
      return %r : tensor<2xf32>
    }"""
    module = tenbuf.parse(text, context=context_with(types=[Witness]))
    assert module.functions()[0].body.first.result.type is Witness()
    assert_keeps_values(module)


def test_a_third_partys_package_may_hide_a_built_in_one(tmp_path):
    (record := tmp_path / "mine-1.0.dist-info").mkdir()
    (record / "METADATA").write_text("Name: mine\nVersion: 1.0\n")
    (record / "entry_points.txt").write_text("[tenbuf]\ncomplex = tenbuf_complex\n")
    (tmp_path / "tenbuf_complex.py").write_text(
        "from tenbuf.api import hookimpl\n"
        "class Double: evaluate = staticmethod(lambda op, args, machine: [2 * args[0]])\n"
        "tenbuf_meanings = hookimpl(lambda: {'complex.neg': Double()})\n"
    )
    text = NEGATE.replace("%r = complex.conj %n : complex<f32>", "").replace("%r", "%n")
    script = f"import tenbuf; print(*tenbuf.run(tenbuf.parse({text!r}), 'f', 1j))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True, cwd=tmp_path) == "2j\n"


def test_every_step_that_is_named_as_text_exists():
    named = [step.run for step in tenbuf.Context().steps.values() if isinstance(step.run, str)]
    assert named and all(callable(resolve_name(each)) for each in named)


def test_a_step_whose_condition_fails_is_not_even_imported():
    def steps(is_wanted):
        return [Step("absent", Phase.PREPARE, "no_such_module:step", when=lambda run: is_wanted)]

    assert "complex.conj" in str(tenbuf.bufferize(NEGATE, context=context_with(steps=steps(False))))
    with pytest.raises(tenbuf.PluginError, match=r"in its step 'absent'.*no_such_module"):
        tenbuf.bufferize(NEGATE, context=context_with(steps=steps(True)))


def test_an_op_of_a_dialect_that_a_step_first_names_is_bufferized():
    def copy_results(run):
        for op in run.ops(lambda kind: kind.name == "func.return"):
            tensor = op.operands[0]
            copy = (
                run.builder().before(op).create("bufferization.alloc_tensor", [], tensor, types=[tensor.type])
            )
            assert run.interface(copy) is not None
            op.set_operand(0, copy.result)

    text = "func.func @f(%t: tensor<2xf32>) -> tensor<2xf32> { return %t : tensor<2xf32> }"
    context = context_with(steps=[Step("copy-results", Phase.PREPARE, copy_results)])
    assert not context.has_loaded("bufferization")
    module = tenbuf.bufferize(text, context=context)
    assert "tensor" not in str(module) and tenbuf.run(module, "f", [1, 2])[0].tolist() == [1, 2]


def test_an_op_of_a_dialect_that_an_expansion_first_names_is_expanded_in_turn():
    class Quadruple(Bufferizable):
        def expand(self, op, b):
            (tensor,) = op.operands
            body, reducer = Block([INDEX]), Block([tensor.type] * 2)
            total = b.inside(reducer).value("arith.addi", *reducer.args, type=tensor.type)
            b.inside(reducer).create("scf.reduce.return", total)
            b.inside(body).create("scf.reduce", [tensor], regions=[Region(reducer)])
            bounds = [[b.index(each)] for each in (0, 3, 1)]
            return b.create(
                "scf.parallel", *bounds, [tensor], types=[tensor.type], regions=[Region(body)]
            ).results

    text = """func.func @f(%t: tensor<2xi32>) -> tensor<2xi32> {
      %r = "demo.quadruple"(%t) : (tensor<2xi32>) -> tensor<2xi32>
      return %r : tensor<2xi32>
    }"""
    module = tenbuf.bufferize(text, context=context_with(interfaces={"demo.quadruple": Quadruple()}))
    assert tenbuf.run(module, "f", [1, 2])[0].tolist() == [4, 8]
