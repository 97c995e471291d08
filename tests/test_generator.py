"""The random programs are valid, varied, repeatable and well defined."""

import re
from random import Random

import numpy as np
import pytest
from hypothesis import Phase, find, given, settings
from support.checking import assert_close, parse
from support.mlir import mlir_opt, needs_mlir
from support.native import COPY_BEFORE_WRITE, reference_native, run_native
from support.programs import BEYOND_MLIR_OPT, MOVES, Kind, program_from_seed, programs

import tenbuf


@pytest.fixture(scope="module")
def batch():
    return [program_from_seed(seed) for seed in range(400)]


@pytest.fixture(scope="module")
def mixed_batch():
    return [program_from_seed(seed, kinds=set(Kind)) for seed in range(400)]


def assert_all_verify(programs):
    printed = mlir_opt("// -----\n".join(program.text for program in programs), "--split-input-file")
    assert printed.count("func.func @entry(") == len(programs)


@needs_mlir
def test_seeded_programs_verify(batch, mixed_batch):
    assert_all_verify(batch + mixed_batch)


@needs_mlir
def test_drawn_programs_verify():
    drawn = []

    @settings(max_examples=40)
    @given(programs() | programs(kinds=set(Kind)))
    def collect(program):
        drawn.append(program)

    collect()
    assert_all_verify(drawn)


def test_every_move_occurs(batch, mixed_batch):
    pure = {name for program in batch for name in program.moves}
    assert pure == {move.name for move in MOVES if not move.kind}
    mixed = {name for program in mixed_batch for name in program.moves}
    assert mixed - pure == {move.name for move in MOVES if move.kind}


@pytest.mark.parametrize("kind", Kind)
def test_a_kind_can_be_had_alone(kind):
    kinds = {move.name: move.kind for move in MOVES}
    for seed in range(10):
        assert {kinds[name] for name in program_from_seed(seed, kinds={kind}).moves} - {None} == {kind}


def test_mixed_programs_use_memory_soundly_and_trap_only_at_assertions(mixed_batch):
    traps = []
    for program in mixed_batch[:200]:
        try:
            tenbuf.execute(parse(program.text), "entry", *program.inputs)
        except tenbuf.Trap as trap:
            traps.append(trap.message)
    assert 0 < len(traps) < 20 and all(message.startswith("assertion failed") for message in traps)


def test_some_programs_have_their_temporaries_pooled(batch):
    crowded = [program for program in batch if "many_temporaries" in program.moves][:10]
    assert sum("memref.view" in str(tenbuf.bufferize(parse(program.text))) for program in crowded) >= 3


def test_moves_can_be_left_out():
    for seed in range(50):
        assert not BEYOND_MLIR_OPT & set(program_from_seed(seed, without=BEYOND_MLIR_OPT).moves)
    with pytest.raises(ValueError, match="no such moves: dimond"):
        program_from_seed(0, without={"dimond"})


def test_a_seed_always_gives_the_same_program(batch):
    for seed, program in enumerate(batch[:20]):
        again = program_from_seed(seed)
        assert again == program
        np.testing.assert_equal(again.inputs, program.inputs)


def test_inputs_and_donations_follow_the_signature(batch):
    for program in batch:
        arguments = re.search(r"@entry\((.*?)\) ->", program.text)[1].split(", ")
        assert [array.ndim > 0 for array in program.inputs] == ["tensor<" in text for text in arguments]
        assert program.donated == {number for number, text in enumerate(arguments) if "writable" in text}


def test_an_example_shrinks_to_a_few_moves():
    def has_a_concat(program):
        return "tensor.concat" in program.text

    quickly = settings(max_examples=500, phases=[Phase.generate, Phase.shrink])
    assert len(find(programs(), has_a_concat, settings=quickly, random=Random(2)).moves) <= 2


@needs_mlir
@pytest.mark.parametrize("seed", range(4))
def test_programs_stay_in_bounds_and_ignore_fresh_memory(seed):
    program = program_from_seed(seed, without=BEYOND_MLIR_OPT)
    guarded = mlir_opt(program.text, *COPY_BEFORE_WRITE, "--generate-runtime-verification")
    np.testing.assert_equal(
        run_native(guarded, "entry", *program.inputs, poison=1).results,
        reference_native(program.text, "entry", *program.inputs, poison=2).results,
    )


@needs_mlir
@pytest.mark.parametrize("seed", range(3))
def test_offsets_wrap_in_native_code_as_in_the_interpreter(seed):
    program = program_from_seed(seed, without=BEYOND_MLIR_OPT, kinds={Kind.WRAPPING})
    native = reference_native(program.text, "entry", *program.inputs).results
    for actual, expected in zip(
        native, tenbuf.run(parse(program.text), "entry", *program.inputs), strict=True
    ):
        assert_close(actual, expected)
