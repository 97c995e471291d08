"""Casts, reshapes, pad and concat."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from support.programs.arithmetic import convert, some_scalar
from support.programs.builder import Builder, move
from support.programs.generics import combine, update
from support.programs.indices import Offset, dim, index_up_to, size_from, size_operand, size_value, spell
from support.programs.operands import indexed_body, like, respelled, some_tensor
from support.programs.values import Size, Tensor, TensorType, commas, declared, types_of
from support.programs.windows import Span, Window, cast, extract, insert, some_window

LARGEST_TO_GROW = 20


def _reshapable(b: Builder, least_rank: int = 1) -> Tensor:
    """Often a slice, which may need a copy before it can be reshaped."""

    def accept(type_: TensorType) -> bool:
        return type_.known and least_rank <= type_.rank <= 3

    source = some_tensor(b, accept)
    if b.choose.chance(35) and accept((window := some_window(b, source.type)).type):
        return extract(b, source, window)
    return source


def _growable(b: Builder) -> Tensor:
    source = some_tensor(b, lambda type_: type_.rank and type_.count <= LARGEST_TO_GROW)
    return combine(b, source) if b.choose.chance(40) else source


def _total(b: Builder, sizes: Sequence[Size]) -> Size:
    low, high = sum(size.low for size in sizes), sum(size.high for size in sizes)
    if any(size.dynamic for size in sizes):
        return Size.ranging(low, high, b.name("size"))
    return Size.of(low)


def _grouping(rank: int, axis: int) -> list[list[int]]:
    """Of `rank` axes, `axis` and the next one go together."""
    return [[n, n + 1] if n == axis else [n] for n in range(rank) if n != axis + 1]


def _collapse(b: Builder, source: Tensor, axis: int) -> Tensor:
    shape = list(source.type.shape)
    outer, inner = shape[axis : axis + 2]
    shape[axis : axis + 2] = [Size.of(outer.low * inner.low, outer.dynamic or inner.dynamic)]
    type_, groups = source.type.shaped(shape), _grouping(source.type.rank, axis)
    return b.tensor(f"tensor.collapse_shape {source} {groups} : {source.type} into {type_}", type_)


def _expand(b: Builder, source: Tensor, axis: int, type_: TensorType) -> Tensor:
    sizes = commas(size_operand(b, size) for size in type_.shape)
    text = f"tensor.expand_shape {source} {_grouping(type_.rank, axis)} output_shape [{sizes}]"
    return b.tensor(f"{text} : {source.type} into {type_}", type_)


def _factors(b: Builder, count: int) -> tuple[int, int]:
    outer = b.choose.pick([n for n in range(1, count + 1) if count % n == 0])
    return outer, count // outer


def _pad(b: Builder, amount: Callable[[], Size], by_index: bool = False) -> None:
    source = _growable(b)
    sides = [(amount(), size, amount()) for size in source.type.shape]
    type_ = source.type.shaped(_total(b, parts) for parts in sides)
    low, high = (commas(size_operand(b, parts[side]) for parts in sides) for side in (0, 2))
    if by_index:
        body = indexed_body(b, type_, captured=source if b.choose.chance(40) else None)
    else:
        value = some_scalar(b, type_.element)
        with b.scope() as body:
            b.line(f"^bb0({declared(b.index_argument(0, length - 1) for length in type_.lengths)}):")
            b.line(f"tensor.yield {value} : {value.type}")
    nofold = " nofold" * b.choose.chance(15)
    b.tensor(f"tensor.pad {source}{nofold} low[{low}] high[{high}] {body} : {source.type} to {type_}", type_)


@move(2)
def cast_shape(b: Builder) -> None:
    source = some_tensor(b)
    cast(b, source, respelled(b, source.type, dynamic_percent=80 if source.type.static else 30))


@move()
def measure(b: Builder) -> None:
    source = some_tensor(b)
    b.observed(convert(b, dim(b, source, b.choose.below(source.type.rank)), b.element))


@move(2)
def slice_of_varying_size(b: Builder) -> None:
    source = some_tensor(b)
    size = size_from(spell(b, Offset(1, index_up_to(b, source.type.shape[0].low - 1, dynamic_percent=100))))
    window = Window.across(source.type, {0: Span(Offset(0), size)})
    part = extract(b, source, window)
    if b.choose.chance(50):
        insert(b, update(b, part), source, window)


@move(2)
def collapse(b: Builder) -> None:
    source = _reshapable(b, least_rank=2)
    _collapse(b, source, b.choose.below(source.type.rank - 1))


@move(2)
def expand(b: Builder) -> None:
    source = _reshapable(b)
    shape, axis = list(source.type.shape), b.choose.below(source.type.rank)
    outer, inner = _factors(b, shape[axis].low)
    shape[axis : axis + 1] = [Size.of(outer, shape[axis].dynamic), Size.of(inner)]
    _expand(b, source, axis, source.type.shaped(shape))


@move(2)
def update_through_reshape(b: Builder) -> None:
    tensor = some_tensor(b, lambda type_: type_.known and type_.rank > 1)
    window = replace(some_window(b, tensor.type), dropped=frozenset())
    sliced = window.type.known and b.choose.chance(60)
    source = extract(b, tensor, window) if sliced else tensor
    flat = _collapse(b, source, 0)
    result = _expand(b, cast(b, update(b, flat), flat.type), 0, source.type)
    if sliced:
        insert(b, result, tensor, window)


@move(2)
def reshape(b: Builder) -> None:
    source = _reshapable(b)
    lengths = b.choose.pick(([source.type.count], _factors(b, source.type.count)))
    type_ = respelled(b, TensorType.of(lengths, source.type.element), dynamic_percent=25)
    shape_type = f"tensor<{type_.rank}xindex>"
    if b.choose.chance(50):
        sizes = commas(size_value(b, size) for size in type_.shape)
        shape = b.scalar(f"tensor.from_elements {sizes} : {shape_type}", shape_type)
    else:
        shape = b.constant(f"dense<{list(lengths)}>", shape_type)
    b.tensor(f"tensor.reshape {source}({shape}) : ({source.type}, {shape_type}) -> {type_}", type_)


@move(2)
def pad(b: Builder) -> None:
    _pad(b, lambda: Size.of(b.choose.pick((0, 1, 0, 1, 2))))


@move()
def pad_by_index(b: Builder) -> None:
    _pad(b, lambda: Size.of(b.choose.below(2), b.choose.chance(20)), by_index=True)


@move()
def pad_dynamically(b: Builder) -> None:
    _pad(b, lambda: size_from(index_up_to(b, 1, dynamic_percent=70)))


@move(4)
def concat(b: Builder) -> None:
    parts = [_growable(b)]
    first, axis = parts[0].type, b.choose.below(parts[0].type.rank)
    ways = (
        lambda: b.choose.pick(parts),
        lambda: like(b, first),
        lambda: combine(b, b.choose.pick(parts)),
        lambda: combine(b, like(b, first.resized(axis, Size.of(b.choose.between(1, 2))))),
    )
    for _ in range(b.choose.pick((1, 1, 2))):
        parts.append(b.choose.pick(ways)())
    parts = b.choose.shuffled(parts)
    type_ = first.resized(axis, _total(b, [part.type.shape[axis] for part in parts]))
    b.tensor(f"tensor.concat dim({axis}) {commas(parts)} : ({commas(types_of(parts))}) -> {type_}", type_)
