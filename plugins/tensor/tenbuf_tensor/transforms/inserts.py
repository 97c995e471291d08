"""After the analysis: finds the inserts that copy nothing, and warns of those that copy too much."""

from tenbuf.api import Cause, Diagnostic, Obstacle, Reason, Run
from tenbuf_tensor.state import InPlaceInserts


def find_in_place_inserts(run: Run) -> None:
    """An insert needs no copy if its source already lives in its window.

    %s = tensor.extract_slice %t[%i] [4] [1]
    %v = linalg.fill ins(%x) outs(%s)                   // in place, so it writes %t[%i]
    %r = tensor.insert_slice %v into %t[%i] [4] [1]     // has nothing left to do
    """
    analysis, in_place = run.analysis, run.state(InPlaceInserts)
    for op, place in analysis.inserts.items():
        if place is None:
            in_place.add(op)
        elif (interface := run.interface(op)) and (slot := interface.inserted(op)) is not None:
            source, moved = op.operands[slot], getattr(place.buffer.allocated_by, "reason", None)
            obstacle = in_place.obstacles.get(op) or _window_in_use(moved)
            in_place.reasons[op] = Reason(
                Cause.INSERTED, source, source.location, op.location, obstacle=obstacle
            )


def _window_in_use(moved: Reason | None) -> Obstacle:
    """The obstacle for a source that had its window as destination, but that the analysis `moved` out."""
    if moved and moved.read:
        return Obstacle("its window still holds a value that is read later", moved.read)
    return Obstacle("its window is not free to write, or has the wrong layout, when it is computed")


def warn_of_copies_in_loops(run: Run) -> None:
    for op in run.analysis.inserts:
        reason = run.analysis.copy_reason(op, 1)
        if reason is None or reason.cause not in (Cause.STILL_READ, Cause.OVERLAP, Cause.REPEATED):
            continue
        if run.analysis.repeats(op):
            where = reason.read or reason.defined
            why = (
                "its old value is still read here"
                if reason.read
                else "every iteration starts from this value"
            )
            message = f"the whole {op.operands[1].type} is copied on every iteration"
            run.warn(
                f"{message}: this '{op.name}' cannot be in place", op.location, Diagnostic("note", why, where)
            )
