"""`scf.yield`, and what the ops with regions have in common."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from typing import Any

from tenbuf.api import (
    Argument,
    Block,
    Draft,
    Hazard,
    Operation,
    Parser,
    Printer,
    Region,
    ReturnLike,
    RunError,
    Value,
    drop_carried,
    integer_of,
    require_types,
)
from tenbuf.api.analysis import carried_values


class Yield(ReturnLike):
    name = "scf.yield"
    parents = "scf.execute_region scf.for scf.if scf.index_switch scf.while"


def types_of(values: Iterable[Value]) -> list[Any]:
    return [value.type for value in values]


def parse_inits(parser: Parser, draft: Draft) -> list[Argument]:
    """Read `(%argument = %init, ...)` into the group "inits". The arguments have no types yet."""

    pairs = parser.delimited("()", lambda: parser.assignment(Any))
    draft.operands["inits"] = [init for _, init in pairs]
    return [argument for argument, _ in pairs]


def typed(parser: Parser, draft: Draft, carried: Sequence[Argument], types: Sequence[Any]) -> list[Argument]:
    """Give the inits and their arguments the types that the text states after them."""
    if len(carried) != len(types):
        raise parser.error(f"{len(carried)} carried values are given with {len(types)} types", draft.offset)
    draft.types["inits"] = list(types)
    return [Argument(each.ref, type_, each.location) for each, type_ in zip(carried, types, strict=True)]


def spell_inits(printer: Printer, op: Operation) -> str:
    return printer.assignments(carried_values(op), op.group("inits"))


def only_block(op: Operation, region: Region, argument_types: Sequence[Any]) -> Block:
    """For verifiers: the region's block, which must be the only one and take these types."""
    op.require(len(region.blocks) == 1, "needs exactly one block in each region")
    require_types(op, "its region", list(argument_types), types_of(region.blocks[0].args))
    return region.blocks[0]


def require_yields(op: Operation, terminator: Operation, values: Iterable[Value]) -> None:
    require_types(terminator, f"'{op.name}'", types_of(terminator.operands), types_of(values))


def steps(op: Operation, lower: int, upper: int, step: int) -> range:
    """The values of an induction variable."""
    if step <= 0 and lower < upper:
        raise RunError(f"'{op.name}' needs a positive step, but has {step}", op.location)
    return range(lower, upper, max(step, 1))


def hazard_of_steps(steps: Iterable[int | Value]) -> Hazard:
    """A step that is not positive is undefined behaviour."""
    return Hazard.NONE if all((integer_of(step) or 0) > 0 for step in steps) else Hazard.TRAP


def without(values: Iterable[Value], positions: Collection[int]) -> list[Value]:
    return [value for at, value in enumerate(values) if at not in positions]


def replace_with_inits(op: Operation, positions: Collection[int]) -> list[Value]:
    """Replace these carried values of a loop, and its matching results, with their inits."""
    values, arguments = op.group("inits"), carried_values(op)
    for at in positions:
        arguments[at].replace_uses(values[at])
        op.results[at].replace_uses(values[at])
    drop_carried(op, [at - len(values) for at in positions])
    return op.results
