"""Spells `memref.realloc`, `bufferization.clone` and `bufferization.dealloc` in plainer ops."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce

from tenbuf.api import (
    FALSE,
    I1,
    TRUE,
    Builder,
    Cause,
    Module,
    Operation,
    Options,
    Reason,
    Rewriter,
    Run,
    Value,
    Window,
    constant_of,
    option,
)
from tenbuf.api.analysis import viewed
from tenbuf_affine.build import compare
from tenbuf_bufferization.ops.buffers import Clone, ConditionalDealloc
from tenbuf_memref import build
from tenbuf_memref.traits import full_shape
from tenbuf_scf.build import branch


@dataclass(frozen=True)
class Reallocation:
    emit_deallocs: bool = option(True, "Free the old buffer. Turn this off if a deallocation pass follows.")


def _named(root: Operation, name: str) -> list[Operation]:
    return [op for op in root.walk() if op.name == name]


def expand_reallocs(module: Module, root: Operation, settings: Reallocation) -> None:
    for op in _named(root, "memref.realloc"):
        op.replace(_reallocated(Builder(module.context).before(op), op, settings.emit_deallocs))


def _reallocated(b: Builder, op: Operation, frees: bool) -> list[Value]:
    old, type_, sizes = op.operands[0], op.result.type, op.operands[1:]
    (new_size,) = full_shape(type_, sizes)
    old_size = old.type.shape[0] if old.type.is_static else build.dim(b, old, 0)

    def grow(inner: Builder) -> list[Value]:
        new = inner.value("memref.alloc", sizes, type=type_, **op.attrs)
        inner.create("memref.copy", old, build.subview(inner, new, Window([0], [old_size], [1])))
        if frees:
            inner.create("memref.dealloc", old)
        return [new]

    def shrink(inner: Builder) -> list[Value]:
        return [build.reinterpret(inner, old, type_, 0, [new_size], [1])]

    if isinstance(old_size, int) and isinstance(new_size, int):
        return grow(b) if old_size < new_size else shrink(b)
    grows = compare(b, "ult", old_size, new_size)
    return branch(b, grows, grow, shrink)


def convert_to_memref(module: Module, root: Operation, _: None) -> None:
    rewriter = Rewriter(Run(module, Options(alignment=0)))
    for op in _named(root, Clone.name):
        reason = Reason(Cause.REQUESTED, None, op.location)
        op.replace([rewriter.before(op).duplicate_as(op.operands[0], op.result.type, reason)])
    lower_deallocs(module, root, None)


class _Candidates:
    """Buffers, filed by where they come from, to find those that may share an allocation with another."""

    def __init__(self, buffers: Sequence[Value]) -> None:
        self.count = len(buffers)
        self.known: dict[Value | None, list[int]] = {}
        for at, buffer in enumerate(buffers):
            self.known.setdefault(_allocation(buffer), []).append(at)

    def like(self, buffer: Value) -> Sequence[int]:
        allocation = _allocation(buffer)
        if allocation is None:
            return range(self.count)
        return sorted([*self.known.get(allocation, ()), *self.known.get(None, ())])


def _allocation(buffer: Value) -> Value | None:
    """The new memory that a buffer certainly is a view of."""
    buffer = viewed(buffer)
    return buffer if buffer.op and buffer.op.name in ("memref.alloc", "memref.alloca", Clone.name) else None


def simplify_deallocs(module: Module, root: Operation, _: None) -> None:
    b = Builder(module.context)
    for op in _named(root, ConditionalDealloc.name):
        pairs = dict.fromkeys(zip(op.group("memrefs"), op.group("conditions"), strict=True))
        live = [pair for pair in pairs if constant_of(pair[1]) is not FALSE]
        buffers, conditions = [buffer for buffer, _ in live], [condition for _, condition in live]
        candidates = _Candidates(buffers)
        kept = {
            result: each
            for result, each in zip(op.results, op.group("retained"), strict=True)
            if candidates.like(each)
        }
        b.before(op)
        flags: dict[Value, Value] = {}
        if live:
            new = b.create(
                op.name, buffers, conditions, list(kept.values()), types=[I1] * len(kept), attrs=op.attrs
            )
            flags = dict(zip(kept, new.results, strict=True))
        op.replace([flags.get(result) or b.constant(FALSE) for result in op.results])


def lower_deallocs(module: Module, root: Operation, _: None) -> None:
    for op in _named(root, ConditionalDealloc.name):
        op.replace(_lowered(Builder(module.context).before(op), op))


def _lowered(b: Builder, op: Operation) -> list[Value]:
    buffers, conditions, retained = op.group("memrefs"), op.group("conditions"), op.group("retained")
    owners, keepers = _Candidates(buffers), _Candidates(retained)

    def same(first: Value, second: Value) -> Value:
        if _allocation(first) and _allocation(second):
            return b.constant(TRUE)  # Those of two known allocations are never compared.
        return build.compare_allocations(b, first, second, equal=True)

    def both(first: Value, second: Value) -> Value:
        return b.value("arith.andi", first, second, type=I1)

    def either(flags: Iterable[Value]) -> Value:
        return reduce(lambda x, y: b.value("arith.ori", x, y, type=I1), flags, b.constant(FALSE))

    def owned(buffer: Value, limit: int) -> list[Value]:
        return [both(conditions[at], same(buffers[at], buffer)) for at in owners.like(buffer) if at < limit]

    results = [either(owned(buffer, len(buffers))) for buffer in retained]
    dues = []
    for at, buffer in enumerate(buffers):
        spared = owned(buffer, at) + [same(buffer, retained[other]) for other in keepers.like(buffer)]
        due = conditions[at]
        dues.append(
            both(due, b.value("arith.xori", either(spared), b.constant(TRUE), type=I1)) if spared else due
        )
    for buffer, due in zip(buffers, dues, strict=True):
        _free_if(b, buffer, due)
    return results


def _free_if(b: Builder, buffer: Value, due: Value) -> None:
    if constant_of(due) is TRUE:
        b.create("memref.dealloc", buffer)
    else:
        branch(b, due, lambda inner: inner.create("memref.dealloc", buffer).results)
