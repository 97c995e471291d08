"""Random padded nests keep their values, however far and in whatever way their pads are hoisted."""

from random import Random

import pytest
from support.checking import CONTEXT, check_in_interpreter, parse
from support.mlir import mlir_opt, needs_mlir
from support.padded_nests import padded_nest

import tenbuf
from tenbuf_linalg import CannotHoist, hoist_padding


def after_pass(text, num_loops=None):
    module, hoisting = parse(text), CONTEXT.passes["hoist-padding"]
    hoisting.run(module, module.op, hoisting.options(num_loops))
    return str(module)


def after_library_calls(text, seed):
    """Asks for anything at all. A refusal must leave the program as it was."""
    module, random = parse(text), Random(seed)
    for _ in range(5):
        pad = random.choice([op for op in module.op.walk() if op.name == "tensor.pad"])
        rank, before = pad.result.type.rank, str(module)
        transpose = random.choice((None, random.sample(range(rank), rank)))
        try:
            replacement, _ = hoist_padding(module, pad, random.randint(1, 3), transpose)
        except CannotHoist:
            assert str(module) == before
        else:
            pad.replace([replacement])
    return str(module)


def variants(text, seed):
    return after_pass(text), after_pass(text, seed % 4 + 1), after_library_calls(text, seed)


@pytest.mark.parametrize("seed", range(60))
def test_values_are_kept(seed):
    text, inputs = padded_nest(seed)
    for hoisted in variants(text, seed):
        assert tenbuf.check(parse(text), None, *inputs, against=parse(hoisted)).ignored == 0
    check_in_interpreter(text, *inputs, hoist_padding=True)


def test_most_nests_have_something_to_hoist():
    texts = [padded_nest(seed)[0] for seed in range(60)]
    assert sum(after_pass(text) != str(parse(text)) for text in texts) > 30


@needs_mlir
def test_mlir_accepts_the_output():
    outputs = [each for seed in range(60) for each in variants(padded_nest(seed)[0], seed)]
    assert mlir_opt("// -----\n".join(outputs), "--split-input-file").count("func.func") == len(outputs)
