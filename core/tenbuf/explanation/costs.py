"""Sums a size over all the times that an op runs: through loops, branches and calls."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence

from tenbuf.analysis.arithmetic import coefficient
from tenbuf.analysis.symbolic_bounds import leaves
from tenbuf.explanation.heap_usage import HeapUsage
from tenbuf.explanation.names import function_name
from tenbuf.explanation.sizes import Sizes, from_terms, is_manageable, total
from tenbuf.ir.indices import (
    MAX_INDEX,
    Index,
    applied,
    atoms,
    product_of,
    select,
    substitute,
    terms_of,
    unknown,
)
from tenbuf.ir.nodes import Block, Operation, Value
from tenbuf.locations import Location

BRANCHES = "every branch is counted as taken"
MAX_ENUMERATED = 8192  # iterations times atoms, in a sum that has no closed form
CALLS_PER_OP = 16  # that are followed in all, so that the time stays linear
TILE = "tile"  # stands for the size of a loop's tile: its step, or what is left in the last iteration

Key = tuple[Operation, Index]  # a function, and a cost of each call of it


class Costs:
    def __init__(self, heap: HeapUsage, sizes: Sizes) -> None:
        self.heap, self.sizes, self.formulas = heap, sizes, sizes.formulas
        self._per_call: dict[tuple[Block, Index], Index] = {}
        self._totals: dict[Key, Index] = {}
        self._calls_left = CALLS_PER_OP * (sum(usage.end for usage in heap.functions.values()) + 1024)

    def of(self, function: Operation, op: Operation, size: Index = 1) -> Index:
        """The sum of `size` over all runs of the op, in one call of each entry function."""
        parts = self._parts(function, self.per_call(function, op, size))
        return total([factor * self._over_calls(key) for factor, key in parts])

    def _parts(self, function: Operation, cost: Index) -> list[tuple[int, Key]]:
        """The cost as a sum of multiples of plain formulas, whose sums over all calls many costs share."""
        if not isinstance(cost, int) and self.sizes.is_positive_sum(cost):
            return [(factor, (function, product_of(each))) for each, factor in terms_of(cost).items()]
        factor, rest = _factored(cost)
        return [(factor, (function, rest))] if factor else []

    def per_call(self, function: Operation, op: Operation, size: Index = 1) -> Index:
        """The sum over one call of the op's function, as a formula of its parameters."""
        factor, rest = _factored(size)
        block = op.block
        assert block is not None
        if (block, rest) not in self._per_call:
            cost, around = rest, block
            while True:
                cost = self._over_block(function, around, cost)
                if around.parent is function or around.parent.block is None:
                    break
                cost, around = self._over_region(around, cost), around.parent.block
            self._per_call[block, rest] = self.sizes.largest(cost)
        return factor * self._per_call[block, rest]

    def _over_block(self, function: Operation, block: Block, cost: Index) -> Index:
        schedule = self.heap.functions[function].schedule
        if block.region is not None and block is not block.region.blocks[0]:
            self.sizes.caveats.add(BRANCHES)
        if block not in schedule.cycle_of:
            return cost
        first = schedule.ops[schedule.cycle_of[block].start].block
        assert first is not None
        return self.sizes.largest(cost) * self._unknown_trips(first.terminator.location)

    def _over_region(self, block: Block, cost: Index) -> Index:
        op = block.parent
        if op.kind.flow.is_branch or op.kind.is_terminator:
            return self._in_branch(op, block, cost) if len(op.regions) > 1 else cost
        if op.kind.region_condition(op, 0, self.formulas.form) is not None:
            return self._in_branch(op, block, cost)
        if not (inductions := op.kind.induction_formulas(op, self.formulas.form)):
            return self.sizes.largest(cost) * self._unknown_trips(op.location)
        for induction in inductions:
            cost = self._over_loop(cost, *induction)
        return cost if is_manageable(cost) else self._unknown_trips(op.location)

    def _unknown_trips(self, location: Location | None) -> Index:
        """A count that only the run can tell. Bounds may be over it, so that the rest of a cost gets one."""
        name = f"rounds(line {location.line})" if location else "rounds"
        self.formulas.ranges.limit(name, 0, MAX_INDEX)
        self.formulas.bounds.invariants.add(name)
        return unknown(name)

    def _in_branch(self, op: Operation, block: Block, cost: Index) -> Index:
        """A condition counts if the sizes decide it, or the induction variables that are summed over next."""
        test = op.kind.region_condition(op, op.regions.index(block.region), self.formulas.form)
        if test is not None:
            test = self.formulas.bounds.simplified(test)
            if all(map(self._is_induction, leaves(test))) or self.formulas.at_most(0, test):
                return self.formulas.bounds.simplified(select(test, cost, 0))
        self.sizes.caveats.add(BRANCHES)
        return cost

    def _is_induction(self, atom: Hashable) -> bool:
        loop = atom.block.parent if isinstance(atom, Value) else None
        inductions = loop.kind.induction_formulas(loop, self.formulas.form) if loop else ()
        return any(each[0] is atom for each in inductions)

    def _over_loop(self, cost: Index, variable: Value, lower: Index, upper: Index, step: Index) -> Index:
        trips = self.formulas.trips_between(lower, upper, step)
        if variable not in leaves(cost):
            return cost * trips
        if (parts := _linear(cost, variable)) is not None:
            return (parts[0] + parts[1] * lower) * trips + parts[1] * step * (trips * (trips - 1) // 2)
        if variable not in leaves(by_tile := _by_tile(cost, upper - unknown(variable), step)):
            span = self.sizes.not_negative(upper - lower)
            if (parts := _linear(by_tile, TILE)) is not None:
                return parts[0] * trips + parts[1] * span
            full, last = [substitute(by_tile, {TILE: size}) for size in (step, span % step)]
            return full * (span // step) + last * (trips - span // step)
        if isinstance(trips, int) and trips * len(list(atoms(cost))) <= MAX_ENUMERATED:
            return total([substitute(cost, {variable: lower + at * step}) for at in range(trips)])
        return self.sizes.largest(cost) * trips

    def _over_calls(self, wanted: Key) -> Index:
        """The sum of a function's cost over all its calls. Those of its callers are worked out first."""
        if wanted in self._totals:
            return self._totals[wanted]
        pending, shares = [wanted], dict[Key, list[tuple[int, Key]]]()
        while pending:
            key = pending[-1]
            function, cost = key
            if key in self._totals:
                pending.pop()
            elif key in shares:
                own = self.sizes.at_entry(cost) if function in self.heap.entries else 0
                found = total([own, *[factor * self._totals[at] for factor, at in shares[key]]])
                self._totals[key] = (
                    found if is_manageable(found) else unknown(f"calls({function_name(function)})")
                )
            elif function in self.heap.recursive or (self.heap.calls_of(function) and self._calls_left < 0):
                self._totals[key] = cost * unknown(f"calls({function_name(function)})")
            else:
                shares[key] = [
                    part for call in self.heap.calls_of(function) for part in self._share(key, call)
                ]
                self._calls_left -= len(shares[key])
                pending += [at for _, at in shares[key]]
        return self._totals[wanted]

    def _share(self, key: Key, call: Operation) -> list[tuple[int, Key]]:
        """What one call adds to a call of the function that it is in."""
        caller, cost = self.heap.callers[call], self.sizes.in_caller(key[1], key[0], call)
        if not is_manageable(cost):
            cost = unknown(f"size({function_name(key[0])})")
        elif call.block is not caller.body:
            cost = self.sizes.not_negative(cost)
        return self._parts(caller, self.per_call(caller, call, cost))


def _factored(cost: Index) -> tuple[int, Index]:
    """A number and a formula whose product is the cost, so that costs of one form share their sums."""
    if isinstance(cost, int):
        return cost, 1
    factor = math.gcd(*cost.terms.values())
    return factor, from_terms({monomial: each // factor for monomial, each in terms_of(cost).items()})


def _linear(cost: Index, atom: Hashable) -> tuple[Index, Index] | None:
    """`a` and `b` such that the cost is `a + b * atom`, if there are such."""
    slope = coefficient(cost, atom)
    rest = cost - slope * unknown(atom)
    return None if atom in leaves(slope) + leaves(rest) else (rest, slope)


def _by_tile(cost: Index, left: Index, step: Index) -> Index:
    """The cost with `TILE` for `min(step, left)`, however that is shifted, as in `min(%i + 8, %n) - %i`."""

    def apply(function: str, arguments: Sequence[Index]) -> Index:
        if function == "min" and len(arguments) == 2:
            for first, second in (arguments, arguments[::-1]):
                if first - second == step - left:
                    return first - step + unknown(TILE)
        return applied(function, arguments)

    return substitute(cost, {}, apply) if step != 0 else cost
