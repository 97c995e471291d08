"""Proves that what a pad's border holds makes no difference.

Every tensor computed from the pad gets a frame: for some axes, the range outside which its elements may
depend on the border. The proof holds if nothing outside a frame is ever looked at.
"""

from __future__ import annotations

from tenbuf.api import AffineMap, Dim, Index, Operation, Registry, Value, Window, inits, is_speculatable
from tenbuf_linalg.ops.structured import Structured
from tenbuf_linalg.transforms.pad_hoisting.loops import Loops
from tenbuf_linalg.transforms.pad_hoisting.pads import margins

Frame = dict[int, tuple[Index, Index]]  # by axis: offset and size


def require_idle_border(loops: Loops, interior: tuple[Index, ...]) -> None:
    """`interior` is the shape of the pad's source."""
    pad, form = loops.pad, loops.facts.form
    rows = enumerate(zip(*margins(pad), interior, strict=True))
    frame = {axis: (form(low), size) for axis, (low, high, size) in rows if (form(low), form(high)) != (0, 0)}
    frames, pending = {pad.result: frame}, [pad.result] if frame else []
    while pending:
        value = pending.pop()
        for op, slot in value.uses():
            reached = _reached(loops, op, slot, frames[value])
            if reached is None or any(frames.get(each, new) != new for each, new in reached.items()):
                raise loops.refusal(f"'{op.name}' may look at its border, which every iteration resets")
            pending += (each for each in reached if each not in frames)
            frames.update(reached)


def _reached(loops: Loops, op: Operation, slot: int, frame: Frame) -> dict[Value, Frame] | None:
    """The frames that an operand's frame leads to; None if the op lets the border out."""
    if op.kind.measured(op) is not None:
        return {}
    if op.name == "tensor.extract_slice":
        return {} if _stays_within(loops, Window.of(op), frame) else None
    if isinstance(op.kind, Structured):
        is_harmless = op.results and _has_speculatable_body(op, loops.facts.run.context)
        return _through_maps(op, op.kind.nest(op).maps, slot, frame) if is_harmless else None
    holder = op.parent if op.kind.is_terminator else op
    if holder is None or holder is loops.ops[-1]:
        return None
    if holder.kind.flow.is_for_like and (holder is not op or slot in inits(op)):
        from_end = slot - len(op.operands)
        return {holder.body.args[from_end]: frame, holder.results[from_end]: frame}
    if holder.kind.flow.is_branch and holder is not op and not op.successors:
        return {holder.results[slot]: frame}
    return None


def _stays_within(loops: Loops, window: Window, frame: Frame) -> bool:
    facts = loops.facts
    for axis, (start, length) in frame.items():
        offset, size, stride = (facts.form(part[axis]) for part in window)
        if stride != 1 or not (facts.at_most(start, offset) and facts.at_most(offset + size, start + length)):
            return False
    return True


def _through_maps(
    op: Operation, maps: tuple[AffineMap, ...], slot: int, frame: Frame
) -> dict[Value, Frame] | None:
    """A loop that runs along a framed axis must run along an axis of every result as well."""
    indices = {axis: maps[slot].results[axis] for axis in frame}
    if not all(isinstance(index, Dim) for index in indices.values()):
        return None
    reached = {}
    for result, map_ in zip(op.results, maps[-len(op.results) :], strict=True):
        axes = {index: axis for axis, index in enumerate(map_.results)}
        reached[result] = {axes[index]: frame[axis] for axis, index in indices.items() if index in axes}
        if len(reached[result]) != len(frame):
            return None
    return reached


def _has_speculatable_body(op: Operation, context: Registry) -> bool:
    """The body will meet other numbers on the border than it did, zero among them."""
    (region,) = op.regions or op.kind.implied_regions(op, context)
    return all(map(is_speculatable, region.blocks[0]))
