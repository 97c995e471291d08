"""What a block hands on: yields, branch arguments and function results."""

from collections.abc import Sequence

from support.programs.builder import Builder
from support.programs.generics import checksum, overwrite, update, whole
from support.programs.operands import (
    condition,
    cut_out,
    dense,
    destination,
    exactly,
    filled,
    like,
    readable,
    some_tensor,
)
from support.programs.values import Tensor, TensorType, Value, commas, declared, typed, types_of
from support.programs.windows import cast, extract, some_window


def some_tensors(b: Builder) -> list[Tensor]:
    """One to three values to carry. They mostly share a type, so that they can trade places."""
    tensors = [some_tensor(b)]
    while len(tensors) < 3 and b.choose.chance(40):
        tensors.append(some_tensor(b) if b.choose.chance(25) else exactly(b, tensors[0].type))
    return tensors


def leftovers(b: Builder, leaving: Sequence[Value]) -> list[Value]:
    """What would go unobserved, less a few values that stay dead code."""
    return [value for value in b.unread() if value not in leaving and not b.choose.chance(10)]


def absorb(b: Builder, leaving: list[Tensor]) -> list[Tensor]:
    """Fold the scope's unread values into one of the tensors that leave it."""
    if not (unread := leftovers(b, leaving)):
        return leaving
    slot = b.choose.below(len(leaving))
    type_ = leaving[slot].type
    inputs = [leaving[slot], *(value for value in unread if value.type == type_)]
    scalars = [checksum(b, v) if isinstance(v, Tensor) else v for v in unread if v.type != type_]
    result = overwrite(b, list(map(whole, inputs)), destination(b, type_, *inputs), *scalars)
    return [*leaving[:slot], cast(b, result, type_), *leaving[slot + 1 :]]


def handed_on(b: Builder, types: Sequence[TensorType], carried: Sequence[Tensor] = ()) -> list[Tensor]:
    """Play some moves, then choose a value of each type. `carried` are the block's own arguments."""
    b.play_some()
    if len(carried) > 1 and b.choose.chance(35):
        carried = [*carried[1:], carried[0]]
    chosen: list[Tensor] = []
    for slot, type_ in enumerate(types):
        own = carried[slot] if slot < len(carried) and carried[slot].type == type_ else None
        chosen.append(cast(b, _one_to_hand_on(b, type_, own, chosen), type_))
    return absorb(b, chosen)


def _one_to_hand_on(b: Builder, type_: TensorType, own: Tensor | None, chosen: list[Tensor]) -> Tensor:
    unread = [value for value in b.unread() if value.type == type_ and value not in chosen]
    if unread and b.choose.chance(75):
        return unread[-1]
    repeats = [tensor for tensor in chosen if tensor.type == type_]
    captured = [tensor for tensor in readable(b, type_.__eq__) if tensor not in b.current.items]
    ways = [
        lambda: own or like(b, type_),
        *[lambda: update(b, own or like(b, type_))] * 4,
        lambda: like(b, type_),
        lambda: b.choose.pick(captured) if captured else like(b, type_),
        lambda: b.choose.pick(repeats) if repeats else own or like(b, type_),
        lambda: b.choose.pick((cut_out, filled, dense if type_.known else filled))(b, type_),
    ]
    return b.choose.pick(ways)()


def open_join(b: Builder, label: str, types: Sequence[TensorType]) -> None:
    arguments = [b.observed(b.argument(type_)) for type_ in types]
    b.line(f"{label}({declared(arguments)}):", ignores=arguments)


def odd_result(b: Builder, results: Sequence[Value]) -> Tensor:
    """A result that has no buffer of its own: an argument, a slice of one, a constant or a repeat."""
    arguments = [tensor for tensor in readable(b, lambda type_: type_.rank) if tensor.name.startswith("%a")]
    argument = b.choose.pick(arguments)
    ways = (
        lambda: argument,
        lambda: some_tensor(b),
        lambda: _one_of(b, [each for each in arguments if each.type == argument.type]),
        lambda: extract(b, argument, some_window(b, argument.type)),
        lambda: dense(b, b.choose.pick(b.usual_types)),
        lambda: b.choose.pick([value for value in results if isinstance(value, Tensor)] or arguments),
    )
    return b.choose.pick(ways)()


def _one_of(b: Builder, arguments: list[Tensor]) -> Tensor:
    """Which argument holds it, as it came or updated, is known only at run time."""
    type_ = arguments[0].type
    picked = [b.choose.pick(arguments) for _ in range(2)]
    choices = [cast(b, update(b, each) if b.choose.chance(40) else each, type_) for each in picked]
    return b.tensor(f"arith.select {condition(b)}, {commas(choices)} : {type_}", type_)


def return_from_function(b: Builder, results: list[Value]) -> None:
    """Sometimes there is a second `return`, with other tensors."""
    if b.choose.chance(12):
        here, there = b.name("^b"), b.name("^b")
        b.line(f"cf.cond_br {condition(b)}, {here}, {there}")
        with b.scope() as block:
            b.line(f"{there}:")
            tensors = [value for value in results if isinstance(value, Tensor)]
            others = iter(handed_on(b, types_of(tensors), tensors))
            b.line(f"return {typed([next(others) if value in tensors else value for value in results])}")
        b.current.lines += [*block.lines, f"{here}:"]
    b.line(f"return {typed(results)}")
