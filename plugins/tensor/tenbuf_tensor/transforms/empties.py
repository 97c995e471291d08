"""Removes false dependences: on a tensor that is only asked for its size, or that has no contents."""

from __future__ import annotations

from tenbuf.api import INDEX, Geometry, OpDef, Operation, Run, Value, as_slice, is_overwritten, is_undefined
from tenbuf.api.analysis import motion_for
from tenbuf_tensor import build


def resolve_sizes(run: Run) -> None:
    """Take each size from where it is first known, so that the query keeps no later tensor alive.

    %v = linalg.negf ins(%a) outs(%t)
    %n = tensor.dim %v, %c0                 // becomes tensor.dim %t, %c0
    """
    geometry, b = Geometry(run), run.builder()
    ops = run.ops(lambda kind: kind.name in run.interfaces and type(kind).measured is not OpDef.measured)
    queries = [(op, op.kind.measured(op)) for op in ops]
    answers = [(op, query, geometry.size(*query)) for op, query in queries if query is not None]
    replaced: dict[Value, Value] = {}
    for op, query, size in answers:
        b.before(op)
        if not isinstance(size, tuple):
            known = b.index(size)
        elif size != query and size[0].is_tensor:
            known = b.value("tensor.dim", size[0], b.index(size[1]), type=INDEX)
        else:
            continue
        while known in replaced:
            known = replaced[known]
        replaced[op.result] = known
        op.replace([known])


def untie_empties(run: Run) -> None:
    """Give each use an empty tensor of its own, unless the op overwrites it and so may take any buffer.

    %e = tensor.empty()
    %a = tensor.insert %x into %e[%i]       // gets its own tensor.empty, and so copies nothing
    %b = tensor.extract_slice %e[0] [4]     // becomes a tensor.empty of 4 elements
    """
    b, motion, makers = run.builder(), motion_for(run), run.overriding("origin")
    pending = run.ops(lambda kind: kind.name in makers)
    for empty in pending:
        if len(empty.results) != 1 or not empty.result.is_tensor or not is_undefined(run, empty.result):
            continue
        if any(value.is_tensor for value in empty.operands):
            continue
        for user, slot in empty.result.uses():
            part = as_slice(run, user) if slot == 0 and _is_plain(run, empty) else None
            is_own = empty.result.sole_user and user.block is empty.block
            if part is None and (is_own or is_overwritten(run, user, slot)):
                continue
            anchor = build.insertion_point(user)
            if not motion.may_recompute(empty, anchor):
                continue
            if part is None:
                user.set_operand(slot, b.before(anchor).insert(empty.clone()).result)
            else:
                smaller = build.empty_of(b.before(user), user.result.type, part.sizes)
                user.replace([smaller])
                assert smaller.op is not None
                pending.append(smaller.op)


def _is_plain(run: Run, empty: Operation) -> bool:
    """Whether the op leaves the type of its buffer to the core."""
    types = [value.type for value in empty.operands]
    return not empty.attrs and run.interfaces[empty.name].buffer_type(empty, 0, types) is None
