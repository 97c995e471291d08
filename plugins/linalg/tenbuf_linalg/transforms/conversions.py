"""Lets an elementwise op write over an input that dies in it, if their element types have one width.

A memref cannot change its element type, so both become views of one buffer of bytes:

    %bytes = memref.alloc() : memref<64xi8>
    %a = memref.view %bytes[%c0][] : memref<64xi8> to memref<16xf32>
    %b = memref.view %bytes[%c0][] : memref<64xi8> to memref<16xi32>
    linalg.generic ins(%a) outs(%b) { arith.fptosi }
"""

from __future__ import annotations

from itertools import combinations
from math import prod

from tenbuf.api import (
    I8,
    UNCHANGED,
    Access,
    Bufferizable,
    Capture,
    FloatType,
    IntegerType,
    MemRefType,
    Operation,
    Run,
    Value,
    byte_size,
    identity_type,
    natural_alignment,
)
from tenbuf.api.analysis import Motion, starts_task, viewed
from tenbuf_affine.build import apply

MAX_USES = 256  # of a buffer and its views, past which it is left alone
RESHAPES = ("memref.cast", "memref.collapse_shape", "memref.expand_shape")


def convert_in_place(run: Run) -> object:
    elements = {buffer.type.element for buffer in run.owned}
    if not any(_have_one_width(first, second) for first, second in combinations(elements, 2)):
        return UNCHANGED
    order, names = Motion(), run.overriding("elementwise")
    outcome: object = UNCHANGED
    for op in run.ops(lambda kind: kind.name in names):
        interface = run.interface(op)
        buffers = {slot: value for slot, value in enumerate(op.operands) if value.type.is_memref}
        if interface is None or len({value.type.element for value in buffers.values()}) < 2:
            continue
        written = [slot for slot in buffers if interface.writes(op, slot)]
        if len(written) != 1 or interface.reads(op, written[0]):
            continue
        for value in buffers.values():
            if _can_share(run, order, interface, op, value, written[0]):
                _share(run, viewed(value), viewed(op.operands[written[0]]))
                outcome = None
                break
    return outcome


def _can_share(
    run: Run, order: Motion, interface: Bufferizable, op: Operation, source: Value, slot: int
) -> bool:
    """Whether the op is the last to use `source`, the first to use operand `slot`, and can overlap them."""
    dest = op.operands[slot]
    if (
        not _have_one_width(source.type.element, dest.type.element)
        or source.type.space is not dest.type.space
    ):
        return False
    if not _is_whole_allocation(run, source, op) or not _is_whole_allocation(run, dest, op):
        return False
    old, new = viewed(source), viewed(dest)
    if (
        old is new
        or new.type.element is not dest.type.element
        or not order.precedes(_maker(old), _maker(new))
    ):
        return False
    for at, value in enumerate(op.operands):
        is_shared = value.type.is_memref and at != slot and viewed(value) in (old, new)
        if is_shared and (value is not source or not interface.elementwise(op, at, slot)):
            return False
    before, after = _users(old), _users(new)
    if before is None or after is None or any(_may_outlast(user, at, op) for user, at in before):
        return False
    if any(user is not op and user.is_within(op) for user, _ in before + after):
        return False  # The body may load an element that is already converted.
    return not any(order.precedes(op, _sibling(user, op)) for user, _ in before) and not any(
        order.precedes(_sibling(user, op), op) for user, _ in after
    )


def _have_one_width(first: object, second: object) -> bool:
    if not isinstance(first, IntegerType | FloatType) or not isinstance(second, IntegerType | FloatType):
        return False
    return first is not second and first.width == second.width == 8 * (byte_size(first) or 0)


def _maker(buffer: Value) -> Operation:
    assert buffer.op is not None
    return buffer.op


def _is_whole_allocation(run: Run, buffer: Value, op: Operation) -> bool:
    """Whether the buffer is all of an allocation that tenbuf makes in the op's block, in row-major order."""
    root = viewed(buffer)
    if root not in run.owned or root.block is not op.block or not run.buffers.allocates(_maker(root)):
        return False
    while buffer.op is not None and buffer.op.name in RESHAPES:
        buffer = buffer.op.operands[0]
    is_row_major = root.type is identity_type(root.type, root.type.space)
    return is_row_major and (buffer is root or buffer in run.state(_Views))


def _users(buffer: Value) -> list[tuple[Operation, int]] | None:
    """The uses of a buffer and of its views, apart from those that make a view; None if there are many."""
    found: list[tuple[Operation, int]] = []
    pending = [buffer]
    for value in pending:
        if len(found) + len(pending) + len(value.users) > MAX_USES:
            return None
        for user, slot in value.uses():
            if user.kind.is_view and slot == 0:
                pending += [result for result in user.results if result.type.is_memref]
            else:
                found.append((user, slot))
    return found


def _may_outlast(user: Operation, slot: int, op: Operation) -> bool:
    """Whether a use may give access to the buffer at another time, or under another name."""
    kind = user.kind
    if kind.flow or kind.is_terminator or kind.is_call or not kind.is_registered:
        return True
    if kind.capture(user, slot) is not Capture.NONE or Access.FREE in kind.access(user, slot):
        return True
    if starts_task(user, on_memrefs=True):
        return True
    if any(result.type.is_memref or result.type.is_tensor for result in user.results):
        return True
    holder: Operation | None = user
    while holder is not None and holder.block is not op.block:
        holder = holder.parent
        if holder is None or not holder.kind.is_registered or starts_task(holder):
            return True
    return False


def _sibling(user: Operation, op: Operation) -> Operation:
    """The op of `op`'s block that holds the user, or the block's last if a later block does."""
    assert op.block is not None
    return user.ancestor_in(op.block) or op.block.terminator


class _Views(set[Value]):
    """The views that stand for allocations."""


def _share(run: Run, old: Value, new: Value) -> None:
    """Make two allocations views of one, which takes the place of the first."""
    memory = old
    if old.type.element is not I8 or old.type.rank != 1:
        b, type_ = run.builder().before(_maker(old)), old.type
        known = type_.element.width // 8 * prod(size for size in type_.shape if size is not None)
        size = apply(b, lambda *factors: prod(factors), known, *_maker(old).operands)
        dynamic = [] if type_.is_static else [b.index(size)]
        bytes_ = MemRefType([known if type_.is_static else None], I8, None, type_.space)
        alignment = run.options.alignment and max(run.options.alignment, natural_alignment(type_.element))
        memory = run.buffers.allocate(b, bytes_, dynamic, alignment)
        run.own(memory)
        run.reasons[_maker(memory)] = run.reasons[_maker(old)]
        _replace_by_view(run, old, memory)
    _replace_by_view(run, new, memory)


def _replace_by_view(run: Run, buffer: Value, memory: Value) -> None:
    allocation = _maker(buffer)
    b = run.builder().before(allocation)
    view = b.value("memref.view", memory, b.index(0), allocation.operands, type=buffer.type)
    run.state(_Views).add(view)
    del run.owned[buffer], run.reasons[allocation]
    allocation.replace([view])
