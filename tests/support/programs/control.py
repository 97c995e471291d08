"""Puts a few ops into a function, a branch or a loop, or passes a value through one."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from support.programs.builder import Builder, Scope
from support.programs.indices import index_constant, index_up_to
from support.programs.operands import condition
from support.programs.values import Tensor, Value, commas, declared, typed, types_of

Compute = Callable[..., Sequence[Value] | None]


def _renamed(b: Builder, values: Sequence[Value]) -> list[Value]:
    return [replace(value, name=b.name()) for value in values]


def _bind(b: Builder, values: Sequence[Value]) -> list[Value]:
    """Arguments that stand for these values. Of them, other moves may use the tensors."""
    return [b.add(each) if isinstance(each, Tensor) else each for each in _renamed(b, values)]


def define(b: Builder, text: str, like: Sequence[Value]) -> list[Value]:
    """Write an op whose results are like these values. Of them, other moves may use the tensors."""
    results = _renamed(b, like)
    b.line(f"{commas(results)} = {text}" if results else text, ignores=results)
    return [b.observed(b.add(each)) if isinstance(each, Tensor) else each for each in results]


def _exit(b: Builder, terminator: str, values: Sequence[Value]) -> None:
    b.line(f"{terminator} {typed(values)}" if values else terminator)


def _region(b: Builder, compute: Compute) -> tuple[Scope, Sequence[Value]]:
    with b.scope() as scope:
        _exit(b, "scf.yield", results := compute() or [])
    return scope, results


def call(b: Builder, operands: Sequence[Value], *bodies: Compute, indirect: bool = False) -> list[Value]:
    """Call a new function. With two `bodies`, one of two functions is chosen at run time."""
    names = [b.name("@f") for _ in bodies]
    for name, compute in zip(names, bodies, strict=True):
        with b.scope(isolated=True) as body:
            arguments, index = _bind(b, operands), b.index_argument(0, 3)
            _exit(b, "return", results := compute(*arguments) or [])
        head = f"func.func private {name}({declared([*arguments, index])})"
        b.functions.append(f"{head} -> ({commas(types_of(results))}) {body}")
    passed = [*operands, index_up_to(b, 3)]
    type_ = f"({commas(types_of(passed))}) -> ({commas(types_of(results))})"
    if len(names) == 1 and not indirect:
        return define(b, f"func.call {names[0]}({commas(passed)}) : {type_}", results)
    callee, *others = (b.scalar(f"func.constant {name} : {type_}", type_) for name in names)
    if others:
        callee = b.scalar(f"arith.select {condition(b)}, {callee}, {others[0]} : {type_}", type_)
    return define(b, f"func.call_indirect {callee}({commas(passed)}) : {type_}", results)


def branch(
    b: Builder, then: Compute, otherwise: Compute = lambda: [], on: Value | None = None
) -> list[Value]:
    (first, results), (second, _) = _region(b, then), _region(b, otherwise)
    return define(
        b, f"scf.if {on or condition(b)} -> ({commas(types_of(results))}) {first} else {second}", results
    )


def loop(b: Builder, trips: Value | int, inits: Sequence[Value], step: Compute) -> list[Value]:
    """`step` gets the counter and the carried values. Other moves see the counter if `trips` is a number."""
    end = index_constant(b, trips) if isinstance(trips, int) else trips
    bounds = f"{index_constant(b, 0)} to {end} step {index_constant(b, 1)}"
    with b.scope() as body:
        counter = b.index_argument(0, trips - 1) if isinstance(trips, int) else Value(b.name("%i"))
        carried = _bind(b, inits)
        _exit(b, "scf.yield", step(counter, *carried) or [])
    pairs = commas(f"{argument} = {init}" for argument, init in zip(carried, inits, strict=True))
    carrying = f"iter_args({pairs}) -> ({commas(types_of(inits))}) " if inits else ""
    return define(b, f"scf.for {counter} = {bounds} {carrying}{body}", inits)


def _through_block(b: Builder, value: Value) -> list[Value]:
    label = b.name("^b")
    b.line(f"cf.cond_br {condition(b)}, {label}({typed([value])}), {label}({typed([value])})")
    arguments = _bind(b, [value])
    b.line(f"{label}({declared(arguments)}):", ignores=arguments)
    return arguments


def passed_through(b: Builder, value: Value) -> Value:
    """The same value, after control flow has handed it on."""
    ways = [
        lambda: branch(b, lambda: [value], lambda: [value]),
        lambda: call(b, [value], lambda own: [own]),
        lambda: loop(b, index_up_to(b, 2), [value], lambda _, own: [own]),
        lambda: loop(b, 2, [value], lambda _, own: [value]),
        lambda: define(b, f"scf.execute_region -> {value.type} {_region(b, lambda: [value])[0]}", [value]),
    ]
    if b.current.may_branch:
        ways.append(lambda: _through_block(b, value))
    return b.choose.pick(ways)()[0]
