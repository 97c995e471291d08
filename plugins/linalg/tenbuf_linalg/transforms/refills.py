"""Fills a buffer again rather than copy one that was filled before."""

from __future__ import annotations

from tenbuf.api import (
    Attribute,
    Builder,
    DenseAttr,
    IntegerType,
    Motion,
    Operation,
    Relation,
    Run,
    Value,
    constant_of,
    enclosing_scope,
    is_overwritten,
    is_private,
)
from tenbuf_linalg.build import fill
from tenbuf_tensor.build import empty_like, empty_of


def refill_shared_fills(run: Run) -> None:
    builder, motion = run.builder(), Motion()
    for op in run.ops(lambda kind: kind.name in ("linalg.fill", "arith.constant")):
        if not op.results or not op.result.type.is_tensor or not op.result.type.ranked:
            continue
        element = op.operands[0] if op.name == "linalg.fill" else _splat_element(op.result)
        pending = [op.result]
        while element is not None and pending:
            pending += _share_out(run, builder, motion, pending.pop(), element)


def _splat_element(value: Value) -> Attribute | None:
    """Only one that `arith.constant` can hold, which rules out signed and unsigned integers."""
    constant, element = constant_of(value), value.type.element
    is_signed = isinstance(element, IntegerType) and element.signedness
    return constant.splat_value() if isinstance(constant, DenseAttr) and not is_signed else None


def _refill(b: Builder, element: Value | Attribute, dest: Value) -> Value:
    return fill(b, element if isinstance(element, Value) else b.constant(element), dest)


def _share_out(
    run: Run, builder: Builder, motion: Motion, value: Value, element: Value | Attribute
) -> list[Value]:
    """Give each op that would consume the value's buffer a fill of its own. Gives those made for slices."""
    parts: list[Value] = []
    is_fill = value.op is not None and value.op.name == "linalg.fill"
    for user, slot in value.uses():
        if is_fill and value.sole_user and user.block is value.block and not is_overwritten(run, user, slot):
            break
        parent = user.parent
        anchor = parent if parent is not None and parent.kind.is_terminator else user
        if value.op is None or not motion.may_recompute(value.op, anchor):
            continue
        b = builder.before(anchor)
        if is_overwritten(run, user, slot):
            user.set_operand(slot, _blank(b, value))
        elif user.name == "tensor.extract_slice":
            if (user.block is not value.block or not is_fill) and _is_consumed(run, user.result, is_fill):
                sizes = [user.kind.dimension(user, 0, axis) for axis in range(user.result.type.rank)]
                part = _refill(b, element, empty_of(b, user.result.type, sizes))  # type: ignore[arg-type]
                user.replace([part])
                parts.append(part)
        elif _consumes(run, user, slot, is_fill):
            user.set_operand(slot, _refill(b, element, _blank(b, value)))
    return parts


def _blank(b: Builder, like: Value) -> Value:
    source = like.op.operands[1].op if like.op and like.op.operands else None
    if source is not None and source.name == "bufferization.alloc_tensor" and not source.span("copy"):
        return b.insert(source.clone()).result  # It may name a memory space.
    return empty_like(b, like)


def _is_consumed(run: Run, value: Value, is_fill: bool) -> bool:
    return any(_consumes(run, op, slot, is_fill) for op, slot in value.uses())


def _consumes(run: Run, op: Operation, slot: int, is_fill: bool) -> bool:
    """Whether the op writes the operand's buffer, copies it, or needs it for its own."""
    parent, interface = op.parent, run.interface(op)
    if op.kind.is_terminator and parent is not None:
        if parent.kind.is_function:
            return is_fill or not (is_private(enclosing_scope(op)) or run.options.upstream_convention)
        return parent.kind.flow.is_for_like or (is_fill and parent.kind.flow.is_branch)
    if op.kind.flow:
        return True
    if interface is None or op.kind.is_call:
        return is_fill and op.kind.is_call
    if interface.writes(op, slot) or interface.inserted(op) == slot:
        return True
    alias = interface.aliasing(op, slot)
    is_reshape = alias is not None and alias.relation is Relation.RESHAPE
    return is_reshape and any(
        not run.interface(u) or u.kind.flow or _writes(run, u, at) for u, at in op.result.uses()
    )


def _writes(run: Run, op: Operation, slot: int) -> bool:
    interface = run.interface(op)
    return interface is not None and interface.writes(op, slot)
