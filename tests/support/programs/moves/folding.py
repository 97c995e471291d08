"""What folding, fusion, partial fills and conversions in place look for."""

from dataclasses import replace

from support.programs.arithmetic import binary, literal, mix
from support.programs.builder import Builder, move
from support.programs.generics import generic, overwrite, whole, wrapped
from support.programs.moves.linalg import _named
from support.programs.moves.shapes import _collapse, _expand, _factors
from support.programs.operands import destination, empty, exactly, filled, like, some_tensor
from support.programs.values import Size, Tensor, TensorType
from support.programs.windows import extract, insert, some_window

LARGEST = 48  # elements


def _private(b: Builder, tensor: Tensor, leak_percent: int = 10) -> Tensor:
    """Mostly keep later moves from using the tensor."""
    if tensor in b.current.items and not b.choose.chance(leak_percent):
        b.hide(tensor)
    return tensor


def _rearranged(b: Builder, source: Tensor) -> Tensor:
    """A transpose, a broadcast, or both at once."""
    order = b.choose.shuffled(range(source.type.rank))
    shape = [source.type.shape[axis] for axis in order]
    if source.type.count <= LARGEST // 2 and source.type.rank < 3 and b.choose.chance(50):
        at = b.choose.below(len(order) + 1)
        order.insert(at, None)
        shape.insert(at, Size.of(b.choose.between(1, 2)))
    axes = [order.index(axis) for axis in range(source.type.rank)]
    out = empty(b, source.type.shaped(shape))
    return generic(b, [(source, axes)], [whole(out)], lambda element, _: [element])[0]


def _view(b: Builder, source: Tensor) -> Tensor:
    type_, axis = source.type, b.choose.below(source.type.rank)
    if not type_.known or not type_.count or b.choose.chance(30):
        return extract(b, source, some_window(b, type_))
    if axis + 1 < type_.rank and b.choose.chance(70):
        return _collapse(b, source, axis)
    if type_.rank > 3 or type_.shape[axis].dynamic:
        return extract(b, source, some_window(b, type_))
    pieces = map(Size.of, _factors(b, type_.shape[axis].low))
    return _expand(b, source, axis, type_.shaped((*type_.shape[:axis], *pieces, *type_.shape[axis + 1 :])))


def _read(b: Builder, value: Tensor) -> None:
    if value.type.rank == 2 and b.choose.chance(50):
        rows, inner = value.type.shape
        other = like(b, value.type.shaped((inner, rows)))
        inputs = b.choose.shuffled([value, other])
        init = filled(b, value.type.shaped([inputs[0].type.shape[0]] * 2))
        wrapped(b, _named(b, "matmul", inputs, init, reads=True))
    elif b.choose.chance(50):
        inputs = b.choose.shuffled([value, like(b, value.type)])
        wrapped(b, _named(b, "add", inputs, destination(b, value.type, *inputs)))
    else:
        overwrite(b, [whole(value)], destination(b, value.type, value))


@move(3)
def read_a_move(b: Builder) -> None:
    value = _rearranged(b, some_tensor(b))
    for _ in range(b.choose.below(3)):
        if value.type.rank:
            value = _view(b, _private(b, value))
    _read(b, _private(b, value))


@move()
def read_a_splat(b: Builder) -> None:
    type_ = TensorType.of(some_tensor(b).type.lengths, b.element)
    _read(b, _private(b, b.tensor(f"arith.constant dense<{literal(3, type_)}> : {type_}", type_)))


@move(2)
def fork_and_join(b: Builder) -> None:
    """Elementwise ops on one tensor, whose results meet in one op, which may be a reduction."""
    source = some_tensor(b)
    axes = list(range(source.type.rank))
    branches = []
    for _ in range(2):
        order = b.choose.shuffled(axes) if b.choose.chance(30) else axes
        ins = [(source, [order.index(axis) for axis in axes])]
        branches.append((_private(b, overwrite(b, ins, empty(b, source.type.along(order)))), order))
    if b.choose.chance(60):
        overwrite(b, branches, destination(b, source.type))
        return
    init = filled(b, source.type.along(axes[:-1]))
    total = generic(b, branches, [(init, axes[:-1])], lambda *x: [binary(b, "add", x[-1], mix(b, x[:-1]))])
    wrapped(b, *total)


@move(2)
def insert_into_a_fill(b: Builder) -> None:
    result = filled(b, some_tensor(b).type)
    for _ in range(b.choose.between(1, 2)):
        window = some_window(b, _private(b, result).type)
        result = insert(b, exactly(b, window.type), result, window)


@move()
def convert_a_temporary(b: Builder) -> None:
    source = some_tensor(b)
    for element in b.choose.shuffled(("i32", "f32")):
        type_ = replace(source.type, element=element)
        source = overwrite(b, [whole(source)], empty(b, type_))
        source = wrapped(b, _named(b, "add", [_private(b, source)] * 2, empty(b, type_)))
