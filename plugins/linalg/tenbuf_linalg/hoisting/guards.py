"""Keeps hoisted work from running when the loops that it left would not have."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from tenbuf.api import I1, Builder, Induction, IntegerAttr, Value
from tenbuf_scf.build import branch
from tenbuf_tensor import build as tensor

from tenbuf_linalg.hoisting.loops import Loops, ahead_of_loops, mapped

SIGNED_LESS = IntegerAttr(2)  # `slt`, as `arith.cmpi` numbers its predicates


class Guard:
    """Whether each of `inductions` takes at least one value."""

    def __init__(self, loops: Loops, inductions: Iterable[Induction]) -> None:
        self._doubtful = [each for each in inductions if not loops.facts.surely_runs(each)]
        bounds = ahead_of_loops(loops, [bound for each in self._doubtful for bound in each[1:3]])
        if bounds is None:
            raise loops.refusal("whether a loop runs at all cannot be told ahead of the loops")
        self._bounds = bounds

    def condition(self, b: Builder) -> Value | None:
        """None if they surely do."""
        mapping: dict[Value, Value] = {}
        self._bounds.copy(b, mapping)
        all_run = None
        for each in self._doubtful:
            lower, upper = map(b.index, mapped(mapping, each.lower, each.upper))
            runs = b.value("arith.cmpi", lower, upper, type=I1, predicate=SIGNED_LESS)
            all_run = runs if all_run is None else b.value("arith.andi", all_run, runs, type=I1)
        return all_run


def guarded(
    b: Builder, condition: Value | None, compute: Callable[[Builder], Value], otherwise: Value | None = None
) -> Value:
    """The computed tensor if the condition holds. If not: `otherwise`, or a tensor that no one may read."""
    if condition is None:
        return compute(b)
    computed: list[Value] = []

    def then(inner: Builder) -> list[Value]:
        computed.append(compute(inner))
        return computed

    def fallback(inner: Builder) -> list[Value]:
        type_ = computed[0].type
        return [otherwise or tensor.empty_of(inner, type_, [0] * type_.rank)]

    return branch(b, condition, then, fallback)[0]
