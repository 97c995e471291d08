"""Frees `tensor.empty` and `tensor.dim` from the ties that they only seem to have."""

from __future__ import annotations

from tenbuf.api import Builder, Geometry, Motion, Operation, Origin, Run, Value, is_overwritten
from tenbuf_tensor import build


def resolve_sizes(run: Run) -> None:
    """Ask for a size where it first was known, so that the question keeps no later tensor alive."""
    geometry, builder = Geometry(run), run.builder()
    queries = [(op, op.kind.measured(op)) for op in run.ops(lambda kind: kind.name == "tensor.dim")]
    answers = [(op, query, geometry.size(*query)) for op, query in queries if query is not None]
    replaced: dict[Value, Value] = {}
    for op, query, size in answers:
        if not isinstance(size, tuple):
            known = builder.before(op).index(size)
            replaced[op.result] = replaced.get(known, known)
            op.replace([replaced[op.result]])
        elif size != query and size[0].type.is_tensor:
            op.set_operands([size[0], builder.before(op).index(size[1])])


def untie_empties(run: Run) -> None:
    """Give each use an empty tensor of its own, unless the op overwrites it and so may go anywhere."""
    builder, motion = run.builder(), Motion()
    makers = run.overriding("origin")
    pending = run.ops(lambda kind: kind.name in makers)
    for empty in pending:
        interface = run.interface(empty)
        if interface is None or len(empty.results) != 1 or not empty.result.type.is_tensor:
            continue
        if interface.origin(empty, 0) is not Origin.UNDEFINED:
            continue
        types = [value.type for value in empty.operands]
        if any(type_.is_tensor for type_ in types):
            continue
        is_plain = not empty.attrs and interface.buffer_type(empty, 0, types) is None
        for user, slot in empty.result.uses():
            is_slice = user.name == "tensor.extract_slice" and is_plain
            is_own = empty.result.sole_user and user.block is empty.block
            if not is_slice and (is_own or is_overwritten(run, user, slot)):
                continue
            parent = user.parent
            anchor = parent if parent is not None and parent.kind.is_terminator else user
            if not motion.may_recompute(empty, anchor):
                continue
            if is_slice:
                pending.append(_replace_by_empty(builder.before(user), user))
            else:
                user.set_operand(slot, builder.before(anchor).insert(empty.clone()).result)


def _replace_by_empty(builder: Builder, view: Operation) -> Operation:
    type_ = view.result.type
    sizes = [view.kind.dimension(view, 0, axis) for axis in range(type_.rank)]
    empty = build.empty_of(builder, type_, [size for size in sizes if isinstance(size, int | Value)])
    view.replace([empty])
    assert empty.op is not None
    return empty.op
