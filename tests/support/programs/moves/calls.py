"""Functions, a few public. Each takes some tensors, and an index up to FUEL that also bounds recursion."""

from collections.abc import Callable
from dataclasses import dataclass

from support.programs.builder import Builder, move
from support.programs.exits import absorb, handed_on, odd_result, return_from_function, some_tensors
from support.programs.generics import checksum, overwrite, update
from support.programs.indices import compare, index_constant, index_up_to
from support.programs.operands import empty, exactly, some_tensor
from support.programs.values import Index, Size, Tensor, TensorType, commas, parameter, typed, types_of
from support.programs.windows import extract, window_for

FUEL = 3


@dataclass(frozen=True)
class Callee:
    name: str
    parameters: list[TensorType]
    results: list[TensorType]


def call_function(
    b: Builder, callee: Callee, operands: list[Tensor], fuel: Index | None = None
) -> list[Tensor]:
    passed = [*operands, fuel or index_up_to(b, FUEL)]
    signature = f"({commas(types_of(passed))}) -> ({commas(callee.results)})"
    return b.tensors(f"func.call {callee.name}({commas(passed)}) : {signature}", callee.results)


def define_function(
    b: Builder,
    name: str,
    types: list[TensorType],
    compute: Callable[[list[Tensor], Index], list[Tensor]],
    public_percent: int = 25,
) -> Callee:
    with b.scope(may_branch=True, isolated=True) as body:
        tensors, fuel = [b.argument(type_) for type_ in types], b.index_argument(0, FUEL)
        results = compute(tensors, fuel)
        return_from_function(b, results)
    is_public = b.choose.chance(public_percent)
    parameters = [parameter(each, is_donated=is_public and b.choose.chance(70)) for each in tensors]
    head = f"func.func {'' if is_public else 'private '}{name}({commas([*parameters, parameter(fuel)])})"
    b.functions.append(f"{head} -> ({commas(types_of(results))}) {body}")
    return Callee(name, types, types_of(results))


def _call_new(b: Builder, operands: list[Tensor]) -> None:
    def compute(tensors: list[Tensor], fuel: Index) -> list[Tensor]:
        if b.choose.chance(60):
            update(b, b.choose.pick(tensors))
        b.play_some()
        results = [value for value in b.unread() if isinstance(value, Tensor)][-2:]
        while not results or (len(results) < 3 and b.choose.chance(45)):
            results.append(odd_result(b, results))
        return absorb(b, results)

    callee = define_function(b, b.name("@f"), types_of(operands), compute)
    call_function(b, callee, operands)
    # A size that varies means something only at this call.
    if all(type_.known for type_ in callee.parameters + callee.results):
        b.callees.append(callee)


@move(4, nests=True)
def call(b: Builder) -> None:
    _call_new(b, some_tensors(b))


@move(nests=True)
def pass_one_tensor_twice(b: Builder) -> None:
    _call_new(b, [some_tensor(b)] * 2)


@move(2, nests=True)
def pass_strided_window(b: Builder) -> None:
    tensor = some_tensor(b)
    halved = tensor.type.shaped(Size.of((size.low + 1) // 2) for size in tensor.type.shape)
    window = window_for(b, halved, tensor.type, strided_percent=90)
    _call_new(b, [extract(b, tensor, window), *([tensor] if b.choose.chance(40) else [])])


@move(2)
def call_that_needs_scratch(b: Builder) -> None:
    """The callee is done with its argument before it needs a temporary as large; the caller may not be."""

    def compute(tensors: list[Tensor], fuel: Index) -> list[Tensor]:
        first = checksum(b, tensors[0])
        temporary = overwrite(b, [], empty(b, tensors[0].type), first)
        return [overwrite(b, [], empty(b, TensorType.of([2], b.element)), checksum(b, temporary))]

    tensor = some_tensor(b)
    call_function(b, define_function(b, b.name("@f"), [tensor.type], compute, public_percent=80), [tensor])
    if b.choose.chance(60):
        checksum(b, tensor)


@move(3, nests=True)
def call_again(b: Builder) -> None:
    if not b.callees:
        _call_new(b, [some_tensor(b, lambda type_: type_.known and type_.rank)])
    if b.callees:
        callee = b.choose.pick(b.callees)
        call_function(b, callee, [exactly(b, type_) for type_ in callee.parameters])


@move(2, nests=True)
def recursion(b: Builder) -> None:
    """Direct, or through a second function."""
    operands = some_tensors(b)
    types = types_of(operands)
    recursive = target = Callee(b.name("@f"), types, types)
    if b.choose.chance(30):
        target = define_function(
            b,
            b.name("@f"),
            types,
            lambda own, fuel: call_function(b, recursive, handed_on(b, types, own), fuel),
        )

    def compute(tensors: list[Tensor], fuel: Index) -> list[Tensor]:
        with b.scope() as deeper:
            less = b.index(f"arith.subi {fuel}, {index_constant(b, 1)} : index", 0, FUEL - 1)
            results = call_function(b, target, handed_on(b, types, tensors), less)
            b.line(f"scf.yield {typed(handed_on(b, types, results) if b.choose.chance(50) else results)}")
        with b.scope() as bottom:
            b.line(f"scf.yield {typed(handed_on(b, types, tensors) if b.choose.chance(50) else tensors)}")
        has_fuel = compare(b, "ne", fuel, index_constant(b, 0))
        return b.tensors(f"scf.if {has_fuel} -> ({commas(types)}) {deeper} else {bottom}", types)

    call_function(b, define_function(b, recursive.name, types, compute), operands)
