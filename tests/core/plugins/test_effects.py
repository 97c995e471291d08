"""`tenbuf.testing` catches hooks that lie, and finds none among the built-in ops."""

from pathlib import Path

import pytest
from support import TESTS
from support.checking import CONTEXT, parse, parts_of
from support.named_ops import program
from support.plugins import NEGATE, Negate, context_with, variant

import tenbuf
from tenbuf.api import Alias, Window
from tenbuf.testing import WrongEffects, assert_effects_hold, assert_keeps_values


def clobber(self, op, args, machine):
    results = Negate.evaluate(self, op, args, machine)
    if not op.results:
        args[0].write()[0] = 7
    return results


def accumulate(self, op, source, output):
    output += source


def write_half(self, op, source, output):
    output[:2] = source[:2]


def reverse(self, op, source, output):
    for at in range(4):
        output[at] = source[3 - at]


def elsewhere(self, op, rewriter):
    op.set_operand(1, rewriter.allocate(op.result))
    Negate.bufferize(self, op, rewriter)


def first_half_of(slot):
    return lambda self, op, index: Window([0], [2], [1]) if index == slot else None


@pytest.mark.parametrize(
    ("members", "complaint"),
    [
        ({"evaluate": clobber}, "changes operand 0, but `writes`"),
        ({"writes": lambda *_: False}, "changes operand 1, but `writes`"),
        ({"reads": lambda *_: False}, "reads operand 0, but `reads`"),
        ({"update": accumulate}, "reads, or does not overwrite all of, operand 1"),
        ({"update": write_half}, "reads, or does not overwrite all of, operand 1"),
        ({"update": reverse}, "as `elementwise` allows"),
        ({"aliasing": lambda *_: None}, "result 0 in the buffer of operand 1, but `aliasing`"),
        ({"aliasing": lambda self, op, index: None if index else Alias(0)}, "`aliasing`"),
        ({"bufferize": elsewhere}, "does not give result 0 in operand 1"),
        ({"bufferize": lambda self, op, rewriter: rewriter.replace(op, op.operands[1:])}, "other values"),
        ({"window": first_half_of(1)}, "writes operand 1 outside its `window`"),
        ({"window": first_half_of(0)}, "reads operand 0 outside its `window`"),
    ],
)
def test_a_lie_is_caught(members, complaint):
    with pytest.raises(WrongEffects, match=f"2:8: error: 'demo.negate' of plugin 'demo' .*{complaint}"):
        assert_effects_hold(NEGATE, context=context_with(ops=[variant(Negate, **members)]))


@pytest.mark.parametrize(
    "members", [{}, {"reads": lambda *_: True}, {"update": write_half, "window": first_half_of(1)}]
)
def test_the_truth_and_caution_pass(members):
    context = context_with(ops=[variant(Negate, **members)])
    assert assert_effects_hold(NEGATE, context=context) == {Negate.name}


def test_a_wrong_byte_count_is_reported():
    with pytest.raises(tenbuf.Mismatch, match="@f allocated 16 bytes, not 0"):
        assert_keeps_values(NEGATE, allocated=0, context=context_with(ops=[Negate]))


# Their effects come from the analysis of what they hold or call, so whole programs are their check.
NOT_ALONE = {
    *("func.func", "func.return", "func.call", "func.call_indirect"),
    *("scf.forall", "tensor.parallel_insert_slice"),
}
# These run only as parts of a task, a launch or a module with globals; their plugins' tests check them there.
ELSEWHERE = ("async.", "gpu.", "ml_program.", "shape.", "tenbuf.receive")


def has_buffer_form(name):
    """Some ops inherit one that nothing reaches: they take no tensor, only pass it on, or are expanded."""
    kind = CONTEXT.definitions[name]
    return CONTEXT.interfaces[name].overrides("bufferize") and not (
        name in ("scf.parallel", "linalg.pack", "linalg.unpack", "linalg.softmax")
        or name.startswith(("linalg.winograd", *ELSEWHERE))
        or (kind.flow and not kind.flow.is_parallel)
        or any(group.constraint == "ranked-memref" for group in kind.signature.operands)
    )


def test_every_built_in_op_tells_the_truth():
    here = Path(__file__).parent
    files = [here / "effects.mlir", *sorted((TESTS / "programs").glob("*.mlir"))]
    texts = [text for path in files for text in parts_of(path).values()]
    checked, present = set(), set()
    for text in [*texts, program("f32", "f32"), program("i8", "i32")]:
        module = parse(text)
        name = "entry" if "@entry(" in text else None
        checked |= assert_effects_hold(module, name, *tenbuf.random_inputs(module, name, ints_from=1))
        names = {op.name for op in module.op.walk()}
        if names & NOT_ALONE - present:
            assert_keeps_values(module, name)
            present |= names & NOT_ALONE
    built_in = {name for each in CONTEXT.plugins if each.is_built_in for name in _interfaces(each)}
    assert set(filter(has_buffer_form, built_in)) - checked - present == set(), "these ops have no sample"


def _interfaces(plugin):
    return [name for name in CONTEXT.interfaces if CONTEXT.providers["interface", name] == str(plugin)]
