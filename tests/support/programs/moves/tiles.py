"""Loops that work through a tensor tile by tile, in order or in parallel."""

from dataclasses import dataclass, replace

from support.programs.builder import OP_BUDGET, Builder, move
from support.programs.exits import absorb
from support.programs.generics import combine, overwrite, update, whole
from support.programs.indices import (
    Offset,
    index_constant,
    index_up_to,
    size_from,
    size_operand,
    size_value,
    spell,
)
from support.programs.operands import destination, filled, some_tensor
from support.programs.values import Index, Size, Tensor, TensorType, bound, commas, typed, types_of
from support.programs.windows import (
    Span,
    Window,
    extract,
    insert,
    insertion,
    reduce_rank,
    some_window,
    window_for,
)


@dataclass(frozen=True)
class Tiling:
    """Disjoint tiles that cover one axis. The loop steps by `step` up to `end`."""

    axis: int
    length: Size
    tile: int
    step: int
    end: Size

    @classmethod
    def of(cls, b: Builder, type_: TensorType, axis: int) -> "Tiling":
        length = type_.shape[axis]
        tile = min(length.low, b.choose.pick((1, 2, 2, 3)))
        if length.known and b.choose.chance(50):
            return cls(axis, length, tile, 1, Size.of(-(-length.low // tile)))
        return cls(axis, length, tile, tile, length)

    def enter(self, b: Builder) -> tuple[Index, Span]:
        """The loop's counter, and the tile that it selects."""
        counter = b.index_argument(0, (self.end.high - 1) // self.step * self.step)
        start = Offset(0, counter, self.tile // self.step)
        if self.tile == 1 or (self.length.known and self.length.low % self.tile == 0):
            return counter, Span(start, Size.of(self.tile))
        operands = f"({size_value(b, self.length)}, {spell(b, start)})"
        size = b.index(f"affine.min affine_map<(d0, d1) -> (d0 - d1, {self.tile})>{operands}", 1, self.tile)
        return counter, Span(start, size_from(size))


def _tileable(b: Builder) -> Tensor:
    return some_tensor(b, lambda type_: type_.rank and 1 < type_.count <= 36)


def _init_for(b: Builder, source: Tensor) -> Tensor:
    return destination(b, source.type) if b.choose.chance(40) else source


def _compute_tile(b: Builder, window: Window, carried: Tensor, source: Tensor, init: Tensor) -> Tensor:
    """From the carried value, the loop's init or the source; at the tile's own window, or at another's."""
    readable = [tensor for tensor in (carried, carried, init, source) if tensor.defined]
    place = window_for(b, window.type, window.within) if b.choose.chance(20) else window
    tile = extract(b, b.choose.pick(readable), place)
    if tile.type.count > 1 and b.tensor_ops < OP_BUDGET and b.choose.chance(25):
        return (_forall if tiled_forall in b.moves and b.choose.chance(50) else _for)(b, tile)
    b.play_some(percent=30)
    if b.choose.chance(50):
        return overwrite(b, [whole(tile)], extract(b, b.choose.pick((carried, carried, init)), window))
    return update(b, tile)


def _for(b: Builder, source: Tensor) -> Tensor:
    init = _init_for(b, source)
    tiling = Tiling.of(b, source.type, b.choose.below(source.type.rank))
    bounds = f"{index_constant(b, 0)} to {size_value(b, tiling.end)} step {index_constant(b, tiling.step)}"
    with b.scope() as body:
        carried = b.argument(init.type, init.defined)
        counter, span = tiling.enter(b)
        window = reduce_rank(b, Window.across(init.type, {tiling.axis: span}))
        (tile,) = absorb(b, [_compute_tile(b, window, carried, source, init)])
        b.line(f"scf.yield {typed([insert(b, tile, carried, window)])}")
    return b.tensor(
        f"scf.for {counter} = {bounds} iter_args({carried} = {init}) -> ({init.type}) {body}", init.type
    )


def _forall(b: Builder, source: Tensor, outputs: int = 1, meddles: bool = False) -> Tensor:
    """Threads publish disjoint windows. One that `meddles` also reads and scribbles outside its own."""
    inits = [source if meddles else _init_for(b, source) for _ in range(outputs)]
    axes = b.choose.shuffled(range(source.type.rank))[: b.choose.between(1, 2)]
    tilings = [Tiling.of(b, source.type, axis) for axis in axes]
    ends = commas(size_operand(b, tiling.end) for tiling in tilings)
    steps = [tiling.step for tiling in tilings]
    bounds = f"= ({commas(0 for _ in axes)}) to ({ends}) step ({commas(steps)})"
    with b.parallel_scope() as body:
        shared = [b.argument(init.type, init.defined) for init in inits]
        counters, spans = zip(*(tiling.enter(b) for tiling in tilings), strict=True)
        window = reduce_rank(b, Window.across(source.type, dict(zip(axes, spans, strict=True))))
        if meddles:
            _meddle(b, b.choose.pick(shared))
        tiles = absorb(
            b, [_compute_tile(b, window, out, source, init) for out, init in zip(shared, inits, strict=True)]
        )
        insertions = [insertion(b, tile, out, window) for tile, out in zip(tiles, shared, strict=True)]
        with b.scope() as published:
            for operands in insertions:
                b.line(f"tensor.parallel_insert_slice {operands}")
        b.line(f"scf.forall.in_parallel {published}")
    head = f"scf.forall ({commas(counters)}) {f'in ({ends})' if max(steps) == 1 else bounds}"
    types = types_of(inits)
    return b.tensors(f"{head} shared_outs({bound(shared, inits)}) -> ({commas(types)}) {body}", types)[0]


def _meddle(b: Builder, shared: Tensor) -> None:
    """Neither the read nor the write may be seen by another thread."""
    window = some_window(b, shared.type)
    ways = (
        lambda: extract(b, shared, window),
        lambda: update(b, extract(b, shared, window)),
        lambda: insert(b, filled(b, window.type), shared, window),
        lambda: update(b, shared),
    )
    b.choose.pick(ways)()


@move(6, nests=True)
def tiled_for(b: Builder) -> None:
    _for(b, _tileable(b))


@move(4, nests=True)
def tiled_forall(b: Builder) -> None:
    _forall(b, _tileable(b))


@move(nests=True)
def forall_with_two_outputs(b: Builder) -> None:
    _forall(b, _tileable(b), outputs=2)


@move(2, nests=True)
def forall_outside_own_window(b: Builder) -> None:
    _forall(b, _tileable(b), meddles=True)


def _run_time_tiles(b: Builder, source: Tensor, init: Tensor, levels: int) -> Tensor:
    axis = b.choose.below(source.type.rank)
    length = source.type.shape[axis]
    step, end = spell(b, Offset(1, index_up_to(b, 2, dynamic_percent=80))), size_value(b, length)
    zero, is_parallel = index_constant(b, 0), b.choose.chance(35)
    with b.scope() as body:
        counter, carried = b.index_argument(0, length.high - 1), b.argument(init.type, init.defined)
        text = f"affine.min affine_map<(d0, d1, d2) -> (d0 - d1, d2)>({end}, {counter}, {step})"
        size = size_from(b.index(text, 1, min(step.high, length.high)))
        window = Window.across(init.type, {axis: Span(Offset(0, counter), size)})
        tile = extract(b, b.choose.pick([each for each in (carried, init, source) if each.defined]), window)
        out = tile if b.choose.chance(40) else extract(b, carried, window)
        tile = _run_time_tiles(b, tile, out, levels - 1) if levels > 1 else overwrite(b, [whole(tile)], out)
        if is_parallel:
            operands = insertion(b, tile, carried, window)
            b.line(f"scf.forall.in_parallel {{ tensor.parallel_insert_slice {operands} }}")
        else:
            b.line(f"scf.yield {typed([insert(b, tile, carried, window)])}")
    if is_parallel:
        head = f"scf.forall ({counter}) = (0) to ({end}) step ({step}) shared_outs"
    else:
        head = f"scf.for {counter} = {zero} to {end} step {step} iter_args"
    return b.tensor(f"{head}({carried} = {init}) -> ({init.type}) {body}", init.type)


@move(3)
def tiled_twice(b: Builder) -> None:
    """Tiles of tiles, whose sizes may be known only at run time."""
    source = _tileable(b)
    _run_time_tiles(b, source, _init_for(b, source), levels=2)


@move(3)
def recurrence(b: Builder) -> None:
    """Each row is computed from a neighbour, as it is now or as it was before the loop."""
    init = some_tensor(b, lambda type_: type_.known and type_.rank and type_.lengths[0] > 1)
    rows, one = init.type.shape[0], index_constant(b, 1)
    bounds = f"{one} to {size_value(b, rows)} step {one}"
    with b.scope() as body:
        counter, carried = b.index_argument(1, rows.low - 1), b.argument(init.type)
        row = reduce_rank(b, Window.across(init.type, {0: Span(Offset(0, counter), Size.of(1))}))
        previous = replace(row, spans=(Span(Offset(-1, counter), Size.of(1)), *row.spans[1:]))
        written = b.choose.pick((row, row, previous))
        parts = [extract(b, b.choose.pick((carried, carried, init)), window) for window in (row, previous)]
        b.line(f"scf.yield {typed([insert(b, combine(b, *parts), carried, written)])}")
    head = f"scf.for {counter} = {bounds} iter_args({carried} = {init})"
    b.tensor(f"{head} -> ({init.type}) {body}", init.type)
