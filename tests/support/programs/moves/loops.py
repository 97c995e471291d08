"""Loops that carry whole tensors."""

from collections.abc import Callable
from dataclasses import replace

from support.programs.arithmetic import mix
from support.programs.builder import Builder, move
from support.programs.exits import handed_on, open_join, some_tensors
from support.programs.generics import combine, generic, overwrite, update, whole
from support.programs.indices import Offset, compare, dim, index_constant, index_up_to, size_from, spell
from support.programs.operands import condition, exactly, some_tensor
from support.programs.values import Index, Size, Tensor, bound, commas, declared, typed, types_of
from support.programs.windows import Span, Window, cast, extract


def trip_count(b: Builder) -> Index:
    if b.choose.chance(30):
        return index_up_to(b, 3, dynamic_percent=100)
    return index_constant(b, b.choose.pick((2, 3, 2, 3, 1, 0, 4, 5)))


def _arguments_for(b: Builder, tensors: list[Tensor]) -> list[Tensor]:
    return [b.argument(tensor.type) for tensor in tensors]


def counted_loop(
    b: Builder, inits: list[Tensor], next_values: Callable[[list[Tensor]], list[Tensor]]
) -> list[Tensor]:
    trips, start, step = trip_count(b), b.choose.pick((0, 0, 1)), b.choose.pick((1, 1, 2))
    end = spell(b, Offset(start, trips, step)) if (start, step) != (0, 1) else trips
    bounds = f"{index_constant(b, start)} to {end} step {index_constant(b, step)}"
    with b.scope() as body:
        counter = b.index_argument(start, max(start, end.high - step))
        carried = _arguments_for(b, inits)
        b.line(f"scf.yield {typed(next_values(carried))}")
    types = types_of(inits)
    return b.tensors(
        f"scf.for {counter} = {bounds} iter_args({bound(carried, inits)}) -> ({commas(types)}) {body}", types
    )


@move(6, nests=True)
def for_loop(b: Builder) -> None:
    counted_loop(b, some_tensors(b), lambda carried: handed_on(b, types_of(carried), carried))


@move(2)
def ping_pong(b: Builder) -> None:
    def step(carried: list[Tensor]) -> list[Tensor]:
        front, *_, back = carried
        return [overwrite(b, [whole(front)], back), *carried[:-1]]

    first = some_tensor(b)
    counted_loop(b, [first, *(exactly(b, first.type) for _ in range(b.choose.between(1, 2)))], step)


@move(4)
def read_only_carried(b: Builder) -> None:
    """Beside tensors that it updates, the loop carries some that it only reads and replaces."""
    type_ = some_tensor(b).type
    outer = [exactly(b, type_) for _ in range(3)]

    def through_inner_loop(tensor: Tensor) -> Tensor:
        def step(carried: list[Tensor]) -> list[Tensor]:
            first, total = carried
            scribbled = generic(b, [], [whole(first)], lambda old: [mix(b, [old])])[0]
            return [tensor, cast(b, combine(b, total, scribbled), type_)]

        return counted_loop(b, [b.choose.pick(outer) for _ in range(2)], step)[0]

    def step(carried: list[Tensor]) -> list[Tensor]:
        total, written, *read = carried
        changed = update(b, written)
        changed = cast(b, overwrite(b, list(map(whole, [changed, *read])), changed), type_)
        ways = (
            lambda: b.choose.pick(read),
            lambda: b.choose.pick(outer),
            lambda: b.tensor(
                f"arith.select {condition(b)}, {b.choose.pick(read)}, {b.choose.pick(outer)} : {type_}", type_
            ),
            *[lambda: through_inner_loop(b.choose.pick(outer))] * 2,
            lambda: b.choose.pick((written, changed)),
        )
        handed = [b.choose.pick(ways)() for _ in read]
        kept = b.choose.pick([changed, *handed])
        return [cast(b, combine(b, total, changed), type_), kept, *handed]

    counted_loop(b, [b.choose.pick(outer) for _ in range(b.choose.between(3, 4))], step)


@move(2, nests=True)
def affine_for(b: Builder) -> None:
    inits, trips = some_tensors(b), b.choose.pick((2, 3, 1, 0))
    types = types_of(inits)
    with b.scope() as body:
        counter, carried = b.index_argument(0, max(0, trips - 1)), _arguments_for(b, inits)
        b.line(f"affine.yield {typed(handed_on(b, types, carried))}")
    head = f"affine.for {counter} = 0 to {trips} iter_args({bound(carried, inits)})"
    b.tensors(f"{head} -> ({commas(types)}) {body}", types)


@move(3, nests=True)
def while_loop(b: Builder) -> None:
    """The two regions may carry different values."""
    inits, trips, zero = some_tensors(b), trip_count(b), index_constant(b, 0)
    types = types_of(inits)
    passed = types_of(some_tensors(b)) if b.choose.chance(30) else types
    with b.scope() as before:
        arguments = [b.index_argument(0, trips.high), *_arguments_for(b, inits)]
        counter, *carried = arguments
        forwarded = carried if passed is types and not b.choose.chance(50) else handed_on(b, passed, carried)
        b.line(f"scf.condition({compare(b, 'ult', counter, trips)}) {typed([counter, *forwarded])}")
    with b.scope() as after:
        counter, carried = b.index_argument(0, max(0, trips.high - 1)), _arguments_for(b, forwarded)
        b.line(f"^bb0({declared([counter, *carried])}):", ignores=carried)
        b.line(f"scf.yield {typed([spell(b, Offset(1, counter)), *handed_on(b, types, carried)])}")
    signature = f"(index, {commas(types)}) -> (index, {commas(passed)})"
    results = [Index(b.name("%i"), trips.low, trips.high), *(b.observed(Tensor(b.name(), t)) for t in passed)]
    b.op(f"scf.while ({bound(arguments, [zero, *inits])}) : {signature} {before} do {after}", results)


@move(2)
def resizing_loop(b: Builder) -> None:
    """Each iteration yields a tensor that is one row longer, or one row shorter."""
    init, trips = some_tensor(b, lambda type_: type_.rank and type_.count <= 16), trip_count(b)
    rows = init.type.shape[0]
    grows = rows.low <= trips.high or b.choose.chance(50)
    low, high = (rows.low, rows.high + trips.high) if grows else (rows.low - trips.high, rows.high)
    inside, outside = (init.type.resized(0, Size.ranging(low, high, b.name("size"))) for _ in range(2))
    init = cast(b, init, init.type.resized(0, replace(rows, dynamic=True)))
    bounds = f"{index_constant(b, 0)} to {trips} step {index_constant(b, 1)}"
    with b.scope() as body:
        counter, carried = b.index_argument(0, max(0, trips.high - 1)), b.argument(inside)
        current = cast(b, update(b, carried), inside)
        if grows:
            row = exactly(b, inside.resized(0, Size.of(1)))
            parts = b.choose.shuffled([current, row])
            text = f"tensor.concat dim(0) {commas(parts)} : ({commas(types_of(parts))}) -> {inside}"
            resized = b.tensor(text, inside)
        else:
            text = f"arith.subi {dim(b, current, 0)}, {index_constant(b, 1)} : index"
            span = Span(Offset(b.choose.below(2)), size_from(b.index(text, low, high)))
            resized = extract(b, current, Window.across(inside, {0: span}))
        b.line(f"scf.yield {typed([resized])}")
    b.tensor(f"scf.for {counter} = {bounds} iter_args({carried} = {init}) -> ({inside}) {body}", outside)


@move(3, nests=True, branches=True)
def block_loop(b: Builder) -> None:
    """The values of the head stay visible after the loop."""
    inits, trips = some_tensors(b), trip_count(b)
    head, again, done = (b.name("^b") for _ in range(3))
    b.line(f"cf.br {head}({typed([index_constant(b, 0), *inits])})")
    counter, carried = b.index_argument(0, trips.high), _arguments_for(b, inits)
    b.line(f"{head}({declared([counter, *carried])}):", ignores=carried)
    b.play_some(percent=20)
    b.line(f"cf.cond_br {compare(b, 'ult', counter, trips)}, {again}, {done}")
    with b.scope() as body:
        b.line(f"{again}:")
        b.line(
            f"cf.br {head}({typed([spell(b, Offset(1, counter)), *handed_on(b, types_of(inits), carried)])})"
        )
    b.current.lines += [*body.lines, f"{done}:"]
    combine(b, carried[0], *(tensor for tensor in carried[1:] if tensor.type == carried[0].type))


@move(2, nests=True, branches=True)
def irreducible_loop(b: Builder) -> None:
    """Two blocks lead to one another, and either may be the first to run."""
    inits, trips, zero = some_tensors(b), trip_count(b), index_constant(b, 0)
    types, labels, done = types_of(inits), [b.name("^b") for _ in range(2)], b.name("^b")
    others = [exactly(b, type_) for type_ in types]
    edges = (
        f"{label}({typed([zero, *passed])})" for label, passed in zip(labels, (inits, others), strict=True)
    )
    b.line(f"cf.cond_br {condition(b)}, {commas(edges)}")
    for label, following in (labels, labels[::-1]):
        with b.scope() as block:
            counter, carried = b.index_argument(0, trips.high), _arguments_for(b, inits)
            b.line(f"{label}({declared([counter, *carried])}):", ignores=carried)
            passed = handed_on(b, types, carried)
            again = f"{following}({typed([spell(b, Offset(1, counter)), *passed])})"
            b.line(f"cf.cond_br {compare(b, 'ult', counter, trips)}, {again}, {done}({typed(passed)})")
        b.current.lines += block.lines
    open_join(b, done, types)
