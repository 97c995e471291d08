"""Work in flight. Until the wait, the program leaves alone the memrefs that it uses, but not the tensors."""

from collections.abc import Callable, Sequence

from support.programs.arithmetic import blend
from support.programs.buffers import (
    computed,
    observe,
    private_buffer,
    renamed,
    small_tensor,
    store,
    to_buffer,
    to_tensor,
    total,
)
from support.programs.builder import Builder, move
from support.programs.control import call, define, loop
from support.programs.generics import checksum, combine, update
from support.programs.indices import index_constant
from support.programs.kinds import Kind
from support.programs.values import Scalar, Tensor, commas, types_of

TOKEN, GROUP = Scalar("", "!async.token"), Scalar("", "!async.group")


def _op(
    b: Builder, name: str, operands: Sequence[Scalar], *results: Scalar, inside: str = ""
) -> list[Scalar]:
    type_ = f"({commas(types_of(operands))}) -> ({commas(types_of(results))})"
    return define(b, f'"async.{name}"({commas(operands)}) {inside} : {type_}', results)


def _start(b: Builder, compute: Callable[[], Scalar | None], *after: Scalar) -> list[Scalar]:
    """The task's token, and its value if `compute` gives one."""
    with b.parallel_scope(pure=True) as body:
        value = compute()
        yielded = [blend(b, [value], "i32")] if value else []
        _op(b, "yield", yielded)
    inside = f"<{{operandSegmentSizes = array<i32: {len(after)}, 0>}}> ({body})"
    return _op(b, "execute", after, TOKEN, *[Scalar("", "!async.value<i32>") for _ in yielded], inside=inside)


def _await(b: Builder, value: Scalar) -> None:
    b.observed(_op(b, "await", [value], Scalar("", "i32"))[0])


def _meanwhile(b: Builder, tensor: Tensor) -> None:
    """Update the tensor, or let it die and make another as large."""
    b.hide(tensor)
    checksum(b, update(b, tensor) if b.choose.chance(50) else combine(b, computed(b, tensor.type)))
    b.play_some(percent=25)


def _input(b: Builder) -> Tensor:
    return computed(b, small_tensor(b).type)


@move(3, nests=True, kind=Kind.TASKS)
def task_reads_buffer(b: Builder) -> None:
    """The task may wait for a gate, or be started by a callee."""
    tensor = _input(b)
    buffer = renamed(b, to_buffer(b, tensor, b.choose.pick(("read_only", ""))))
    gates = _op(b, "runtime.create", [], TOKEN) if b.choose.chance(40) else []
    if not gates and b.choose.chance(30):
        _, value = call(b, [buffer], lambda own: _start(b, lambda: total(b, own)))
    else:
        _, value = _start(b, lambda: total(b, buffer), *gates)
    _meanwhile(b, tensor)
    if gates:
        _op(b, "runtime.set_available", gates)
    _await(b, value)


@move(3, nests=True, kind=Kind.TASKS)
def task_reads_tensor(b: Builder) -> None:
    """A second task may run after the first, and be the only one that is waited for."""

    def compute() -> Scalar:
        b.play_some(percent=20)
        return checksum(b, update(b, tensor) if b.choose.chance(40) else tensor)

    tensor = _input(b)
    token, value = _start(b, compute)
    last = _start(b, compute, token)[1] if b.choose.chance(30) else value
    _meanwhile(b, tensor)
    _await(b, last)


@move(2, nests=True, kind=Kind.TASKS)
def task_writes_buffer(b: Builder) -> None:
    tensor = _input(b)
    buffer = to_buffer(b, tensor)
    earlier = to_tensor(b, buffer)
    (token,) = _start(b, lambda: store(b, buffer))
    _meanwhile(b, tensor)
    _op(b, "await", [token])
    checksum(b, earlier)
    b.choose.pick((observe, to_tensor))(b, buffer)


@move(2, kind=Kind.TASKS)
def task_for_each_iteration(b: Builder) -> None:
    """Each task reads a tensor of its own iteration, and all are waited for after the loop."""
    source, trips = small_tensor(b), b.choose.between(2, 3)
    type_ = f"memref<{trips}xi32>"
    sums = b.scalar(f"memref.alloc() : {type_}", type_)
    (group,) = _op(b, "create_group", [index_constant(b, trips)], GROUP)

    def step(counter: Scalar) -> None:
        tensor = update(b, source)
        (token,) = _start(
            b, lambda: b.line(f"memref.store {checksum(b, tensor)}, {sums}[{counter}] : {type_}")
        )
        _op(b, "add_to_group", [token, group], Scalar("", "index"))

    loop(b, trips, [], step)
    _op(b, "await_all", [group])
    for at in range(trips):
        b.observed(b.scalar(f"memref.load {sums}[{index_constant(b, at)}] : {type_}", "i32"))
    b.line(f"memref.dealloc {sums} : {type_}")


@move(3, nests=True, kind=Kind.TASKS)
def dma(b: Builder) -> None:
    tensor, zero = _input(b), index_constant(b, 0)
    count, origin = index_constant(b, tensor.type.count), commas([zero] * tensor.type.rank)
    dialect = b.choose.pick(("memref", "memref", "affine"))
    with private_buffer(b, tensor.type) as target:
        source = renamed(b, to_buffer(b, tensor, "read_only"))
        tag = b.scalar("memref.alloca() : memref<1xi32>", "memref<1xi32>")
        rest = f"{count}, {tag}[{zero}]" if dialect == "memref" else f"{tag}[{zero}], {count}"
        places = f"{source}[{origin}], {target}[{origin}]"
        b.line(f"{dialect}.dma_start {places}, {rest} : {source.type}, {target.type}, {tag.type}")
        _meanwhile(b, tensor)
        b.line(f"{dialect}.dma_wait {tag}[{zero}], {count} : {tag.type}")
        b.choose.pick((observe, to_tensor))(b, target)
