"""Tensors that are made of the program's memrefs, or put into them."""

from support.programs.arithmetic import some_scalar
from support.programs.buffers import (
    alias,
    computed,
    load,
    materialize,
    observe,
    overwrite_buffer,
    private_buffer,
    small_tensor,
    some_buffer,
    store,
    to_buffer,
    to_tensor,
    write,
)
from support.programs.builder import Builder, move
from support.programs.control import call, loop, passed_through
from support.programs.generics import checksum, update
from support.programs.indices import position
from support.programs.kinds import Kind
from support.programs.operands import empty, respelled
from support.programs.values import Buffer, Tensor, commas, declared
from support.programs.windows import Window, cast, extract, insert, some_window


def _padded_by_nothing(b: Builder, tensor: Tensor) -> Tensor:
    type_, value = tensor.type, some_scalar(b, tensor.type.element)
    with b.scope() as body:
        b.line(f"^bb0({declared(b.index_argument(0, 0) for _ in type_.shape)}):")
        b.line(f"tensor.yield {value} : {value.type}")
    zeros = commas(0 for _ in type_.shape)
    return b.tensor(f"tensor.pad {tensor} low[{zeros}] high[{zeros}] {body} : {type_} to {type_}", type_)


def _equal_tensor(b: Builder, tensor: Tensor) -> Tensor:
    """The same value, from ops that are expanded or folded away."""
    type_, everything = tensor.type, Window.across(tensor.type, {})
    ways = (
        lambda: _padded_by_nothing(b, tensor),
        lambda: b.tensor(f"tensor.concat dim(0) {tensor} : ({type_}) -> {type_}", type_),
        lambda: cast(b, tensor, respelled(b, type_)),
        lambda: insert(b, tensor, empty(b, type_), everything),
        lambda: extract(b, tensor, everything),
        lambda: b.tensor(f"tensor.bitcast {tensor} : {type_} to {type_}", type_),
        lambda: passed_through(b, tensor),
    )
    return b.choose.pick(ways)()


def _snapshot(b: Builder, buffer: Buffer, flags: str = "") -> Tensor:
    """Often only the last of a chain of equal tensors is used later."""
    tensor = to_tensor(b, buffer, flags)
    while b.choose.chance(55):
        following = _equal_tensor(b, tensor)
        if following is not tensor and b.choose.chance(80):
            b.hide(tensor)
        tensor = following
    return tensor


@move(5, nests=True, kind=Kind.SNAPSHOTS)
def snapshot_then_write(b: Builder) -> None:
    with some_buffer(b) as buffer:
        target = alias(b, buffer)
        tensor = _snapshot(b, alias(b, buffer) if b.choose.chance(30) else buffer)
        b.play_some(percent=25)
        write(b, target)
        b.play_some(percent=25)
        if b.choose.chance(60):
            checksum(b, tensor)


@move(3, kind=Kind.SNAPSHOTS)
def use_buffer(b: Builder) -> None:
    with some_buffer(b) as buffer:
        b.choose.pick((write, write, observe, _snapshot))(b, alias(b, buffer))


@move(kind=Kind.SNAPSHOTS)
def snapshot_in_callee(b: Builder) -> None:
    """The callee returns a snapshot, or gets one beside a memref that it writes."""

    def write_then_read(tensor: Tensor, own: Buffer) -> list:
        store(b, own)
        return [checksum(b, tensor)]

    with some_buffer(b) as buffer:
        if b.choose.chance(50):
            call(b, [buffer], lambda own: [_snapshot(b, own)])
            write(b, buffer)
        else:
            b.observed(call(b, [_snapshot(b, buffer), buffer], write_then_read)[0])


@move(kind=Kind.SNAPSHOTS)
def snapshot_of_earlier_iteration(b: Builder) -> None:
    def step(_, earlier: Tensor) -> list[Tensor]:
        write(b, buffer)
        materialize(b, cast(b, update(b, earlier), earlier.type), buffer)
        return [cast(b, _snapshot(b, buffer), earlier.type)]

    with some_buffer(b) as buffer:
        loop(b, 3, [_snapshot(b, buffer)], step)


@move(2, nests=True, kind=Kind.SNAPSHOTS)
def edit_buffer_of_tensor(b: Builder) -> None:
    """The tensor keeps its value, and the buffer may become a tensor again."""
    buffer = to_buffer(b, small_tensor(b))
    b.play_some(percent=25)
    write(b, alias(b, buffer))
    _snapshot(b, buffer, b.choose.pick(("", "restrict")))
    if b.choose.chance(50):
        store(b, buffer)
        observe(b, buffer)


@move(4, nests=True, kind=Kind.SNAPSHOTS)
def update_writable_tensor(b: Builder) -> None:
    """The update leaves the memref unspecified, so only what is stored afterwards is loaded."""
    with private_buffer(b, small_tensor(b).type) as buffer:
        tensor = to_tensor(b, buffer, "restrict writable")
        b.hide(tensor)
        window = some_window(b, tensor.type)
        part = computed(b, window.type)
        updated = insert(b, part, tensor, window)
        checksum(b, updated)
        if b.choose.chance(60):
            b.hide(updated)
        b.play_some(percent=20)
        if b.choose.chance(60):
            overwrite_buffer(b, buffer)
            observe(b, buffer)
        else:
            store(b, buffer, at := position(b, buffer.contents))
            b.observed(load(b, buffer, at))
        checksum(b, part)


@move(4, nests=True, kind=Kind.SNAPSHOTS)
def materialize_in_memref(b: Builder) -> None:
    """The memref keeps the value, whatever happens to the source or the result afterwards."""

    def through_tensor(own: Buffer) -> None:
        type_, out = own.contents, to_tensor(b, own, "restrict writable")
        b.hide(out)
        b.play_some(percent=20)
        source = computed(b, type_)
        text = f"bufferization.materialize_in_destination {source} in {out} : ({type_}, {type_}) -> {type_}"
        disturb(source, b.tensor(text, type_))

    def directly(own: Buffer) -> None:
        materialize(b, source := computed(b, own.contents), own)
        disturb(source)

    def disturb(*tensors: Tensor) -> None:
        for tensor in tensors:
            if b.choose.chance(50):
                part = extract(b, tensor, some_window(b, tensor.type)) if b.choose.chance(50) else tensor
                checksum(b, update(b, part))
        b.play_some(percent=25)

    with private_buffer(b, small_tensor(b).type) as buffer:
        fill = b.choose.pick((through_tensor, through_tensor, directly))
        if b.choose.chance(30):
            call(b, [buffer], fill)
        else:
            fill(buffer)
        observe(b, buffer)
