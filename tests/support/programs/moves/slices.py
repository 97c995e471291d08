"""`extract_slice` and `insert_slice`."""

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

from support.programs.builder import Builder, move
from support.programs.generics import checksum, combine, overwrite, update, whole
from support.programs.indices import Offset
from support.programs.operands import destination, filled, like, some_tensor
from support.programs.values import Size, Tensor, TensorType
from support.programs.windows import Span, Window, extract, insert, shifted, some_window


def _some_slice(b: Builder) -> tuple[Tensor, Window]:
    tensor = some_tensor(b)
    return tensor, some_window(b, tensor.type)


def _compute_and_insert(b: Builder, relocate: Callable[[Window], Window]) -> None:
    tensor, window = _some_slice(b)
    part = update(b, extract(b, tensor, window))
    b.play_some(percent=15)
    insert(b, part, like(b, tensor.type) if b.choose.chance(20) else tensor, relocate(window))


@move(4)
def take_slice(b: Builder) -> None:
    extract(b, *_some_slice(b))


@move(4)
def insert_any_value(b: Builder) -> None:
    tensor, window = _some_slice(b)
    insert(b, like(b, window.type), tensor, window)


@move(2)
def move_window(b: Builder) -> None:
    tensor, window = _some_slice(b)
    insert(b, extract(b, tensor, window), tensor, shifted(b, window))


@move(4, nests=True)
def update_matching_window(b: Builder) -> None:
    _compute_and_insert(b, lambda window: window)


@move(2, nests=True)
def update_shifted_window(b: Builder) -> None:
    _compute_and_insert(b, lambda window: shifted(b, window))


@move(2, nests=True)
def update_disjoint_window(b: Builder) -> None:
    _compute_and_insert(b, lambda window: shifted(b, window, disjoint=True))


@move(3)
def reversed_window(b: Builder) -> None:
    """The same elements with a negative stride: to read, to write, or both."""
    tensor, forward = _some_slice(b)
    spans = [
        Span(span.offset.plus((span.size.high - 1) * span.stride), span.size, -span.stride)
        if span.size.known and b.choose.chance(75)
        else span
        for span in forward.spans
    ]
    backward = replace(forward, spans=tuple(spans))
    read, written = b.choose.pick(((backward, backward), (backward, forward), (forward, backward)))
    part = extract(b, tensor, read)
    insert(b, update(b, part) if b.choose.chance(70) else part, tensor, written)
    if b.choose.chance(50):
        checksum(b, extract(b, tensor, shifted(b, forward)))


@move(2)
def update_nested_window(b: Builder) -> None:
    tensor, outer = _some_slice(b)
    part = extract(b, tensor, outer)
    inner = some_window(b, part.type)
    core = update(b, extract(b, part, inner))
    insert(b, insert(b, core, part, shifted(b, inner) if b.choose.chance(25) else inner), tensor, outer)


@move(3)
def stencil(b: Builder) -> None:
    """An elementwise op over windows of one tensor, which may overlap its destination."""
    tensor, window = _some_slice(b)
    neighbours = [shifted(b, window, disjoint=b.choose.chance(30)) for _ in range(b.choose.between(1, 2))]
    ins = [whole(extract(b, tensor, neighbour)) for neighbour in neighbours]
    part = overwrite(b, ins, extract(b, tensor, window))
    if b.choose.chance(80):
        insert(b, part, tensor, window)


@move(2)
def insert_chain(b: Builder) -> None:
    """The parts may all be computed before the first goes in."""
    tensor, window = _some_slice(b)
    windows = [window, shifted(b, window, disjoint=b.choose.chance(50)), some_window(b, tensor.type)]
    windows = windows[: b.choose.between(2, 3)]
    parts = (b.choose.pick((like, filled, _computed))(b, each.type) for each in windows)
    for part, each in zip(list(parts) if b.choose.chance(50) else parts, windows, strict=True):
        tensor = insert(b, part, tensor, each)


@move(2)
def assemble(b: Builder) -> None:
    """Cover a destination, often an empty, with two parts."""
    type_ = some_tensor(b, lambda type_: type_.known and type_.rank and type_.lengths[0] > 1).type
    length = type_.lengths[0]
    cuts = pairwise((0, b.choose.between(1, length - 1), length))
    first, second = b.choose.shuffled(
        [Window.across(type_, {0: Span(Offset(start), Size.of(end - start))}) for start, end in cuts]
    )
    half_done = insert(b, _computed(b, first.type), destination(b, type_), first)
    b.hide(half_done)
    insert(b, b.choose.pick((like, _computed))(b, second.type), half_done, second)


def _computed(b: Builder, type_: TensorType) -> Tensor:
    return combine(b, like(b, type_))
