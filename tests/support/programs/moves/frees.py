"""Buffers that the program frees itself, and buffers that it leaves to tenbuf."""

from dataclasses import replace

from support.programs.buffers import (
    allocate,
    computed,
    free,
    observe,
    overwrite_buffer,
    renamed,
    shared,
    small_tensor,
    some_buffer,
    store,
    to_buffer,
    to_tensor,
)
from support.programs.builder import Builder, move
from support.programs.control import branch, call, define, loop
from support.programs.generics import checksum
from support.programs.indices import index_up_to
from support.programs.kinds import Kind
from support.programs.operands import condition, exactly
from support.programs.values import Buffer, Tensor, TensorType


def _free_somehow(b: Builder, buffer: Buffer) -> None:
    buffer = renamed(b, buffer)
    ways = (
        lambda: free(b, buffer),
        lambda: call(b, [buffer], lambda own: free(b, own)),
        lambda: call(b, [buffer], lambda own: _free_somehow(b, own)),
        lambda: call(b, [buffer], lambda own: free(b, own), indirect=True),
        lambda: branch(b, lambda: free(b, buffer), lambda: free(b, buffer)),
    )
    b.choose.pick(ways)()


def _new_buffer(b: Builder, type_: TensorType, *, is_freed: bool = False) -> Buffer:
    return to_buffer(b, b.choose.pick((exactly, computed))(b, type_), is_freed=is_freed)


@move(5, nests=True, kind=Kind.FREES)
def free_buffer_of_tensor(b: Builder) -> None:
    """The tensor, which may be an argument or a constant, outlives the buffer."""
    type_ = small_tensor(b).type
    if b.choose.chance(25):
        (buffer,) = call(b, [], lambda: [_new_buffer(b, type_, is_freed=True)])
    else:
        buffer = _new_buffer(b, type_, is_freed=True)
    with shared(b, buffer):
        b.play_some(percent=30)
        b.choose.pick((observe, observe, to_tensor))(b, buffer)
    _free_somehow(b, buffer)


@move(kind=Kind.FREES)
def free_in_either_order(b: Builder) -> None:
    type_, which = small_tensor(b).type, condition(b)
    pair = [_new_buffer(b, type_, is_freed=True) for _ in range(2)]
    for first, second in (pair, pair[::-1]):
        (chosen,) = define(b, f"arith.select {which}, {first}, {second} : {first.type}", [first])
        observe(b, chosen)
        free(b, chosen)


@move(2, kind=Kind.FREES)
def loop_replaces_buffer(b: Builder) -> None:
    type_, is_freed = small_tensor(b).type, b.choose.chance(50)

    def step(_, old: Buffer) -> list[Buffer]:
        new = to_buffer(b, to_tensor(b, old), is_freed=is_freed)
        store(b, new)
        if is_freed:
            free(b, old)
        return [new]

    (last,) = loop(b, index_up_to(b, 3), [_new_buffer(b, type_, is_freed=is_freed)], step)
    observe(b, last)
    if is_freed:
        free(b, last)


@move(4, nests=True, kind=Kind.FREES)
def callee_returns_buffer(b: Builder) -> None:
    """A new one on all paths, or only on some."""

    def compute(given: Buffer) -> list[Buffer]:
        b.play_some(percent=20)
        arms = b.choose.shuffled([lambda: [_new_buffer(b, given.contents)], lambda: [given]])
        return branch(b, *arms) if b.choose.chance(60) else [_new_buffer(b, given.contents)]

    with some_buffer(b) as buffer:
        (result,) = call(b, [buffer], compute, indirect=b.choose.chance(20))
        b.play_some(percent=20)
        observe(b, replace(result, may_escape=False))


@move(2, kind=Kind.FREES)
def callee_edits_buffer_and_returns_tensor(b: Builder) -> None:
    def compute(own: Tensor) -> list[Tensor]:
        buffer = _new_buffer(b, own.type)
        store(b, buffer)
        return [to_tensor(b, buffer, b.choose.pick(("", "restrict", "restrict writable")))]

    call(b, [small_tensor(b)], compute)


@move(kind=Kind.FREES)
def buffer_with_other_layout(b: Builder) -> None:
    buffer = to_buffer(b, small_tensor(b), strided=True)
    store(b, buffer)
    observe(b, buffer)


@move(kind=Kind.FREES)
def manual_allocation(b: Builder) -> None:
    buffer = allocate(b, small_tensor(b).type, attributes="{bufferization.manual_deallocation}")
    overwrite_buffer(b, buffer)
    to_tensor(b, buffer)
    _free_somehow(b, buffer)


@move(kind=Kind.FREES)
def dealloc_tensor(b: Builder) -> None:
    source = small_tensor(b)
    copy = b.tensor(f"bufferization.alloc_tensor() copy({source}) : {source.type}", source.type)
    b.hide(copy)
    checksum(b, copy)
    b.line(f"bufferization.dealloc_tensor {copy} : {copy.type}")
