"""Whole pipelines keep the values of random programs."""

import re
from itertools import count

import pytest
from support.checking import assert_close, parse
from support.mlir import mlir_opt, needs_mlir
from support.native import run_native
from support.programs import program_from_seed

import tenbuf

BUFFERIZE = "one-shot-bufferize{bufferize-function-boundaries}"
IDENTITY = "bufferize-function-boundaries function-boundary-type-conversion=identity-layout-map"
FREE = "buffer-deallocation-pipeline"
STAGES = (
    "ownership-based-buffer-deallocation,buffer-deallocation-simplification,bufferization-lower-deallocations"
)
USUAL = {
    "recommended": f"eliminate-empty-tensors,empty-tensor-to-alloc-tensor,{BUFFERIZE},{FREE}",
    "copying": f"builtin.module(one-shot-bufferize{{copy-before-write {IDENTITY}}},"
    f"func.func(buffer-hoisting,buffer-loop-hoisting),{FREE},convert-bufferization-to-memref,canonicalize,cse)",
    "finalized": "one-shot-bufferize{unknown-type-conversion=identity-layout-map},func-bufferize",
}
PIPELINES = USUAL | {
    "dynamic layouts": "cse,one-shot-bufferize,func-bufferize",
    "by dialect": "one-shot-bufferize{dialect-filter=linalg},"
    f"one-shot-bufferize{{dialect-filter=tensor}},{BUFFERIZE}",
    "moved, then freed": f"convert-elementwise-to-linalg,one-shot-bufferize{{{IDENTITY}}},"
    "drop-equivalent-buffer-results,buffer-hoisting,buffer-loop-hoisting,"
    f"promote-buffers-to-stack{{max-alloc-size-in-bytes=32}},{FREE}{{private-function-dynamic-ownership}}",
    "freed, then moved": f"{BUFFERIZE},func.func({FREE},buffer-hoisting,buffer-loop-hoisting,"
    "optimize-allocation-liveness,promote-buffers-to-stack)",
    "shared": f"test-tensor-copy-insertion,{BUFFERIZE},{FREE},reuse-buffers",
    "in arenas": f"{BUFFERIZE},{FREE},func.func(plan-arenas,reuse-buffers)",
}
# mlir-opt 22's deallocation refuses a loop of blocks, and fails on memrefs in affine.for or across blocks.
BEYOND_ITS_DEALLOCATION = {"block_loop", "irreducible_loop", "diamond", "two_edges", "affine_for"}


def check(program, text):
    return tenbuf.check(parse(program.text), "entry", *program.inputs, against=parse(text)).after


def optimized(text, pipeline):
    return str(tenbuf.optimize(parse(text), pipeline))


@pytest.mark.parametrize("name", PIPELINES)
def test_values_in_the_interpreter(name):
    first = list(PIPELINES).index(name) * 100
    for seed in range(first, first + 12):
        program = program_from_seed(seed)
        text = optimized(program.text, PIPELINES[name])
        assert "to_tensor" not in text and not re.search(r"tenbuf\.(?!arena_bytes|live_bytes)", text)
        after = check(program, text)
        assert not (FREE in PIPELINES[name] and after.leaks)


@needs_mlir
@pytest.mark.parametrize("name", USUAL)
def test_values_in_native_code(name):
    program = program_from_seed(7)
    results = run_native(optimized(program.text, USUAL[name]), "entry", *program.inputs).results
    for actual, expected in zip(
        results, tenbuf.run(parse(program.text), "entry", *program.inputs), strict=True
    ):
        assert_close(actual, expected)


def test_the_stages_add_up_to_the_pipeline():
    for seed in range(6):
        buffers = optimized(program_from_seed(seed).text, BUFFERIZE)
        assert optimized(buffers, f"{STAGES},canonicalize") == optimized(buffers, FREE)


@needs_mlir
@pytest.mark.parametrize("seed", range(5))
def test_mlir_opt_may_do_all_or_part_of_the_deallocation(seed):
    candidates = (program_from_seed(each, without=BEYOND_ITS_DEALLOCATION) for each in count(10 * seed))
    program = next(each for each in candidates if " cf." not in each.text)  # nor with a second return
    buffers = optimized(program.text, BUFFERIZE)
    assert not check(program, mlir_opt(buffers, f"--{FREE}")).leaks
    first, rest = STAGES.split(",", 1)
    lowered = optimized(mlir_opt(buffers, f"--{first}"), f"{rest},convert-bufferization-to-memref")
    assert "bufferization.dealloc" not in lowered and "bufferization.clone" not in lowered
    assert not check(program, lowered).leaks
