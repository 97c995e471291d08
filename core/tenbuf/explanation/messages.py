"""Puts a recorded reason into words."""

from __future__ import annotations

from typing import NamedTuple

from tenbuf.bufferization.reasons import Cause, Reason
from tenbuf.explanation.heap_usage import Event
from tenbuf.explanation.model import Note
from tenbuf.explanation.names import MAX_NAMES, name_at, name_of, op_name, spell_symbol
from tenbuf.ir.nodes import Operation
from tenbuf.locations import Location

OVERWRITTEN = "overwritten here"

# For each cause: how the sentence goes on after "%x is copied", and the label of the op that led to it.
COPIES = {
    Cause.STILL_READ: (", since {op} {writes} it while {needed} is still needed", OVERWRITTEN),
    Cause.OVERLAP: (", since {op} would overwrite what it has yet to read", "read and overwritten here"),
    Cause.ARGUMENT: (", since {op} {writes} it and {argument} is not donated", OVERWRITTEN),
    Cause.READ_ONLY: (", since {op} {writes} it and it lives in read-only memory", OVERWRITTEN),
    Cause.SELF_OVERLAP: (", since {op} {writes} it and its elements may share memory", OVERWRITTEN),
    Cause.REPEATED: (", since {op} {writes} it and the next round needs it intact", OVERWRITTEN),
    Cause.UNPUBLISHED: (
        ", since {op} {writes} more of a shared output than its thread publishes",
        OVERWRITTEN,
    ),
    Cause.LAYOUT: (", since {op} needs another layout or memory space", "needed here"),
    Cause.INSERTED: (" into place by {op}", "copied into place here"),
    Cause.TANGLED: (", since it may live in too many other buffers to keep track of", "passed on here"),
    Cause.CARRIED: (", since the loop cannot carry its buffer into the next round", "passed on here"),
    Cause.RETURNED: (
        ", since a result needs a buffer of its own, and it may live in {home}",
        "returned here",
    ),
    Cause.CONSUMED: (", since the program frees or keeps what {op} gives it", "handed over here"),
    Cause.MATERIALIZED: (
        ", since {op} {writes} it and its memory must keep a materialized value",
        OVERWRITTEN,
    ),
    Cause.REQUESTED: (", since {op} or an option asks for it", "copied here"),
}
SETTLED = " into {argument}, where this result must live on every path"
ALLOCATIONS = {
    Cause.SPARE: ("{op} swaps this buffer with the one it carries, to allocate only once", "swapped here"),
    Cause.POOL: ("temporaries take turns at offsets in this pool", "first needed here"),
    Cause.ARENA: ("the function's temporaries lie at offsets in this arena", "held throughout"),
}


class Description(NamedTuple):
    """Descriptions with one `pattern` differ only in their values and places. `subject` names the buffer."""

    cause: str
    message: str
    notes: tuple[Note, ...]
    subject: str
    pattern: tuple[str, ...]


def describe(event: Event, reason: Reason | None, function: Operation) -> Description:
    if event.movement is not None:
        op = op_name(event.op.location)
        kind, subject = event.movement.kind, name_at(event.op.location) or name_of(event.buffer)
        notes = _notes(("written here", event.op.location))
        return Description(
            kind, f"{op} writes {subject} as a {kind}, and computes nothing", notes, subject, (kind,)
        )
    if reason is None:
        notes = _notes(("written here", event.op.location))
        message = f"the program itself has this {op_name(event.op.location)}"
        return Description("own", message, notes, name_of(event.buffer), (message,))
    if event.kind == "copy":
        return _copy(event, reason, function)
    return _allocation(reason)


def _allocation(reason: Reason) -> Description:
    cause, subject = _spell_cause(reason.cause), _contents(reason)
    if reason.cause in ALLOCATIONS:
        sentence, label = ALLOCATIONS[reason.cause]
        message, notes = sentence.format(op=op_name(reason.defined)), _notes((label, reason.defined))
    elif reason.cause is Cause.NEW_VALUE:
        message = f"{subject} is a new value, and needs a buffer"
        notes = _notes(("computed here", reason.defined), ("its destination is still read here", reason.read))
    else:
        cause, message = "for-copy", f"{subject} needs a buffer"
        notes = _notes(("copied for this", reason.written or reason.defined))
    if guests := list(dict.fromkeys(map(_contents, reason.guests))):
        more = f" and {len(guests) - MAX_NAMES} more" if len(guests) > MAX_NAMES else ""
        message += f"; it is then reused for {', '.join(guests[:MAX_NAMES])}{more}"
        subject += f" and {len(guests)} more in turn"
    return Description(cause, message, notes, subject, (cause,))


def _contents(reason: Reason) -> str:
    if reason.cause in ALLOCATIONS:
        return f"the {_spell_cause(reason.cause)}"
    return _subject(reason) if reason.cause is Cause.NEW_VALUE else f"a copy of {_subject(reason)}"


def _copy(event: Event, reason: Reason, function: Operation) -> Description:
    sentence, label = COPIES.get(reason.cause, COPIES[Cause.REQUESTED])
    written = reason.written or event.op.location
    parameter = None if reason.argument is None else function.body.args[reason.argument]
    argument = f"argument {name_of(parameter)}" if parameter else "the argument that it lives in"
    if reason.cause is Cause.RETURNED and event.op.operands[-1].argument_of is function.body:
        sentence, argument = SETTLED, f"argument {name_of(event.op.operands[-1])}"
        parameter = None
    subject = _subject(reason)
    sharer = reason.needed if reason.needed and name_of(reason.needed) != subject else None
    if reason.obstacle:
        sentence += ", since {obstacle}"
    op, obstacle = op_name(written), reason.obstacle.why if reason.obstacle else ""
    message = f"{subject} is copied" + sentence.format(
        op=spell_symbol(reason.callee) if reason.callee else op,
        writes="may overwrite" if reason.callee else "overwrites",
        argument=argument,
        home=argument if parameter else "a constant, a view or another result",
        obstacle=obstacle,
        needed=f"{name_of(sharer)}, in the same memory," if sharer else "it",
    )
    notes = _notes(
        (label, written),
        ("still read here", reason.read),
        (
            "this argument is not donated",
            parameter.location if parameter and reason.cause is Cause.ARGUMENT else None,
        ),
        ("defined here", reason.defined),
        ("may live in this argument", parameter.location if parameter else None),
        ("because of this", reason.obstacle.location if reason.obstacle else None),
    )
    return Description(_spell_cause(reason.cause), message, notes, subject, (sentence, op, obstacle))


def _subject(reason: Reason) -> str:
    named = name_at(reason.defined, reason.value.index if reason.value else 0)
    return named or (f"a value of line {reason.defined.line}" if reason.defined else "a value")


def _spell_cause(cause: Cause) -> str:
    return cause.name.lower().replace("_", "-")


def _notes(*labelled: tuple[str, Location | None]) -> tuple[Note, ...]:
    """Each place keeps its first label."""
    found: dict[Location, Note] = {}
    for label, location in labelled:
        if location is not None:
            found.setdefault(location, Note(label, location))
    return tuple(found.values())
