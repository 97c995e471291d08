"""Repeats a fill, or a splat constant, for each op that would otherwise copy its buffer.

%z = linalg.fill ins(%zero) outs(%empty)
%a = linalg.matmul ins(%x, %y) outs(%z)     // gets a fill of its own
%b = linalg.matmul ins(%a, %y) outs(%z)     // keeps %z, as its only user by then
"""

from __future__ import annotations

from tenbuf.api import (
    Attribute,
    Builder,
    DenseAttr,
    IntegerType,
    Operation,
    Relation,
    Run,
    Value,
    as_slice,
    constant_of,
    enclosing_scope,
    fill_destination,
    is_overwritten,
    is_private,
    is_undefined,
)
from tenbuf.api.analysis import Motion, motion_for
from tenbuf_linalg.build import fill
from tenbuf_tensor.build import empty_like, empty_of, insertion_point


def refill_shared_fills(run: Run) -> None:
    motion = motion_for(run)
    for op in fills_and_constants(run):
        source = op if fill_destination(run, op) is not None else splat_element(op.result)
        pending = [op.result] if op.result.type.ranked else []
        while source is not None and pending:
            pending += _refill_for_users(run, motion, pending.pop(), source)


def fills_and_constants(run: Run) -> list[Operation]:
    """The ops that give a filled or a constant tensor."""
    names = run.overriding("is_fill") | run.overriding("origin")
    return [
        op
        for op in run.ops(lambda kind: kind.name in names)
        if len(op.results) == 1
        and op.result.is_tensor
        and (constant_of(op.result) is not None or fill_destination(run, op) is not None)
    ]


def splat_element(value: Value) -> Attribute | None:
    """The one element of a splat constant, unless it is signed or unsigned, which no scalar constant is."""
    constant, element = constant_of(value), value.type.element
    is_signed = isinstance(element, IntegerType) and element.signedness
    return constant.splat_value() if isinstance(constant, DenseAttr) and not is_signed else None


def _refill_for_users(run: Run, motion: Motion, value: Value, source: Operation | Attribute) -> list[Value]:
    """The new fills that replace slices of the value. Each other op that consumes it gets a whole one."""
    parts: list[Value] = []
    dest = fill_destination(run, value.op)
    is_fill = dest is not None
    for user, slot in value.uses():
        if is_fill and value.sole_user and user.block is value.block and not is_overwritten(run, user, slot):
            break
        anchor = insertion_point(user)
        if value.op is None or not motion.may_recompute(value.op, anchor):
            continue
        b = run.builder().before(anchor)
        if is_overwritten(run, user, slot):
            user.set_operand(slot, _new_destination(run, b, value, dest))
        elif slot == 0 and (part := as_slice(run, user)) is not None:
            if is_fill and user.block is value.block:
                continue
            if any(_consumes(run, op, at, is_fill) for op, at in user.result.uses()):
                parts.append(refill(b, source, empty_of(b, user.result.type, part.sizes)))
                user.replace([parts[-1]])
        elif _consumes(run, user, slot, is_fill):
            user.set_operand(slot, refill(b, source, _new_destination(run, b, value, dest)))
    return parts


def refill(b: Builder, source: Operation | Attribute, dest: Value) -> Value:
    """`dest`, filled by a copy of a fill op, or with a splat's element."""
    if not isinstance(source, Operation):
        return fill(b, b.constant(source), dest)
    copy = b.insert(source.clone({value: dest for value in source.operands if value.is_tensor}))
    copy.location, copy.result.type = b.location, dest.type
    return copy.result


def _new_destination(run: Run, b: Builder, like: Value, dest: Value | None) -> Value:
    """An empty tensor to overwrite: the fill's own `dest`, or its twin if it may name a memory space."""
    if dest is None or dest.op is None or not is_undefined(run, dest):
        return empty_like(b, like)
    if len(dest.op.results) == 1 and dest.op.name in run.overriding("buffer_type"):
        return b.insert(dest.op.clone()).result
    return dest


def _consumes(run: Run, op: Operation, slot: int, is_fill: bool) -> bool:
    """Whether the op writes the operand's buffer, copies it, or takes it over.

    Calls, branches and private functions can pass a constant on as it is, but not a fill that is shared.
    """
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
    if alias is None or alias.relation is not Relation.RESHAPE:
        return False
    return any(_may_write(run, user, at) for user, at in op.results[alias.result].uses())


def _may_write(run: Run, op: Operation, slot: int) -> bool:
    interface = run.interface(op)
    return interface is None or bool(op.kind.flow) or interface.writes(op, slot)
