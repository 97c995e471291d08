"""Memory that goes where an analysis can hardly follow: raw pointers, tables, and indirect calls."""

from support.programs.buffers import (
    computed,
    escaped,
    free,
    observe,
    peek,
    pointer,
    poke,
    shared,
    small_tensor,
    some_buffer,
    to_buffer,
    to_tensor,
    write,
)
from support.programs.builder import Builder, move
from support.programs.control import call
from support.programs.exits import handed_on
from support.programs.generics import checksum, combine, update
from support.programs.kinds import Kind
from support.programs.values import Buffer, Tensor


def _disturb(b: Builder, tensor: Tensor) -> None:
    """Work that would take the tensor's memory, were that thought to be free."""
    checksum(b, b.choose.pick((update, combine))(b, tensor))
    b.play_some(percent=25)


@move(3, nests=True, kind=Kind.ESCAPES)
def snapshot_then_write_escaped(b: Builder) -> None:
    with some_buffer(b) as buffer:
        other = escaped(b, buffer)
        read, written = b.choose.shuffled([buffer, other])
        tensor = to_tensor(b, read)
        b.play_some(percent=25)
        write(b, written)
        checksum(b, tensor)


@move(2, nests=True, kind=Kind.ESCAPES)
def snapshot_then_poke(b: Builder) -> None:
    with some_buffer(b) as buffer:
        element, at = buffer.contents.element, pointer(b, buffer)
        tensor = to_tensor(b, buffer)
        b.play_some(percent=25)
        if b.choose.chance(30):
            call(b, [at], lambda own: poke(b, own, element))
        else:
            poke(b, at, element)
        checksum(b, tensor)


@move(3, nests=True, kind=Kind.ESCAPES)
def pointer_outlives_memref(b: Builder) -> None:
    tensor, writes = computed(b, small_tensor(b).type), b.choose.chance(40)
    buffer, element = to_buffer(b, tensor, "" if writes else "read_only"), tensor.type.element
    if b.choose.chance(30):
        (at,) = call(b, [buffer], lambda own: [pointer(b, own)])
    else:
        at = pointer(b, buffer)
    if writes:
        poke(b, at, element)
    _disturb(b, tensor)
    b.observed(peek(b, at, element))


@move(3, nests=True, kind=Kind.ESCAPES)
def buffer_outlives_its_name(b: Builder) -> None:
    tensor, is_freed = computed(b, small_tensor(b).type), b.choose.chance(50)
    with shared(b, escaped(b, to_buffer(b, tensor, is_freed=is_freed))) as buffer:
        _disturb(b, tensor)
        observe(b, buffer)
    if is_freed:
        free(b, buffer)


@move(2, nests=True, kind=Kind.ESCAPES)
def indirect_call(b: Builder) -> None:
    def compute(own: Tensor) -> list[Tensor]:
        return handed_on(b, [own.type], [own])

    call(b, [small_tensor(b)], *[compute] * b.choose.between(1, 2), indirect=True)


@move(2, nests=True, kind=Kind.ESCAPES)
def callee_returns_buffer_of_argument(b: Builder) -> None:
    def compute(own: Tensor) -> list[Buffer]:
        return [to_buffer(b, own, flags)]

    tensor, flags = computed(b, small_tensor(b).type), b.choose.pick(("", "read_only"))
    (buffer,) = call(b, [tensor], compute, indirect=b.choose.chance(60))
    if not flags:
        write(b, buffer)
    _disturb(b, tensor)
    observe(b, buffer)
