"""The one number that a memory budget limits, and the buffers behind it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tenbuf.analysis.size_bounds import Unbounded
from tenbuf.analysis.symbolic_bounds import is_parameter, leaves
from tenbuf.bufferization.run import Run
from tenbuf.errors import Diagnostic, spell_bytes
from tenbuf.explanation.assembly import profiles_of
from tenbuf.explanation.heap_usage import HeapUsage
from tenbuf.explanation.measurement import Measurement
from tenbuf.explanation.model import Holding, Profile, fullest
from tenbuf.explanation.names import function_name
from tenbuf.explanation.sizes import typical
from tenbuf.locations import Location
from tenbuf.module import Module

MAX_LISTED = 8


class Footprint(NamedTuple):
    """The most that an entry function holds: its heap, or else its workspace and result buffers.

    If that has no bound, `bytes` is for typical sizes, and `no_bound` says why.
    """

    bytes: int
    function: str = ""
    location: Location | None = None
    no_bound: str = ""


def footprint_of(run: Run) -> Footprint:
    """For a finished run. Dynamic sizes count at their bounds."""
    heap, bounds = HeapUsage(run), run.size_bounds()
    measurement, found = Measurement(heap, {}), [Footprint(0)]
    for function in [each for each in heap.functions if each in heap.entries]:
        held = measurement.held(measurement.general, function)
        bound: int | Unbounded | str = "it depends on data, on a recursion or on an unknown type"
        if all(map(is_parameter, leaves(held))):
            bound = bounds.upper_bound(held)
        size, why = (bound, "") if isinstance(bound, int) else (typical(held), str(bound))
        found.append(Footprint(size, function_name(function), function.location, why))
    return max(found, key=lambda each: (bool(each.no_bound), each.bytes))


def notes_on_peak(run: Run, function: str, source: Module) -> list[Diagnostic]:
    """A note for each of the largest buffers at a function's peak, as `source` names them."""
    profiles = {each.function: each for each in profiles_of(run, source)}
    profile = profiles[function]
    supplied = [each for each in profile.holdings if not each.is_heap]
    held = supplied if profile.workspace is not None else profile.live_at_peak
    live = sorted(_buffers(held, profile.peak_step, profiles), key=lambda each: -each[0])
    notes = [Diagnostic("note", f"{name} holds {spell_bytes(size)}", where) for size, name, where in live]
    if rest := live[MAX_LISTED:]:
        notes[MAX_LISTED:] = [
            Diagnostic("note", f"{len(rest)} more hold {spell_bytes(sum(each[0] for each in rest))}")
        ]
    if profile.result_buffers is not None:
        notes.append(Diagnostic("note", f"the result buffers hold {profile.result_buffers.as_bytes}"))
    return notes


def _buffers(
    held: Sequence[Holding], step: int, profiles: dict[str, Profile]
) -> Iterator[tuple[int, str, Location | None]]:
    """Looks into pools, arenas and calls."""
    for each in held:
        if each.parts:
            at, parts = fullest(each.parts)
            yield from _buffers(parts, at, profiles)
        elif not each.type and (callee := profiles.pop(each.callee or "", None)) is not None:
            yield from _buffers(callee.live_at_peak, callee.peak_step, profiles)
        else:
            value = each.value_at(step)
            yield each.size.estimate, f"{value.name} ({value.part_of or value.type})", value.location
