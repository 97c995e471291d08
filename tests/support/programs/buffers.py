"""The program's own memrefs: making them, naming them anew, reading and writing them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from support.programs.arithmetic import mix, number, some_scalar
from support.programs.builder import Builder
from support.programs.control import branch, call, define, loop, passed_through
from support.programs.generics import combine
from support.programs.indices import dynamic_sizes, index_constant, index_up_to, position
from support.programs.kinds import Kind
from support.programs.operands import condition, exactly, some_tensor
from support.programs.values import Buffer, Scalar, Tensor, TensorType, commas
from support.programs.windows import cast, some_window, spell_window


def small_tensor(b: Builder) -> Tensor:
    """One whose sizes mean the same in every function."""
    return some_tensor(b, lambda type_: type_.known and type_.rank and 0 < type_.count <= 16)


def computed(b: Builder, type_: TensorType) -> Tensor:
    return cast(b, combine(b, exactly(b, type_)), type_)


def _new(b: Builder, text: str, like: Buffer) -> Buffer:
    """`text` ends where the result's type begins."""
    return define(b, f"{text} {like.type}", [like])[0]


def allocate(b: Builder, type_: TensorType, op: str = "memref.alloc", attributes: str = "") -> Buffer:
    """The caller defines its elements."""
    return _new(b, f"{op}({dynamic_sizes(b, type_)}) {attributes} :", Buffer("", type_, threads=b.threads))


def free(b: Builder, buffer: Buffer) -> None:
    b.line(f"memref.dealloc {buffer} : {buffer.type}")


def to_buffer(
    b: Builder, tensor: Tensor, flags: str = "", *, is_freed: bool = False, strided: bool = False
) -> Buffer:
    """`is_freed` says that the program will free it."""
    like = Buffer("", tensor.type, strided, is_freed, b.threads)
    return _new(b, f"bufferization.to_buffer {tensor} {flags} : {tensor.type} to", like)


def to_tensor(b: Builder, buffer: Buffer, flags: str = "") -> Tensor:
    type_ = buffer.contents
    return b.tensor(f"bufferization.to_tensor {buffer} {flags} : {buffer.type} to {type_}", type_)


def new_global(b: Builder, type_: str, initial: str = "uninitialized") -> str:
    """The op that gives it, in any function."""
    name = b.name("@g")
    b.functions.append(f'memref.global "private" {name} : {type_} = {initial}')
    return f"memref.get_global {name} : {type_}"


def shared_buffers(b: Builder) -> list[Buffer]:
    return [buffer for buffer in b.visible(Buffer) if buffer.threads == b.threads]


@contextmanager
def shared(b: Builder, buffer: Buffer) -> Iterator[Buffer]:
    """Let other moves read and write the buffer for a while."""
    yield b.add(buffer)
    b.hide(buffer)


@contextmanager
def private_buffer(b: Builder, type_: TensorType) -> Iterator[Buffer]:
    """New memory that no other move knows of."""
    on_stack = b.choose.chance(25)
    buffer = allocate(b, type_, "memref.alloca" if on_stack else "memref.alloc")
    overwrite_buffer(b, buffer)
    yield buffer
    if not on_stack:
        free(b, buffer)


@contextmanager
def some_buffer(b: Builder) -> Iterator[Buffer]:
    """One that other moves may use too: an earlier one, a global, a tensor's or a new one."""
    if (found := shared_buffers(b)) and b.choose.chance(40):
        yield b.choose.pick(found)
        return
    tensor = small_tensor(b)
    if tensor.type.static and not b.threads and b.choose.chance(25):
        like = Buffer("", tensor.type)
        getter = new_global(b, like.type, "dense<7.0>" if tensor.type.element == "f32" else "dense<7>")
        with shared(b, define(b, getter, [like])[0]) as buffer:
            yield buffer
    elif b.choose.chance(25):
        with shared(b, to_buffer(b, tensor)) as buffer:
            yield buffer
            observe(b, buffer)
    else:
        with private_buffer(b, tensor.type) as buffer, shared(b, buffer):
            yield buffer
            observe(b, buffer)


def strided(b: Builder, buffer: Buffer) -> Buffer:
    if buffer.strided:
        return buffer
    return _new(b, f"memref.cast {buffer} : {buffer.type} to", replace(buffer, strided=True))


def subview(b: Builder, buffer: Buffer) -> Buffer:
    window, whole = replace(some_window(b, buffer.contents), dropped=frozenset()), strided(b, buffer)
    if not window.type.known:
        return whole
    text = f"memref.subview {whole}{spell_window(b, window)} : {whole.type} to"
    return _new(b, text, replace(whole, contents=window.type))


def keep(b: Builder, buffer: Buffer, table: Scalar) -> None:
    b.line(f"memref.store {buffer}, {table}[] : {table.type}")


def fetch(b: Builder, table: Scalar, like: Buffer) -> Buffer:
    return define(b, f"memref.load {table}[] : {table.type}", [like])[0]


def _through_table(b: Builder, buffer: Buffer) -> Buffer:
    type_ = f"memref<{buffer.type}>"
    table = b.scalar(f"memref.alloca() : {type_}", type_)
    if b.choose.chance(30):
        call(b, [buffer, table], lambda *own: keep(b, *own))
    else:
        keep(b, buffer, table)
    return fetch(b, table, buffer)


def _through_global(b: Builder, buffer: Buffer) -> Buffer:
    type_ = f"memref<{buffer.type}>"
    getter = new_global(b, type_)
    if b.choose.chance(50):
        call(b, [buffer], lambda own: keep(b, own, b.scalar(getter, type_)))
    else:
        keep(b, buffer, b.scalar(getter, type_))
    if b.choose.chance(50):
        return call(b, [], lambda: [fetch(b, b.scalar(getter, type_), buffer)])[0]
    return fetch(b, b.scalar(getter, type_), buffer)


def escaped(b: Builder, buffer: Buffer) -> Buffer:
    """The same memref, from where an analysis can hardly follow it."""
    ways = [
        *[lambda: _through_table(b, buffer)] * 2,
        lambda: call(b, [buffer], lambda own: [own], indirect=True)[0],
    ]
    if buffer.may_escape and not b.threads:
        ways += [lambda: _through_global(b, buffer)] * 2
    return b.choose.pick(ways)()


def renamed(b: Builder, buffer: Buffer) -> Buffer:
    """The same memref, often under another name."""
    while b.choose.chance(40):
        escapes = Kind.ESCAPES in b.kinds and b.choose.chance(60)
        buffer = escaped(b, buffer) if escapes else passed_through(b, buffer)
    return buffer


def alias(b: Builder, buffer: Buffer) -> Buffer:
    """A memref that may share elements with this one."""
    buffer = renamed(b, buffer)
    others = [
        other for other in shared_buffers(b) if (other.contents, other.type) == (buffer.contents, buffer.type)
    ]
    if others and b.choose.chance(30):
        other = b.choose.pick(others)
        like = replace(buffer, may_escape=buffer.may_escape and other.may_escape)
        buffer = _new(b, f"arith.select {condition(b)}, {buffer}, {other} :", like)
    return subview(b, buffer) if b.choose.chance(25) else buffer


def pointer(b: Builder, buffer: Buffer) -> Scalar:
    """A raw pointer to some element of a buffer with the identity layout."""
    element, at = buffer.contents.element, index_up_to(b, buffer.contents.count - 1)
    address = b.scalar(f"memref.extract_aligned_pointer_as_index {buffer} : {buffer.type} -> index", "index")
    if by_hand := b.choose.chance(40):
        width = index_constant(b, int(element[1:]) // 8)
        distance = b.scalar(f"arith.muli {at}, {width} : index", "index")
        address = b.scalar(f"arith.addi {address}, {distance} : index", "index")
    if b.choose.chance(30):
        address = passed_through(b, address)
    bits = _hidden_i64(b, address)
    base = b.scalar(f'"llvm.inttoptr"({bits}) : (i64) -> !llvm.ptr', "!llvm.ptr")
    if by_hand:
        return base
    properties = f"elem_type = {element}, rawConstantIndices = array<i32: {-(2**31)}>"
    text = f'"llvm.getelementptr"({base}, {_hidden_i64(b, at)}) <{{{properties}}}>'
    return b.scalar(f"{text} : (!llvm.ptr, i64) -> !llvm.ptr", "!llvm.ptr")


def _hidden_i64(b: Builder, index: Scalar) -> Scalar:
    return define(b, f"arith.index_cast {index} : index to i64", [Scalar("", "i64")])[0]


def poke(b: Builder, to: Scalar, element: str) -> None:
    b.line(f'"llvm.store"({some_scalar(b, element)}, {to}) : ({element}, !llvm.ptr) -> ()')


def peek(b: Builder, at: Scalar, element: str) -> Scalar:
    return b.scalar(f'"llvm.load"({at}) : (!llvm.ptr) -> {element}', element)


def store(b: Builder, buffer: Buffer, at: str | None = None) -> None:
    value, at = some_scalar(b, buffer.contents.element), at or position(b, buffer.contents)
    b.line(f"memref.store {value}, {buffer}[{at}] : {buffer.type}")


def load(b: Builder, buffer: Buffer, at: str | None = None) -> Scalar:
    text = f"memref.load {buffer}[{at or position(b, buffer.contents)}] : {buffer.type}"
    return b.scalar(text, buffer.contents.element)


def materialize(b: Builder, source: Tensor, buffer: Buffer) -> None:
    types = f"({source.type}, {buffer.type}) -> ()"
    b.line(f"bufferization.materialize_in_destination {source} in writable {buffer} : {types}")


def overwrite_buffer(b: Builder, buffer: Buffer) -> None:
    """Write all its elements."""
    type_ = buffer.contents
    if b.choose.chance(30):
        value = some_scalar(b, type_.element)
        b.line(f"linalg.fill ins({value} : {value.type}) outs({buffer} : {buffer.type})")
    elif b.choose.chance(20):
        source = to_buffer(b, computed(b, type_))
        b.line(f"memref.copy {source}, {buffer} : {source.type} to {buffer.type}")
    else:
        materialize(b, b.choose.pick((exactly, computed))(b, type_), buffer)


def write(b: Builder, buffer: Buffer) -> None:
    """Change some of its elements, here or in a branch, a loop or a callee."""
    ways = [
        *[lambda: store(b, buffer)] * 3,
        *[lambda: overwrite_buffer(b, buffer)] * 2,
        lambda: branch(b, lambda: store(b, buffer)),
        lambda: loop(b, 2, [], lambda _: store(b, buffer)),
        lambda: call(b, [buffer], lambda own: store(b, own), indirect=Kind.ESCAPES in b.kinds),
    ]
    if Kind.ESCAPES in b.kinds and not buffer.strided:
        ways += [lambda: poke(b, pointer(b, buffer), buffer.contents.element)] * 2
    b.choose.pick(ways)()


def total(b: Builder, buffer: Buffer) -> Scalar:
    """A value that depends on every element, read by loads alone."""

    def along(indices: list, sum_: Scalar) -> list[Scalar]:
        if len(indices) == buffer.contents.rank:
            return [mix(b, [sum_, load(b, buffer, commas(indices))])]
        length = buffer.contents.lengths[len(indices)]
        return loop(b, length, [sum_], lambda counter, carried: along([*indices, counter], carried))

    return along([], number(b, 1, buffer.contents.element))[0]


def observe(b: Builder, buffer: Buffer) -> None:
    b.observed(total(b, buffer) if b.choose.chance(75) else load(b, buffer))
