"""Tells how often each op of a function runs."""

from __future__ import annotations

from typing import NamedTuple

from tenbuf.analysis.aliases import AliasAnalysis
from tenbuf.analysis.live_ranges import LiveRanges
from tenbuf.bufferization.extents import Geometry
from tenbuf.errors import Location
from tenbuf.ir.indices import Index, is_tractable, unknown
from tenbuf.ir.nodes import Block, Operation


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


class Schedule(LiveRanges):
    """The live ranges of a function, and how often each of its ops runs."""

    def __init__(self, aliases: AliasAnalysis, scope: Operation, geometry: Geometry) -> None:
        super().__init__(aliases, scope)
        self.geometry = geometry
        self.frequencies: dict[Block, Frequency] = {}

    def frequency(self, op: Operation) -> Frequency:
        block = op.block
        assert block is not None and block.region is not None
        if block not in self.frequencies:
            own = Frequency(is_conditional=block is not block.region.blocks[0])
            if block in self.cycle_of:
                first = self.ops[self.cycle_of[block].start].block
                assert first is not None
                own = own._replace(runs=_unknown_trips(first.terminator.location))
            if block.parent is not self.scope:
                own = self.frequency(block.parent).times(self._of_regions(block.parent)).times(own)
            self.frequencies[block] = own
        return self.frequencies[block]

    def _of_regions(self, op: Operation) -> Frequency:
        flow = op.kind.flow
        if flow.is_branch or op.kind.is_terminator:
            return Frequency(is_conditional=len(op.regions) > 1)
        runs: Index = 1 if op.kind.inductions(op) else _unknown_trips(op.location)
        for induction in op.kind.inductions(op):
            lower, upper, step = map(self.geometry.form, induction[1:])
            trips = self.geometry.trips(induction)
            if trips is None and not (isinstance(step, int) and step > 0):
                return Frequency(_unknown_trips(op.location), is_parallel=not flow.is_for_like)
            runs *= (upper - lower + step - 1) // step if trips is None else trips
        runs = runs if is_tractable(runs) else _unknown_trips(op.location)
        return Frequency(runs, is_parallel=not flow.is_loop)


def _unknown_trips(location: Location | None) -> Index:
    return unknown(f"rounds(line {location.line})" if location else "rounds")
