"""Proves that what a pad's border holds makes no difference.

Every tensor computed from the pad gets an interior: for some axes, the range within which its elements do not
depend on the border. The proof holds if only interiors are ever read.

    %p = tensor.pad %t low[0, 0] high[1, 0]         // 3 rows become 4: the interior is rows 0 to 2
    %m = linalg.matmul ins(%a, %b) outs(%p)         // each row of %m needs only that row of %p
    %r = tensor.extract_slice %m[0, 0] [3, 4]       // within the interior
"""

from __future__ import annotations

from tenbuf.api import AffineMap, Dim, Index, Operation, Registry, Value, Window, inits
from tenbuf.api.analysis import is_speculatable
from tenbuf_linalg.ops.structured import Structured
from tenbuf_linalg.transforms.pad_hoisting.loops import LoopNest
from tenbuf_tensor.build import padding_of

Interior = dict[int, tuple[Index, Index]]  # by axis: offset and size


def require_unobserved_border(loops: LoopNest, source_shape: tuple[Index, ...]) -> None:
    pad, form = loops.pad, loops.info.form
    rows = enumerate(zip(*padding_of(pad), source_shape, strict=True))
    interior = {
        axis: (form(low), size) for axis, (low, high, size) in rows if (form(low), form(high)) != (0, 0)
    }
    interiors, pending = {pad.result: interior}, [pad.result] if interior else []
    while pending:
        value = pending.pop()
        for op, slot in value.uses():
            reached = _propagate(loops, op, slot, interiors[value])
            if reached is None or any(interiors.get(each, new) != new for each, new in reached.items()):
                raise loops.error(f"'{op.name}' may look at its border, which every iteration resets")
            pending += (each for each in reached if each not in interiors)
            interiors.update(reached)


def _propagate(loops: LoopNest, op: Operation, slot: int, interior: Interior) -> dict[Value, Interior] | None:
    """The interiors of the values that get this operand's elements; None if the border may be observed."""
    if op.kind.measured(op) is not None:
        return {}
    if op.name == "tensor.extract_slice":
        return {} if _stays_within(loops, Window.of(op), interior) else None
    if isinstance(op.kind, Structured):
        is_harmless = op.results and _has_speculatable_body(op, loops.info.run.context)
        return _through_maps(op, op.kind.nest(op).maps, slot, interior) if is_harmless else None
    owner = op.parent if op.kind.is_terminator else op
    if owner is None or owner is loops.ops[-1]:
        return None
    if owner.kind.flow.is_for_like and (owner is not op or slot in inits(op)):
        from_end = slot - len(op.operands)
        return {owner.body.args[from_end]: interior, owner.results[from_end]: interior}
    is_exit = owner is not op and not op.successors
    if owner.kind.flow.is_branch and is_exit and len(op.operands) == len(owner.results):
        return {owner.results[slot]: interior}
    return None


def _stays_within(loops: LoopNest, window: Window, interior: Interior) -> bool:
    info = loops.info
    for axis, (start, length) in interior.items():
        offset, size, stride = (info.form(part[axis]) for part in window)
        if stride != 1 or not (info.at_most(start, offset) and info.at_most(offset + size, start + length)):
            return False
    return True


def _through_maps(
    op: Operation, maps: tuple[AffineMap, ...], slot: int, interior: Interior
) -> dict[Value, Interior] | None:
    """The results' interiors; None unless each loop along a padded axis is an axis of every result too."""
    indices = {axis: maps[slot].results[axis] for axis in interior}
    if not all(isinstance(index, Dim) for index in indices.values()):
        return None
    reached = {}
    for result, map_ in zip(op.results, maps[-len(op.results) :], strict=True):
        axes = {index: axis for axis, index in enumerate(map_.results)}
        reached[result] = {axes[index]: interior[axis] for axis, index in indices.items() if index in axes}
        if len(reached[result]) != len(interior):
            return None
    return reached


def _has_speculatable_body(op: Operation, context: Registry) -> bool:
    """Whether the body cannot trap. On the border it will meet other numbers than before, zero among them."""
    (region,) = op.regions or op.kind.implied_regions(op, context)
    return all(map(is_speculatable, region.blocks[0]))
