"""Finds the arguments that a function only overwrites, and the others that a caller may pass in their place.

func.func private @f(%x, %out) {
  %h = linalg.exp ins(%x) outs(%empty)              // the last read of %x,
  %r = linalg.transpose ins(%h) outs(%out)          // ahead of the first write: %out may be %x
  return %r
}
"""

from __future__ import annotations

from operator import itemgetter
from typing import Final

from tenbuf.bufferization.facts import Facts
from tenbuf.bufferization.places import FROM_NOWHERE
from tenbuf.bufferization.plan import Summary
from tenbuf.bufferization.sites import Destination, Use
from tenbuf.ir.sets import IntSet

MAX_DESTINATIONS: Final = 16  # of one function, since each is compared with all arguments


def find_destinations(facts: Facts, summary: Summary) -> tuple[Destination, ...]:
    function = facts.root
    if (
        summary.boundary.owns_results
        or summary.writes.is_subset(summary.reads)
        or len(function.regions[0].blocks) > 1
    ):
        return ()
    kept = summary.escapes.union(summary.materializes)
    arguments, parameters = function.body.args, summary.boundary.parameters
    overwritten = summary.writes.minus(summary.reads).minus(kept)
    types = function.attrs["function_type"].results
    results: dict[int, int] = {}  # by argument
    for number, outcome in summary.outcomes.items():
        at = outcome.argument
        if (
            at is not None
            and outcome.is_argument
            and overwritten.has(at)
            and types[number] is arguments[at].type
        ):
            results.setdefault(at, number)
    if not results:
        return ()
    only_read = [at for at in parameters if not (summary.writes.has(at) or kept.has(at))]
    last_reads, found = _last_reads(facts), []
    for at in list(results)[:MAX_DESTINATIONS]:
        first = next(
            use for use in facts.tensors[arguments[at]].uses if use.writes or use.result or use.is_passed
        )
        alike = [other for other in only_read if arguments[other].type is arguments[at].type]
        may_be = _read_in_time(facts, {other: last_reads.get(other, 0) for other in alike}, first)
        found.append(Destination(at, results[at], parameters[at].type, frozenset(may_be)))
    return tuple(found)


def _last_reads(facts: Facts) -> dict[int, int]:
    """For each argument, the position of the last op that may read its memory."""
    by_sources: dict[IntSet, int] = {}
    for tensor in facts.tensors.values():
        for use in tensor.uses:
            if use.reads or use.writes or use.result:
                sources = tensor.home.buffer.sources
                by_sources[sources] = max(by_sources.get(sources, 0), use.site.start)
    last: dict[int, int] = {}
    seen = FROM_NOWHERE
    for sources, position in sorted(by_sources.items(), key=itemgetter(1), reverse=True):
        last.update(dict.fromkeys(sources.minus(seen).numbers(), position))
        seen = sources.union(seen)
    return last


def _read_in_time(facts: Facts, last_reads: dict[int, int], first: Use) -> list[int]:
    """The arguments of which each element is last read before `first`, or a later op, can write it."""
    body = facts.root.body
    outermost = first.site.op.ancestor_in(body)
    site = None if outermost is None else facts.site_of(outermost)
    assert site is not None
    if site.has_sites or site is not first.site or not first.writes:
        return [at for at, last in last_reads.items() if last < site.start]
    late = FROM_NOWHERE  # what the op may read after it has written there
    for use in site.uses:
        value = use.tensor.value
        is_asked_for = value.argument_of is body and value.index in last_reads
        if not (is_asked_for and site.elementwise(use.slot, first.slot)):
            late = use.tensor.home.buffer.sources.union(late)
    return [
        at
        for at, last in last_reads.items()
        if last < site.start or (last == site.start and not late.has(at))
    ]
