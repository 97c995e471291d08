"""Values that can be computed, joined or shifted where they end up."""

from itertools import pairwise

from support.programs.buffers import computed, observe, private_buffer, some_buffer, to_tensor, write
from support.programs.builder import Builder, move
from support.programs.control import call
from support.programs.generics import checksum, combine, update
from support.programs.indices import Offset
from support.programs.kinds import Kind
from support.programs.operands import exactly, filled, some_tensor
from support.programs.values import Buffer, Size, Tensor, TensorType, commas
from support.programs.windows import Span, Window, cast, extract, insert, some_window


def _long_tensor(b: Builder) -> Tensor:
    return some_tensor(b, lambda type_: type_.static and type_.rank and type_.count and type_.lengths[0] > 1)


def _rows(type_: TensorType, start: int, end: int) -> Window:
    return Window.across(type_, {0: Span(Offset(start), Size.of(end - start))})


def _concat(b: Builder, parts: list[Tensor]) -> Tensor:
    first = parts[0].type
    type_ = first.shaped([Size.of(sum(part.type.lengths[0] for part in parts)), *first.shape[1:]])
    return b.tensor(
        f"tensor.concat dim(0) {commas(parts)} : ({commas(p.type for p in parts)}) -> {type_}", type_
    )


@move()
def chain_into_window(b: Builder) -> None:
    type_ = _long_tensor(b).type
    window = some_window(b, type_)
    part = combine(b, combine(b, update(b, filled(b, window.type))))
    insert(b, part, filled(b, type_), window)


@move()
def growing_concats(b: Builder) -> None:
    type_, at_end = _rows(_long_tensor(b).type, 0, 1).type, b.choose.chance(70)
    parts = [exactly(b, type_)]
    for _ in range(2):
        parts.insert(len(parts) if at_end else 0, computed(b, type_))
        checksum(b, _concat(b, parts))


@move()
def split_and_rejoin(b: Builder) -> None:
    """The parts may be updated, replaced or swapped."""
    tensor = _long_tensor(b)
    tensor = computed(b, tensor.type) if b.choose.chance(60) else tensor
    length = tensor.type.lengths[0]
    parts = [
        extract(b, tensor, _rows(tensor.type, *cut))
        for cut in pairwise((0, b.choose.between(1, length - 1), length))
    ]
    ways = (
        lambda part: part,
        lambda part: cast(b, update(b, part), part.type),
        lambda part: computed(b, part.type),
    )
    parts = [b.choose.pick(ways)(part) for part in parts]
    _concat(b, parts[::-1] if b.choose.chance(35) else parts)


@move()
def shift_rows(b: Builder) -> None:
    type_ = _long_tensor(b).type
    tensor, length = computed(b, type_), type_.lengths[0]
    distance = b.choose.between(1, length // 2)
    old, new = b.choose.shuffled([_rows(type_, 0, length - distance), _rows(type_, distance, length)])
    insert(b, extract(b, tensor, old), tensor, new)


@move(3, nests=True, kind=Kind.SNAPSHOTS)
def layer_into_memref(b: Builder) -> None:
    """A callee whose `restrict` arguments the caller may well let overlap."""

    def layer(source: Buffer, out: Buffer) -> list:
        tensor = to_tensor(b, source, "restrict")
        result = cast(b, combine(b, tensor), out.contents)
        if b.choose.chance(25):
            b.choose.pick((write, observe))(b, out)
        types = f"({result.type}, {out.type}) -> ()"
        b.line(f"bufferization.materialize_in_destination {result} in restrict writable {out} : {types}")
        if b.choose.chance(25):
            write(b, out)
        return [checksum(b, b.choose.pick((tensor, result)))]

    with some_buffer(b) as first, private_buffer(b, first.contents) as second:
        for each in call(b, [first, b.choose.pick((first, second))], layer):
            b.observed(each)
        observe(b, second)
