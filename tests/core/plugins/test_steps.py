"""The order of the pipeline's steps, and the ways to look at it."""

import json
from itertools import combinations

import pytest

import tenbuf
from tenbuf.api import Phase, Step, hookimpl
from tenbuf.bufferization.pipeline import pipeline
from tenbuf.cli import main

PROGRAM = """
func.func @f(%t: tensor<8xf32>, %x: f32) -> tensor<8xf32> {
  %e = tensor.empty() : tensor<4xf32>
  %v = linalg.fill ins(%x : f32) outs(%e : tensor<4xf32>) -> tensor<4xf32>
  %r = tensor.insert_slice %v into %t[2] [4] [1] : tensor<4xf32> into tensor<8xf32>
  return %r : tensor<8xf32>
}"""


def step(name, phase=Phase.SIMPLIFY, **order):
    return Step(name, phase, lambda run: None, **order)


def plugin(name, *steps):
    return type(name, (), {"tenbuf_steps": hookimpl(lambda self: steps)})()


def names(*plugins, blocked=()):
    context = tenbuf.Context(plugins, blocked=blocked)
    context.load_all()
    return [each.name for each in pipeline(context)]


def command(capfd, *words):
    with pytest.raises(SystemExit) as stop:
        main(words)
    return stop.value.code, *capfd.readouterr()


def test_blocking_plugins_keeps_the_order_of_the_rest():
    everything = names()
    with_steps = [each.name for each in tenbuf.Context().plugins if each.steps]
    for blocked in [*combinations(with_steps, 1), *combinations(with_steps, 2)]:
        rest = names(blocked=blocked)
        assert len(rest) < len(everything)
        assert rest == [name for name in everything if name in rest]


def test_before_and_after_place_a_step_and_move_no_other():
    mine = step("mine", after=["resolve-sizes", "absent"], before="hoist-reads")
    order = names(plugin("A", mine))
    assert order[order.index("mine") + 1] == "hoist-reads"
    assert [name for name in order if name != "mine"] == names()


def test_the_order_of_loading_does_not_matter():
    a, b = plugin("A", step("a", after="b2")), plugin("B", step("b1"), step("b2"), step("b0", before="b1"))
    assert names(a, b) == names(b, a)
    assert [name for name in names(a, b) if len(name) < 3] == ["b0", "b1", "b2", "a"]


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([step("a", after="b"), step("b", after="a")], "'a', 'b' in a circle"),
        ([step("a", after="a")], "'a' cannot run before itself"),
        ([step("a", after="sink-producers", before="untie-empties")], "'sink-producers', 'a' in a circle"),
        ([step("a", Phase.FINISH, before="analyze")], "FINISH comes after ANALYSIS"),
        ([step("analyze")], "as the core already does"),
    ],
)
def test_an_impossible_order_is_refused(steps, message):
    with pytest.raises(tenbuf.PluginError, match=message):
        tenbuf.bufferize(PROGRAM, context=tenbuf.Context([plugin("A", *steps)]))


def test_an_integer_order_is_refused():
    with pytest.raises(tenbuf.PluginError, match="`before` and `after`"):
        Step("a", Phase.PREPARE, print, 50)


def test_the_callback_sees_each_step_and_changes_nothing():
    seen = {}
    context = tenbuf.Context()
    context.load_all()
    result = tenbuf.bufferize(
        PROGRAM, context=context, after_step=lambda name, module: seen.update({name: str(module)})
    )
    assert list(seen) == names()
    assert "tensor.extract_slice" not in seen["sink-producers"]
    assert "tensor.extract_slice" in seen["place-values"]
    assert "tensor<" not in seen["rewrite"]
    assert seen["rejoin-edges"] == str(result) == str(tenbuf.bufferize(PROGRAM))


def test_the_command_lists_the_pipeline(capfd):
    _, text, _ = command(capfd, "plugins", "--steps")
    assert [line.split()[1] for line in text.splitlines()] == names()
    rows = json.loads(command(capfd, "plugins", "--steps", "--json")[1])
    assert all(row["summary"] for row in rows)
    assert {(row["stage"], row["plugin"]) for row in rows if row["step"] == "analyze"} == {
        ("ANALYSIS", "core")
    }


def test_the_command_prints_the_ir_after_steps(capfd, tmp_path):
    (file := tmp_path / "f.mlir").write_text(PROGRAM)
    flag = ["bufferize", str(file), "--print-ir-after"]
    status, out, err = command(capfd, *flag, "rewrite", "--print-ir-after", "expand")
    assert (status, out) == (0, str(tenbuf.bufferize(PROGRAM)))
    assert [line.split()[5] for line in err.splitlines() if line.startswith("//")] == ["expand", "rewrite"]
    assert command(capfd, *flag, "all")[2].count("IR Dump After") == len(names())
    status, out, err = command(capfd, *flag, "place-value")
    assert (status, out) == (1, "")
    assert "did you mean 'place-values'" in err
