"""Keeps a concat from moving elements that already lie side by side."""

from __future__ import annotations

from tenbuf.api import (
    UNCHANGED,
    Geometry,
    Index,
    Operation,
    Relation,
    Run,
    Value,
    View,
    Window,
    as_slice,
    inits,
    is_private,
    is_undefined,
)
from tenbuf.api.analysis import Motion
from tenbuf_tensor.ops.assembly import Concat, insert_part
from tenbuf_tensor.ops.slices import ExtractSlice
from tenbuf_tensor.transforms.named_memory import NamedMemory

MAX_UPDATES = 64  # ops between a slice and the concat that takes it back


def _concats(run: Run) -> list[Operation]:
    ops = run.ops(lambda kind: kind.name == Concat.name)
    return [op for op in ops if len(op.operands) > 1 and op.result.users and run.interface(op)]


def nest_concats(run: Run) -> object:
    """Build a concat on an earlier one that it starts or ends with. That is then placed within it.

    %x1 = tensor.concat dim(0) %x, %y1
    %x2 = tensor.concat dim(0) %x, %y1, %y2     // becomes tensor.concat dim(0) %x1, %y2
    """
    outcome: object = UNCHANGED
    latest: dict[object, tuple[Value, list[Value]]] = {}  # by their first and by their last input
    for op in _concats(run):
        parts, result = op.operands.copy(), op.result
        keys = [(op.block, op.attrs["dim"], end, parts[end]) for end in (0, -1)]
        for earlier, shared in [latest[key] for key in keys if key in latest]:
            count = len(shared)
            is_prefix = parts[:count] == shared
            if count < len(parts) and (is_prefix or parts[-count:] == shared) and _is_only_read(run, earlier):
                inputs = [earlier, *parts[count:]] if is_prefix else [*parts[:-count], earlier]
                result = run.builder().before(op).value(op.name, inputs, type=result.type, **op.attrs)
                op.replace([result])
                outcome = None
                break
        latest.update(dict.fromkeys(keys, (result, parts)))
    return outcome


def _is_only_read(run: Run, tensor: Value) -> bool:
    """Whether no op writes it or takes it over, so that it may lie within another tensor."""
    for op, slot in tensor.uses():
        interface = run.interface(op)
        if interface is None or op.kind.flow or op.kind.is_terminator or op.kind.is_call:
            return False
        if interface.writes(op, slot) or op.name == Concat.name:
            return False
    return True


def rejoin_slices(run: Run) -> object:
    """Join the parts of a dying tensor in that tensor. A concat covers all, so any destination will do.

    %keys = tensor.extract_slice %cache[0, 0] [1, 64] [1, 1]
    %values = tensor.extract_slice %cache[1, 0] [1, 64] [1, 1]
    %k = tensor.insert %x into %keys[%c0, %at]
    %r = tensor.concat dim(0) %k, %values       // becomes two inserts into %cache, which copy nothing
    """
    concats = _concats(run)
    if not concats or not run.ops(lambda kind: kind.name == ExtractSlice.name):
        return UNCHANGED
    outcome: object = UNCHANGED
    geometry, named, order = Geometry(run), NamedMemory(run), Motion()
    for op in concats:
        slices = [_slice_behind(run, part) for part in op.operands]
        whole = next((each.operands[0] for each in slices if each is not None), None)
        if whole is None or whole.type is not op.result.type or whole.block is not op.block:
            continue
        own = {at: each for at, each in enumerate(slices) if each is not None and each.operands[0] is whole}
        is_updated = any(each.result is not op.operands[at] for at, each in own.items())
        if not _may_overwrite(run, whole, is_updated) or named.holds(whole):
            continue
        # Where other slices are taken too, a shift would likely overwrite what an input is computed from.
        may_shift = not is_updated and sum(as_slice(run, user) is not None for user in whole.users) == 1
        if not _dies_in(whole, op, list(own.values()), order) or not _fits(
            geometry, op, whole, own, may_shift
        ):
            continue
        b, result = run.builder().before(op), whole
        windows = Concat.operand_windows(op, b)
        for at in sorted(range(len(windows)), key=lambda at: at not in own):  # Old elements move first.
            result = insert_part(b, op.operands[at], result, windows[at])
        named.extend(whole, result)
        op.replace([result])
        outcome = None
    return outcome


def _slice_behind(run: Run, value: Value) -> Operation | None:
    """The slice that the value is, after any updates and reshapes."""
    for _ in range(MAX_UPDATES):
        op = value.op
        if op is None or (interface := run.interface(op)) is None:
            return None
        if as_slice(run, op) is not None:
            return op if op.name == ExtractSlice.name else None
        if op.kind.flow.is_for_like and len(op.results) == len(inits(op)):
            value = op.operands[inits(op)[value.index]]
            continue
        aliases = [(value.index, Relation.SAME), (value.index, Relation.RESHAPE)]
        tensors = [at for at, each in enumerate(op.operands) if each.is_tensor]
        slot = next((at for at in tensors if interface.aliasing(op, at) in aliases), None)
        if slot is None:
            return None
        value = op.operands[slot]
    return None


def _may_overwrite(run: Run, tensor: Value, is_updated: bool) -> bool:
    """Whether a write to the tensor is likely to be in place, or adds no copy to those that are due."""
    if run.is_read_only(tensor) or is_undefined(run, tensor):
        return False
    owner = tensor.op or tensor.block.parent
    if owner.kind.is_function:
        return is_updated or not is_private(owner)
    return is_updated or not (isinstance(run.interface(owner), View) or owner.kind.is_call)


def _dies_in(whole: Value, concat: Operation, slices: list[Operation], order: Motion) -> bool:
    """Whether neither the tensor nor these slices of it are used past the concat."""
    assert concat.block is not None
    for value in (whole, *[each.result for each in slices]):
        for user in value.users:
            sibling = user.ancestor_in(concat.block)
            if sibling is None or order.precedes(concat, sibling):
                return False
    return True


def _fits(
    geometry: Geometry, concat: Operation, whole: Value, slices: dict[int, Operation], may_shift: bool
) -> bool:
    """Whether the result has the shape of `whole`, and joining it there moves no more than anew.

    So it is if one slice shifts as it is, or if all go back to where they were taken. `slices` has the
    slice behind each such input.
    """
    joined, shape = concat.attrs["dim"].value, geometry.shape(whole)
    start: Index = 0
    is_at_home, kept = True, 0
    for at, part in enumerate(concat.operands):
        sizes = geometry.shape(part)
        if any(size != shape[axis] for axis, size in enumerate(sizes) if axis != joined):
            return False
        if at in slices:
            box = [(start if axis == joined else 0, size, 1) for axis, size in enumerate(sizes)]
            taken = [tuple(map(geometry.form, each)) for each in zip(*Window.of(slices[at]), strict=True)]
            is_at_home = is_at_home and taken == box
        length = sizes[joined]
        kept += (length if isinstance(length, int) else 1) * (1 if at in slices else -1)
        start = start + length
    is_shift = may_shift and len(slices) == 1 and whole.type.is_static
    return start == shape[joined] and kept >= 0 and (is_at_home or is_shift)
