"""Keeps hoisted work from running when the loops that it left would not have.

%runs = arith.cmpi slt, %lower, %upper
%tile = scf.if %runs { tensor.pad ... } else { tensor.empty(%c0) }
"""

from __future__ import annotations

from collections.abc import Callable, Iterable

from tenbuf.api import I1, INDEX, Builder, Induction, Mixed, TensorType, Value, Window
from tenbuf_affine.build import compare
from tenbuf_linalg.transforms.pad_hoisting.loops import LoopNest, invariant_slice, mapped
from tenbuf_scf.build import branch, loop
from tenbuf_tensor import build as tensor


class Guard:
    """Whether each of `inductions` takes at least one value."""

    def __init__(self, loops: LoopNest, inductions: Iterable[Induction]) -> None:
        self._maybe_empty = [each for each in inductions if not loops.info.surely_runs(each)]
        bounds = invariant_slice(loops, [bound for each in self._maybe_empty for bound in each[1:3]])
        if bounds is None:
            raise loops.error("whether a loop runs at all cannot be told ahead of the loops")
        self._bounds = bounds

    def condition(self, b: Builder) -> Value | None:
        """An `i1` that says so, or None if they surely do."""
        mapping: dict[Value, Value] = {}
        self._bounds.copy(b, mapping)
        all_run = None
        for each in self._maybe_empty:
            runs = compare(b, "slt", *mapped(mapping, each.lower, each.upper))
            all_run = runs if all_run is None else b.value("arith.andi", all_run, runs, type=I1)
        return all_run


def guarded(b: Builder, runs: Value | None, compute: Callable[[Builder], Value], otherwise: Value) -> Value:
    if runs is None:
        return compute(b)
    return branch(b, runs, lambda inner: [compute(inner)], lambda _: [otherwise])[0]


def guarded_tile(
    b: Builder, runs: Value | None, type: TensorType, compute: Callable[[Builder], Value]
) -> Value:
    """The tile, or one with no element if the loops do not run. So cast it to `type` only within them."""
    if runs is None:
        return compute(b)
    if not type.is_static:
        return guarded(b, runs, compute, tensor.empty_of(b, type, [0] * type.rank))
    sizes = [size or 0 for size in type.shape]
    buffer = tensor.empty(b, zero_sizes_unless(b, runs, sizes), type.element, type.encoding)
    window = Window.at([0] * type.rank, sizes)
    return guarded_fill(
        b, runs, buffer, lambda inner, dest: tensor.insert_slice(inner, compute(inner), dest, window)
    )


def guarded_fill(
    b: Builder, runs: Value | None, dest: Value, fill: Callable[[Builder, Value], Value]
) -> Value:
    """`dest`, filled if `runs`. A loop of one trip or none keeps one buffer, where a branch has two."""
    if runs is None:
        return fill(b, dest)
    return loop(
        b, 0, zero_unless(b, runs, 1), 1, [dest], lambda inner, _, carried: [fill(inner, carried[0])]
    )[0]


def zero_sizes_unless(b: Builder, runs: Value, sizes: Mixed) -> Mixed:
    """Sizes that come to no element, and so take no memory, if the loops do not run."""
    if all(isinstance(size, int) for size in sizes):
        return [*(zero_unless(b, runs, size) for size in sizes[:1]), *sizes[1:]]
    return [size if isinstance(size, int) else zero_unless(b, runs, size) for size in sizes]


def zero_unless(b: Builder, runs: Value, number: int | Value) -> Value:
    return b.value("arith.select", runs, b.index(number), b.index(0), type=INDEX)
