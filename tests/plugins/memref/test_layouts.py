"""View types against MLIR's verifiers, and layout claims against actual addresses."""

import itertools
import math
import random
import re
import subprocess

import numpy as np
import pytest
from support.mlir import LLVM_BIN, needs_mlir

import tenbuf
from tenbuf.api import (
    F32,
    Builder,
    MemRefType,
    StridedLayout,
    VerifyError,
    Window,
    collapsed_type,
    conforms,
    expanded_type,
    is_contiguous,
    subview_type,
)
from tenbuf.ir.layouts import common_type
from tenbuf.ir.types import row_major_strides
from tenbuf_memref import build
from tenbuf_memref.traits import collapsed_shape

CONTEXT = tenbuf.Context()
CASES = 600


def random_shape(rng, rank):
    return tuple(rng.choice([0, 1, 1, 1, 2, 3, 4, None, None]) for _ in range(rank))


def random_type(rng, shape):
    if rng.random() < 0.25:
        return MemRefType(shape, F32)
    strides = [rng.choice([stride, stride, stride, None, 1, 4, 12]) for stride in row_major_strides(shape)]
    return MemRefType(shape, F32, StridedLayout(strides, rng.choice([0, 0, 5, None])))


def random_groups(rng, shape):
    rank = len(shape)
    if set(shape) <= {1} and rng.random() < 0.5:
        return ()
    cuts = [0, *(cut for cut in range(1, rank) if rng.random() < 0.4), rank]
    return tuple(tuple(range(low, high)) for low, high in itertools.pairwise(cuts) if high)


def spell(numbers):
    return f"[{', '.join('%n' if number is None else str(number) for number in numbers)}]"


def random_window(rng):
    source = random_type(rng, tuple(rng.choice([1, 9, 9, None]) for _ in range(rng.randint(0, 4))))
    offsets = tuple(rng.choice([0, None] if size == 1 else [0, 0, 2, None]) for size in source.shape)
    sizes = tuple(rng.choice([1, 1, 0, None] + [2, 3] * (size != 1)) for size in source.shape)
    steps = tuple(rng.choice([1, 1, 2, None]) for _ in sizes)
    shape = tuple(size for size in sizes if size != 1 or rng.random() < 0.5)
    return source, (offsets, sizes, steps), shape


def subview(rng):
    source, window, shape = random_window(rng)
    text = f"subview %m{' '.join(map(spell, window))} : {source} to"
    return source, text, subview_type(source, *window, shape)


def expansion(rng):
    shape = random_shape(rng, rng.randint(0, 4))
    groups = random_groups(rng, shape)
    source = random_type(rng, collapsed_shape(MemRefType(shape, F32), groups))
    text = f"expand_shape %m {[*map(list, groups)]} output_shape {spell(shape)} : {source} into"
    return source, text, expanded_type(source, groups, shape)


def collapse(rng):
    source = random_type(rng, random_shape(rng, rng.randint(1, 4)))
    groups = random_groups(rng, source.shape)
    result = collapsed_type(source, groups, collapsed_shape(source, groups), proven=False)
    text = f"collapse_shape %m {[*map(list, groups)]} : {source} into"
    return (source, text, result) if result else collapse(rng)


def cast(rng):
    source = random_type(rng, random_shape(rng, rng.randint(0, 3)))
    return source, f"cast %m : {source} to", source.with_shape(rng.choice([n, None]) for n in source.shape)


def program(source, text, result):
    return f"func.func @f(%m: {source}, %n: index) {{ %r = memref.{text} {result} return }}"


def refused_by_mlir(programs):
    command = [LLVM_BIN / "mlir-opt", "--split-input-file"]
    done = subprocess.run(command, input="\n// -----\n".join(programs), capture_output=True, text=True)
    return {programs[int(line) // 2] for line in re.findall(r"<stdin>:(\d+):\d+: error", done.stderr)}


def is_refused(text):
    try:
        tenbuf.parse(text, context=CONTEXT)
    except VerifyError:
        return True
    return False


@needs_mlir
@pytest.mark.parametrize("make", [expansion, collapse])
def test_mlir_takes_the_types_that_we_infer(make):
    rng = random.Random(0)
    programs = [program(*make(rng)) for _ in range(CASES)]
    assert not refused_by_mlir(programs)
    assert not [*filter(is_refused, programs)]


@needs_mlir
@pytest.mark.parametrize("make", [subview, expansion, collapse, cast])
def test_we_refuse_the_types_that_mlir_refuses(make):
    rng = random.Random(1)
    cases = (make(rng) for _ in range(CASES))
    programs = [program(source, text, random_type(rng, result.shape)) for source, text, result in cases]
    refused = refused_by_mlir(programs)
    assert 0 < len(refused) < len(programs)
    assert set(filter(is_refused, programs)) == refused


def built(source, make):
    """A function whose body `make(builder, buffer, index)` builds."""
    module = tenbuf.parse(f"func.func @f(%m: {source}, %n: index) {{ return }}", context=CONTEXT)
    body = module.op.body.first.body
    make(Builder(CONTEXT).before(body.last), *body.args)
    return str(module).replace("\n", " ")


@needs_mlir
def test_mlir_takes_the_subviews_that_we_build():
    def make(builder, buffer, n):
        parts = ([n if item is None else item for item in part] for part in window)
        assert build.subview(builder, buffer, Window(*parts), shape).type is subview_type(
            source, *window, shape
        )

    rng, programs = random.Random(0), []
    for _ in range(CASES):
        source, window, shape = random_window(rng)
        programs.append(built(source, make))
    assert any("reinterpret_cast" in text for text in programs)
    assert not refused_by_mlir(programs)


@needs_mlir
def test_mlir_takes_the_casts_that_we_build():
    def make(builder, buffer, n):
        assert build.cast(builder, buffer, target).type is target

    rng, programs = random.Random(0), []
    for _ in range(CASES):
        source = random_type(rng, random_shape(rng, rng.randint(0, 3)))
        target = random_type(rng, tuple(rng.choice([size, None]) for size in source.shape))
        programs.append(built(source, make))
    assert any("reinterpret_cast" in text for text in programs)
    assert not refused_by_mlir(programs)


def addresses(shape, strides, offset):
    return offset + np.tensordot(np.array(strides, int), np.indices(shape), 1)


def instance(rng, type_):
    """The shape, strides and offset of some buffer of this type."""
    shape = tuple(rng.randint(1, 3) if size is None else size for size in type_.shape)
    strides, offset = type_.with_shape(shape).strides_and_offset()
    strides = [rng.randint(1, 9) if stride is None else stride for stride in strides]
    return shape, strides, rng.randint(1, 9) if offset is None else offset


def fits(shape, strides, offset, type_):
    """Whether the numbers that the type gives lead to the same addresses."""
    claimed, start = type_.with_shape(shape).strides_and_offset()
    claimed = [real if claim is None else claim for claim, real in zip(claimed, strides, strict=True)]
    believed = addresses(shape, claimed, offset if start is None else start)
    return np.array_equal(believed, addresses(shape, strides, offset))


def test_what_conforms_has_the_claimed_addresses():
    rng, claims = random.Random(2), 0
    for _ in range(4000):
        shape = random_shape(rng, rng.randint(1, 3))
        actual, other = random_type(rng, shape), random_type(rng, shape)
        loose = random_type(rng, tuple(rng.choice([size, None]) for size in shape))
        common = common_type([actual, other])
        assert conforms(actual, common)
        for wanted in (other, loose, common):
            if conforms(actual, wanted):
                claims += wanted is not common
                assert fits(*instance(rng, actual), wanted), (actual, wanted)
    assert claims > 500


def test_a_proven_collapse_keeps_the_addresses():
    rng, claims = random.Random(3), 0
    for _ in range(4000):
        source = random_type(rng, random_shape(rng, rng.randint(1, 4)))
        groups = random_groups(rng, source.shape)
        shape, strides, offset = instance(rng, source)
        before = addresses(shape, strides, offset).ravel()
        if is_contiguous(source):
            assert (np.diff(before) == 1).all(), source
        if (result := collapsed_type(source, groups, collapsed_shape(source, groups))) and before.size:
            claims += 1
            sizes = [math.prod(shape[axis] for axis in group) for group in groups]
            steps = [strides[max((a for a in group if shape[a] > 1), default=0)] for group in groups]
            assert np.array_equal(addresses(sizes, steps, offset).ravel(), before), (source, groups)
            assert fits(sizes, steps, offset, result), (source, groups)
    assert claims > 500
