"""Puts the ops of one function in a row, and tells how often each runs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from tenbuf.bufferization.extents import Geometry
from tenbuf.errors import Location
from tenbuf.ir.graphs import components
from tenbuf.ir.indices import Index, is_tractable, unknown
from tenbuf.ir.nodes import Block, Operation, Region, Value


class Frequency(NamedTuple):
    """How often something runs; if it `is_conditional`, at most that."""

    runs: Index = 1
    is_conditional: bool = False
    is_parallel: bool = False

    def times(self, inner: Frequency) -> Frequency:
        return Frequency(
            self.runs * inner.runs,
            self.is_conditional or inner.is_conditional,
            self.is_parallel or inner.is_parallel,
        )


class Cycle(NamedTuple):
    """Steps that repeat, and the values that pass from one round to the next."""

    steps: range
    carried: Sequence[Value]


class Schedule:
    """A step is a position in `ops`. Functions and modules within `scope` are left out."""

    def __init__(self, scope: Operation, geometry: Geometry) -> None:
        self.scope, self.geometry = scope, geometry
        self.ops: list[Operation] = []
        self.steps: dict[Operation, range] = {}  # an op's own step, and those of the ops within it
        self.frequencies: dict[Block, Frequency] = {}
        self.cycles: list[Cycle] = []
        self._region(scope.regions[0], Frequency())

    def frequency(self, op: Operation) -> Frequency:
        assert op.block is not None
        return self.frequencies[op.block]

    def _region(self, region: Region, outer: Frequency) -> None:
        groups = list(components(region.blocks[:1], lambda block: block.successors))
        for number, blocks in enumerate(reversed(groups)):
            start, own = len(self.ops), Frequency(is_conditional=number > 0)
            repeats = len(blocks) > 1 or blocks[0] in blocks[0].successors
            if repeats:
                own = own._replace(runs=_rounds(blocks[0].terminator.location))
            for block in blocks:
                self._block(block, outer.times(own))
            if repeats:
                carried = [argument for block in blocks for argument in block.args]
                self.cycles.append(Cycle(range(start, len(self.ops)), carried))

    def _block(self, block: Block, frequency: Frequency) -> None:
        self.frequencies[block] = frequency
        for op in block:
            if op.kind.is_function or op.kind.is_symbol_table:
                continue
            start = len(self.ops)
            self.ops.append(op)
            if op.regions:
                inner = frequency.times(self._of_regions(op))
                for region in op.regions:
                    self._region(region, inner)
            self.steps[op] = range(start, len(self.ops))
            if op.kind.flow.is_loop:
                self.cycles.append(Cycle(self.steps[op], op.body.args))

    def _of_regions(self, op: Operation) -> Frequency:
        flow = op.kind.flow
        if flow.is_branch or op.kind.is_terminator:
            return Frequency(is_conditional=len(op.regions) > 1)
        runs: Index = 1 if op.kind.inductions(op) else _rounds(op.location)
        for induction in op.kind.inductions(op):
            lower, upper, step = map(self.geometry.form, induction[1:])
            trips = self.geometry.trips(induction)
            if trips is None and not (isinstance(step, int) and step > 0):
                return Frequency(_rounds(op.location), is_parallel=not flow.is_for_like)
            runs *= (upper - lower + step - 1) // step if trips is None else trips
        runs = runs if is_tractable(runs) else _rounds(op.location)
        return Frequency(runs, is_parallel=not flow.is_loop)


def _rounds(location: Location | None) -> Index:
    return unknown(f"rounds(line {location.line})" if location else "rounds")
