"""Gives signatures and function values their buffer types, and drops results that callers already hold."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from tenbuf.api import (
    TRUE,
    UNCHANGED,
    ArrayAttr,
    FunctionType,
    IntegerAttr,
    Operation,
    Run,
    Summary,
    Value,
)
from tenbuf_func.ops.functions import IN_ARGUMENT, WRITABLE
from tenbuf_func.ops.slots import NO_ATTRIBUTES, update_slot_attributes
from tenbuf_func.transforms.callers import Callers


def retype_signature(op: Operation, summary: Summary) -> None:
    signature = op.attrs["function_type"]
    parameters, outcomes = summary.boundary.parameters, summary.outcomes
    op.attrs["function_type"] = FunctionType(
        [parameters[at].type if at in parameters else type_ for at, type_ in enumerate(signature.inputs)],
        [outcomes[at].type if at in outcomes else type_ for at, type_ in enumerate(signature.results)],
    )
    if summary.boundary.owns_results:
        donated = {at: TRUE for at, parameter in parameters.items() if parameter.is_writable}
        update_slot_attributes(op, "arg_attrs", WRITABLE, donated)
        aliased_arguments = {
            at: None if each.argument is None else IntegerAttr(each.argument) for at, each in outcomes.items()
        }
        update_slot_attributes(op, "res_attrs", IN_ARGUMENT, aliased_arguments)


def append_argument(function: Operation, type_: Any, passed: Mapping[Operation, Value]) -> Value:
    """A new last argument of the function. `passed` has the operand for each of its calls."""
    argument = pass_argument(function, type_, passed)
    declare_arguments(function, passed)
    return argument


def pass_argument(function: Operation, type_: Any, passed: Mapping[Operation, Value]) -> Value:
    """Like `append_argument`, but for one of many: `declare_arguments` must follow them."""
    for call, operand in passed.items():
        call.append_operand(operand)
    return function.body.add_argument(type_)


def declare_arguments(function: Operation, calls: Iterable[Operation]) -> None:
    """Add the arguments that the function's body has gained to its type, and to its and its calls' slots."""
    signature = function.attrs["function_type"]
    added = [argument.type for argument in function.body.args[len(signature.inputs) :]]
    function.attrs["function_type"] = FunctionType([*signature.inputs, *added], signature.results)
    for op in (function, *calls):
        if "arg_attrs" in op.attrs:
            op.attrs["arg_attrs"] = ArrayAttr([*op.attrs["arg_attrs"].items, *[NO_ATTRIBUTES] * len(added)])


def defined_values(op: Operation) -> list[Value]:
    """The op's results, and the arguments of its blocks."""
    return op.results + [value for region in op.regions for block in region.blocks for value in block.args]


def retype_function_values(run: Run) -> object:
    """Give the tensors within function types the identity layout, as indirect calls pass them.

    %f = func.constant @g : (tensor<4xf32>) -> ()       // becomes (memref<4xf32>) -> ()
    """

    def converted(type_: Any, is_part: bool = False) -> Any:
        if isinstance(type_, FunctionType):
            return FunctionType(
                *[[converted(each, True) for each in side] for side in (type_.inputs, type_.results)]
            )
        return run.fresh_type(type_) if is_part and type_.is_tensor else type_

    if not run.options.function_boundaries or not run.state(Callers).has_function_values:
        return UNCHANGED
    for op in run.module.op.walk():
        for value in defined_values(op):
            value.type = converted(value.type)
        if op.kind.is_function:
            signature = op.attrs["function_type"]
            op.attrs["function_type"] = FunctionType(
                map(converted, signature.inputs), map(converted, signature.results)
            )
    return None


def drop_returned_arguments(run: Run) -> None:
    """A private function need not return what its callers already hold.

    %r = func.call @g(%m)       // if @g returns the buffer of %m, this becomes func.call @g(%m), and %r is %m
    """
    if run.options.upstream_convention or run.options.workspace:  # The latter drops them with its own.
        return
    analysis, dropped = run.analysis, {}
    for function, summary in analysis.summaries.items():
        if not summary.boundary.owns_results:
            dropped[function] = {at for at, outcome in summary.outcomes.items() if outcome.is_argument}
    drop_results({function: results for function, results in dropped.items() if results}, analysis.callees)


def drop_results(dropped: Mapping[Operation, set[int]], callees: Mapping[Operation, Operation]) -> None:
    """Take results, which no call uses, out of functions, their returns and their calls."""
    for function, numbers in dropped.items():
        signature = function.attrs["function_type"]
        function.attrs["function_type"] = FunctionType(signature.inputs, _without(signature.results, numbers))
        _drop_own_results(function, numbers)
        for block in function.regions[0].blocks:
            if block.terminator.name == "func.return":
                block.terminator.set_operands(_without(block.terminator.operands, numbers))
    for call, function in callees.items():
        if function in dropped:
            _drop_own_results(call, dropped[function])


def _drop_own_results(op: Operation, numbers: set[int]) -> None:
    op.keep_results(_without(op.results, numbers))
    if "res_attrs" in op.attrs:
        op.attrs["res_attrs"] = ArrayAttr(_without(op.attrs["res_attrs"].items, numbers))


def _without(items: Iterable[Any], numbers: set[int]) -> list[Any]:
    return [item for at, item in enumerate(items) if at not in numbers]
