"""Finds how each function is called, before its body is analyzed.

%s = tensor.extract_slice %t[0, 0] [4, 4] [1, 1]
func.call @private(%s)                  // its parameter gets the layout strided<[?, 1]>, which spares a copy
"""

from __future__ import annotations

from collections.abc import Iterator

from tenbuf.api import (
    FunctionType,
    MemRefType,
    Operation,
    Relation,
    Run,
    Symbols,
    Value,
    is_private,
    kept_axes,
    static_part,
    strided_type,
)
from tenbuf.api.analysis import ValueFlow
from tenbuf_func.transforms.symbol_uses import address_taken


class Callers:
    """Dialect state. It only guides: a caller whose buffer does not fit the chosen layout passes a copy."""

    def __init__(self) -> None:
        self.indirectly_called: set[Operation] = set()
        self.address_taken: set[Operation] = set()  # these may have callers that tenbuf cannot change
        self.has_function_values = False
        self.slices: dict[Value, bool] = {}  # tensors that may be slices: is the last stride 1?

    def argument_type(self, function: Operation, at: int, plain: MemRefType) -> MemRefType:
        """The type of a private function's parameter: `plain`, or strided if a caller may pass a slice."""
        has_unit_stride = self.slices.get(function.body.args[at])
        if has_unit_stride is None or not plain.ranked:
            return plain
        strides = [1 if has_unit_stride and axis == plain.rank - 1 else None for axis in range(plain.rank)]
        return strided_type(plain, plain.shape, strides, None)


def survey_callers(run: Run) -> None:
    callers, symbols, functions = run.state(Callers), Symbols(), run.module.functions()
    for op in run.ops(lambda kind: kind.name in ("func.constant", "func.call_indirect")):
        callers.has_function_values = True
        if op.name == "func.constant" and (function := symbols.lookup(op, op.attrs["value"].root)):
            callers.indirectly_called.add(function)
    signatures = [function.attrs["function_type"] for function in functions]
    callers.has_function_values |= any(
        isinstance(type_, FunctionType) for each in signatures for type_ in each.inputs
    )
    if run.options.upstream_convention or not any(map(is_private, functions)):
        return
    callers.address_taken = address_taken(run.module)
    pending, flows = list(_slices(run)), ValueFlow()
    while pending:
        value, has_unit_stride = pending.pop()
        if value not in callers.slices or callers.slices[value] > has_unit_stride:
            callers.slices[value] = has_unit_stride
            pending += [(receiver, has_unit_stride) for receiver in _receivers(run, symbols, flows, value)]


def _slices(run: Run) -> Iterator[tuple[Value, bool]]:
    """Each slice in the module, and whether its last stride is 1."""
    for op in run.ops(
        lambda kind: getattr(run.interfaces.get(kind.name), "relation", None) is Relation.SLICE
    ):
        if (interface := run.interface(op)) and (window := interface.window(op, 0)):
            kept = kept_axes(static_part(window.sizes), op.result.type.shape)
            yield op.result, not kept or (kept[-1] == len(window.sizes) - 1 and window.strides[-1] == 1)


def _receivers(run: Run, symbols: Symbols, flows: ValueFlow, value: Value) -> Iterator[Value]:
    """The tensors that may get this one's buffer."""
    for op, slot in value.uses():
        interface, callee = run.interface(op), symbols.called_by(op)
        if callee is not None:
            if callee.regions[0].blocks:
                yield callee.body.args[slot]
            yield from [result for result in op.results if result.type is value.type]
        elif op.kind.flow or op.kind.is_terminator:
            yield from flows.outgoing(op, slot)
        elif interface and (alias := interface.aliasing(op, slot)):
            yield op.results[alias.result]
