"""Finds the functions whose symbols are used by anything but a direct call."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from tenbuf.api import (
    Operation,
    Run,
    address_taken,
    is_private,
)
from tenbuf.api.analysis import CallGraph


def changeable_functions(run: Run) -> Iterator[tuple[Operation, Sequence[Operation]]]:
    """The private functions of one block that may get more arguments, callees first, each with its calls."""
    private = [each for each in run.module.functions() if each.name == "func.func" and is_private(each)]
    private = [each for each in private if len(each.regions[0].blocks) == 1 and run.interface(each)]
    if not private or run.options.upstream_convention or not run.options.function_boundaries:
        return
    graph = CallGraph(run.module.op, run.ops(lambda kind: kind.is_call))
    changeable = set(private) - address_taken(run.module)
    for group in graph.callees_first(private):
        function, calls = group[0], graph.calls_of(group[0])
        is_direct = all(call.name == "func.call" and run.interface(call) for call in calls)
        if function in changeable and calls and is_direct and not graph.is_recursive(group):
            yield function, calls
