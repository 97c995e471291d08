"""Random programs keep their values, use memory soundly, and print as MLIR.

`TENBUF_PROGRAMS=10000 pytest -n 2 tests/test_properties.py` is the long mode. With `TENBUF_KINDS=2,3`, the
programs that are not pure have moves of only these kinds; see `support.programs.Kind`.
"""

import os
import re

import pytest
from hypothesis import HealthCheck, given, settings
from support.checking import assert_close, check_in_interpreter, parse
from support.figures import METRICS, compare_figures
from support.mlir import mlir_opt, needs_mlir
from support.native import NativeError, run_native
from support.networks import Network
from support.programs import NOT_NATIVE, Kind, program_from_seed, programs
from support.programs.moves.nesting import ROUNDS

import tenbuf

BATCH = 50
SEEDS = range(int(os.environ.get("TENBUF_PROGRAMS", "600")))
IS_LONG = len(SEEDS) > 600
BATCHES = [SEEDS[start : start + BATCH] for start in range(0, len(SEEDS), BATCH)]
KINDS = {Kind(int(each)) for each in os.environ.get("TENBUF_KINDS", "").split(",") if each} or set(Kind)
INDEX_BYTES = 8  # the least that a round could add to the stack
UNUSED_RESULTS = [915, 1521, 3031]  # buffers die at a call whose result nothing reads
ADDRESS_IN_LATER_BLOCK = [1234]
# The seeds above give those programs only without these moves.
NOT_IN_PINNED = {"read_a_move", "read_a_splat", "fork_and_join", "insert_into_a_fill", "convert_a_temporary"}
NOT_IN_PINNED |= {"choose_carries", "growing_carry", "chain_of_calls"}
NOT_IN_PINNED |= {"branches_in_lockstep", "old_value_read_after_update"}
NOT_IN_PINNED |= {"shared_wide_mask", "scratch_of_varying_size", "layer_into_memref"}
NOT_IN_PINNED |= {"chain_into_window", "growing_concats", "split_and_rejoin", "shift_rows"}
OPTIONS = [
    {"donate": True},
    {"arena": True},
    {"optimize": False},
    {"copy_before_write": True},
    {"hoist_padding": True},
]
NETWORK_OPTIONS = [{}, {"donate": True}, {}, {"arena": True}, {"workspace": True, "donate": True}]
FREE = "buffer-deallocation-pipeline"
PIPELINES = [
    "one-shot-bufferize{dialect-filter=linalg},one-shot-bufferize{dialect-filter=scf,tensor}",
    f"one-shot-bufferize{{dialect-filter=scf,tensor}},one-shot-bufferize{{bufferize-function-boundaries}},{FREE}",
]


def check_program(program, **options):
    may_trap = None if "cf.assert" in program.text else False
    agreement = check_in_interpreter(
        program.text, *program.inputs, function="entry", traps=may_trap, **options
    )
    if "unranked_copy_in_loop" in program.moves and "stack_limit" not in options:
        assert agreement.after.stack_peak - agreement.before.stack_peak < ROUNDS * INDEX_BYTES


def check_seed(seed, kinds=frozenset(), **options):
    is_pinned = seed in UNUSED_RESULTS + ADDRESS_IN_LATER_BLOCK
    program = program_from_seed(seed, NOT_IN_PINNED if is_pinned else frozenset(), kinds)
    try:
        check_program(program, **options)
    except Exception as error:
        error.add_note(f"seed {seed}, options {options}:\n{program.text}")
        raise


@pytest.mark.parametrize("seeds", BATCHES, ids=str)
def test_values_and_memory(seeds):
    for seed in seeds:
        check_seed(seed)
        if seed % 3 == 0:
            check_seed(seed, **OPTIONS[seed // 3 % len(OPTIONS)])


@pytest.mark.parametrize("seeds", BATCHES[::6], ids=str)
def test_temporaries_on_the_stack(seeds):
    for seed in seeds:
        check_seed(
            seed,
            KINDS if seed % 2 else frozenset(),
            stack_limit=[200, 1 << 20][seed // 2 % 2],
            arena=seed % 3 == 0,
        )


@pytest.mark.parametrize("seeds", [*BATCHES, ADDRESS_IN_LATER_BLOCK], ids=str)
def test_programs_with_memory_of_their_own(seeds):
    for seed in seeds:
        for options in ({}, {"arena": True}, {"donate": True}):
            check_seed(seed, KINDS, **options)


@pytest.mark.parametrize("seeds", BATCHES[::6] if len(SEEDS) <= 600 else BATCHES, ids=str)
def test_with_a_workspace(seeds):
    """Some have recursion, indirect calls or sizes that depend on data, which must be refused in place."""
    refused = 0
    for seed in seeds:
        try:
            options = {"donate": seed % 4 < 2} | ({"stack_limit": 200} if seed % 5 == 0 else {})
            check_seed(seed, KINDS if seed % 2 else frozenset(), workspace=True, **options)
        except tenbuf.BufferizeError as error:
            assert error.location and re.search("workspace|no buffer from the caller", error.message)
            refused += 1
        except tenbuf.Trap as trap:  # A workspace also has room for a huge buffer that data keeps from use.
            assert "'func.func' asks for more memory" in trap.message
            refused += 1
    assert refused < len(seeds) / 2


@pytest.mark.parametrize("seeds", [*BATCHES[::3], UNUSED_RESULTS], ids=str)
def test_what_only_huge_programs_reach(seeds, monkeypatch):
    """With these thresholds at their least, small programs take the same paths."""
    monkeypatch.setattr("tenbuf.analysis.origins.MAX_CACHED", 1)
    monkeypatch.setattr("tenbuf.bufferization.places.MAX_UNINDEXED", 1)
    monkeypatch.setattr("tenbuf.bufferization.live_values.MAX_CHUNK", 1)
    monkeypatch.setattr("tenbuf.bufferization.state.CHECKS_PER_TENSOR", 1)
    monkeypatch.setattr("tenbuf.bufferization.joins.MAX_ALIASES", 1)
    monkeypatch.setattr("tenbuf.ir.graphs.LONG_PATH", 1)
    monkeypatch.setattr("tenbuf.ir.sets.WIDTH", 2)
    monkeypatch.setattr("tenbuf_linalg.transforms.widening.WORK_PER_REPEAT", 1)
    monkeypatch.setattr("tenbuf_memory.deallocation.loops.MAX_ROTATING", 0)
    monkeypatch.setattr("tenbuf_memory.deallocation.roots.MAX_LISTED", 0)
    monkeypatch.setattr("tenbuf_memory.deallocation.regions.MAX_ARMS", 1)
    monkeypatch.setattr("tenbuf_memory.deallocation.regions.MAX_CANDIDATES", 0)
    monkeypatch.setattr("tenbuf_tensor.transforms.destinations.MANY_USERS", 1)
    for seed in seeds:
        check_seed(seed, KINDS if seed % 4 == 0 else frozenset())


@pytest.mark.parametrize("seeds", [SEEDS[start : start + 600 : 15] for start in SEEDS[::600]], ids=str)
def test_explain_is_never_below_a_run(seeds):
    exact = []
    for turn, seed in enumerate(seeds):
        program = program_from_seed(seed, kinds=KINDS if turn % 2 else frozenset())
        options = [{}, {"arena": True}, {"donate": True}, {"stack_limit": 200}, {"workspace": True}][turn % 5]
        try:
            exact += compare_figures(parse(program.text), "entry", program.inputs, **options)
        except tenbuf.Trap:
            assert "cf.assert" in program.text, seed
        except tenbuf.BufferizeError:
            assert "workspace" in options, seed
        except AssertionError as error:
            error.add_note(f"seed {seed}, options {options}:\n{program.text}")
            raise
    assert len(exact) > len(seeds) * len(METRICS) / 3


@pytest.mark.parametrize("seeds", BATCHES, ids=str)
def test_programs_in_the_least_memory(seeds):
    for seed in seeds[:: 1 if IS_LONG else 17]:
        check_seed(seed, KINDS if seed % 4 else frozenset(), memory_budget="least", donate=seed % 3 == 0)


@pytest.mark.parametrize("seeds", BATCHES, ids=str)
def test_networks_in_the_least_memory(seeds):
    for seed in seeds[:: 1 if IS_LONG else 13]:
        network = Network(seed)
        options = {**NETWORK_OPTIONS[seed % len(NETWORK_OPTIONS)], "memory_budget": "least"}
        if "?" in network.text and seed % 2:
            options["max_sizes"] = {(0, 0): len(network.inputs[0]) + seed % 3}
        try:
            check_in_interpreter(network.text, *network.inputs, **options)
        except Exception as error:
            error.add_note(f"seed {seed}, options {options}:\n{network.text}")
            raise


@given(programs() | programs(kinds=KINDS))
@settings(max_examples=len(SEEDS) // 25, suppress_health_check=list(HealthCheck))
def test_values_and_memory_with_shrinking(program):
    check_program(program)


@pytest.mark.parametrize("pipeline", PIPELINES)
def test_pipelines_that_bufferize_in_stages(pipeline):
    for seed in SEEDS[PIPELINES.index(pipeline) :: 12]:
        program = program_from_seed(seed)
        original = parse(program.text)
        staged = parse(str(tenbuf.optimize(original, pipeline)))
        after = tenbuf.check(original, "entry", *program.inputs, against=staged).after
        assert not (pipeline.endswith(FREE) and after.leaks), f"seed {seed}"


@pytest.mark.parametrize("seeds", BATCHES[::10], ids=str)
def test_printing_reaches_a_fixed_point_in_both_forms(seeds):
    for seed in seeds:
        original = parse(program_from_seed(seed).text)
        for module in (original, tenbuf.bufferize(original)):
            assert str(parse(str(module))) == str(module)
            assert parse(module.text(generic=True)).text(generic=True) == module.text(generic=True)


@needs_mlir
@pytest.mark.parametrize("seeds", BATCHES[::5], ids=str)
@pytest.mark.parametrize("kinds", [set(), KINDS], ids=["pure", "mixed"])
def test_mlir_opt_verifies_the_output(seeds, kinds):
    outputs = [str(tenbuf.bufferize(parse(program_from_seed(seed, kinds=kinds).text))) for seed in seeds]
    printed = mlir_opt("\n// -----\n".join(outputs), "--split-input-file")
    assert printed.count("func.func @entry") == len(seeds)


@needs_mlir
@pytest.mark.parametrize(
    ("seed", "without"),
    [
        *((seed, frozenset()) for seed in SEEDS[::25]),
        pytest.param(3275, NOT_IN_PINNED, id="a unit axis is dropped beside dynamic strides"),
    ],
)
def test_native_code_agrees_with_the_interpreter(seed, without):
    program = program_from_seed(seed, without)
    original = parse(program.text)
    bufferized = tenbuf.bufferize(original)
    native = run_native(str(bufferized), "entry", *program.inputs)
    for actual, expected in zip(native.results, tenbuf.run(original, "entry", *program.inputs), strict=True):
        assert_close(actual, expected)
    counted = tenbuf.execute(bufferized, "entry", *program.inputs)
    assert (native.allocated, native.peak, native.leaked) == (counted.allocated, counted.peak, 0)


@needs_mlir
@pytest.mark.parametrize("seed", SEEDS[::20])
def test_native_code_agrees_on_programs_with_memory_of_their_own(seed):
    program = program_from_seed(seed, without=NOT_NATIVE, kinds=KINDS)
    original = parse(program.text)
    options = [{}, {"arena": True}, {"donate": True}][seed // 20 % 3]
    bufferized = str(tenbuf.bufferize(original, **options))
    try:
        expected = tenbuf.execute(original, "entry", *program.inputs)
    except tenbuf.Trap:
        with pytest.raises(NativeError, match="SIGABRT"):
            run_native(bufferized, "entry", *program.inputs)
        return
    native = run_native(bufferized, "entry", *program.inputs)
    for actual, result in zip(native.results, expected.results, strict=True):
        assert_close(actual, result)
    for at in program.memrefs:
        assert_close(native.arguments_after[at], expected.arguments[at])
    assert not native.leaked
