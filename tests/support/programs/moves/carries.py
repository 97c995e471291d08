"""Carried values that trade places, are chosen or grow, and helpers whose callers give them buffers."""

from dataclasses import replace

from support.programs.builder import Builder, move
from support.programs.generics import checksum, combine, overwrite, update, whole
from support.programs.indices import compare, index_constant, index_up_to
from support.programs.moves.calls import call_function, define_function
from support.programs.moves.loops import counted_loop, trip_count
from support.programs.operands import condition, empty, exactly, some_tensor
from support.programs.values import Index, Scalar, Size, Tensor, commas, typed, types_of
from support.programs.windows import cast


def _updated(b: Builder, tensor: Tensor) -> Tensor:
    return cast(b, update(b, tensor), tensor.type)


def _computed_anew(b: Builder, *inputs: Tensor) -> Tensor:
    """A value in a new buffer, which sometimes needs all of an input before it is first written."""
    scalars = [checksum(b, inputs[0])] if b.choose.chance(25) else []
    return overwrite(b, list(map(whole, inputs)), empty(b, inputs[0].type), *scalars)


def _choose(b: Builder, flag: Scalar, first: list[Tensor], second: list[Tensor]) -> list[Tensor]:
    """By selects, or by one branch whose arms may compute their values."""
    types = types_of(first)
    if b.choose.chance(45):
        pairs = zip(first, second, strict=True)
        return [b.tensor(f"arith.select {flag}, {x}, {y} : {x.type}", x.type) for x, y in pairs]
    arms = []
    for values in (first, second):
        with b.scope() as arm:
            ways = (*[lambda _, each: each] * 4, _updated, _computed_anew)
            b.line(f"scf.yield {typed([b.choose.pick(ways)(b, each) for each in values])}")
        arms.append(arm)
    return b.tensors(f"scf.if {flag} -> ({commas(types)}) {arms[0]} else {arms[1]}", types)


def _varying(b: Builder) -> Scalar:
    """A condition that differs between the iterations of the innermost loop, as a rule."""
    counter = b.visible(Index)[-1]
    return compare(b, b.choose.pick(("eq", "ne", "ule")), counter, index_constant(b, b.choose.below(3)))


@move(2)
def choose_carries(b: Builder) -> None:
    """Each iteration permutes its values, old and new, in a way that depends on conditions."""

    def step(carried: list[Tensor]) -> list[Tensor]:
        flags, values = [_varying(b), condition(b)], list(carried)
        for _ in range(b.choose.between(1, 3)):
            at = b.choose.below(len(values))
            if b.choose.chance(40):
                values[at] = _updated(b, values[at])
            pool = [*values, *([_computed_anew(b, values[at])] if b.choose.chance(50) else [])]
            slots = b.choose.shuffled(list(range(len(values))))[: b.choose.between(1, len(values))]
            others = b.choose.shuffled(pool)[: len(slots)]
            chosen = _choose(b, b.choose.pick(flags), [values[slot] for slot in slots], others)
            for slot, value in zip(slots, chosen, strict=True):
                values[slot] = value
        return values

    first = some_tensor(b)
    counted_loop(b, [first, *(exactly(b, first.type) for _ in range(b.choose.below(3)))], step)


@move(2)
def growing_carry(b: Builder) -> None:
    """Each iteration joins rows to its tensor, ahead of it or behind it, along any axis."""
    init, trips = some_tensor(b, lambda type_: type_.rank and type_.count <= 16), trip_count(b)
    axis, added = b.choose.below(init.type.rank), b.choose.between(1, 2)
    rows = init.type.shape[axis]
    sizes = [Size.ranging(rows.low, rows.high + added * trips.high, b.name("size")) for _ in range(3)]
    inside, longer, outside = (init.type.resized(axis, size) for size in sizes)
    init = cast(b, init, init.type.resized(axis, replace(rows, dynamic=True)))
    bounds = f"{index_constant(b, 0)} to {trips} step {index_constant(b, b.choose.pick((1, 1, 2)))}"
    with b.scope() as body:
        counter, carried = b.index_argument(0, max(0, trips.high - 1)), b.argument(inside)
        row = exactly(b, inside.resized(axis, Size.of(1)))
        new = [overwrite(b, [whole(row)], empty(b, row.type), checksum(b, carried)) for _ in range(added)]
        parts = b.choose.shuffled([_updated(b, carried) if b.choose.chance(30) else carried, *new])
        text = f"tensor.concat dim({axis}) {commas(parts)} : ({commas(types_of(parts))}) -> {longer}"
        b.line(f"scf.yield {typed([b.tensor(text, longer)])}")
    b.tensor(f"scf.for {counter} = {bounds} iter_args({carried} = {init}) -> ({inside}) {body}", outside)


@move(2)
def chain_of_calls(b: Builder) -> None:
    """A helper computes its result anew, or may return an argument. Each call feeds the next."""

    def compute(tensors: list[Tensor], fuel: Index) -> list[Tensor]:
        values = list(tensors)
        for _ in range(b.choose.between(1, 3)):
            values.append(_computed_anew(b, values[-1], *b.choose.shuffled(values)[: b.choose.below(3)]))
        if b.choose.chance(35):
            flag = compare(b, "ule", fuel, index_constant(b, 1))
            return _choose(b, flag, values[-1:], [b.choose.pick(tensors)])
        return values[-1:]

    def call(values: list[Tensor]) -> list[Tensor]:
        operands = b.choose.shuffled([values[0], b.choose.pick([values[0], other])])
        return call_function(b, callee, operands, index_up_to(b, 3))

    value = some_tensor(b, lambda type_: type_.known and type_.rank)
    other = exactly(b, value.type)
    callee = define_function(b, b.name("@f"), [value.type] * 2, compute, public_percent=0)
    for _ in range(b.choose.between(1, 3)):
        (value,) = counted_loop(b, [value], call) if b.choose.chance(25) else call([value])
    if b.choose.chance(40):
        combine(b, value, other)
