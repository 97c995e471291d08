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
    address_taken,
    is_private,
    kept_axes,
    static_part,
    strided_type,
)
from tenbuf.api.analysis import CallGraph, ValueFlow, has_body

MAX_FOLLOWED = 64  # uses of a tensor and its aliases, past which it counts as written


class Callers:
    """Dialect state. It only guides: a caller whose buffer does not fit the chosen layout passes a copy."""

    def __init__(self) -> None:
        self.indirectly_called: set[Operation] = set()
        self.address_taken: set[Operation] = set()  # these may have callers that tenbuf cannot change
        self.has_function_values = False
        self.graph: CallGraph | None = None  # of the direct calls, if any function is private
        self.slices: dict[Value, bool] = {}  # tensors that may be slices: is the last stride 1?
        self.flows = ValueFlow()  # for questions during the analysis
        self._results: dict[Operation, dict[object, list[Value]]] = {}  # of calls, by type

    def results_like(self, call: Operation, operand: Value) -> list[Value]:
        """The call's results that have the operand's type."""
        if call not in self._results:
            self._results[call] = {}
            for result in call.results:
                self._results[call].setdefault(result.type, []).append(result)
        return self._results[call].get(operand.type, [])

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
    callers.graph = CallGraph(run.module.op, run.ops(lambda kind: kind.is_call))
    slices, receivers = list(_slices(run)), _Receivers(run, symbols, ValueFlow())
    for has_unit_stride in (False, True):  # A tensor that may be of both kinds counts as the first.
        pending = [value for value, is_unit in slices if is_unit is has_unit_stride]
        for value in pending:
            if value not in callers.slices:
                callers.slices[value] = has_unit_stride
                pending += receivers.of(value)


def gains_from_alias(run: Run, function: Operation, result: int, at: int) -> bool:
    """Whether no caller would need a copy if the result might live in this argument.

    %r = func.call @scale_if(%t, %on)
    %u = tensor.insert %x into %r[%i]       // would copy on every path, if %t is read later
    """
    graph = run.state(Callers).graph
    return graph is not None and all(
        _is_given_up(run, call.operands[at], call)
        or not _may_be_written(run, graph.symbols, [call.results[result], call.operands[at]], call)
        for call in graph.calls_of(function)
    )


def _is_given_up(run: Run, tensor: Value, call: Operation) -> bool:
    """Whether the tensor has just been written, and only the call uses it."""
    op = tensor.op
    if op is None or op.block is not call.block or tensor.sole_user is not call:
        return False
    interface = run.interface(op)
    return interface is not None and any(
        each.type is tensor.type and interface.writes(op, slot) for slot, each in enumerate(op.operands)
    )


def _may_be_written(run: Run, symbols: Symbols, tensors: list[Value], call: Operation) -> bool:
    """Whether any op but the call may update one of the tensors, or an alias of one."""
    callers = run.state(Callers)
    receivers, budget = _Receivers(run, symbols, callers.flows), MAX_FOLLOWED
    pending = [each for each in tensors if not run.is_read_only(each)]
    for tensor in pending:
        if (budget := budget - len(tensor.users)) < 0:
            return True
        for op, slot in tensor.uses():
            interface, callee = run.interface(op), symbols.called_by(op)
            if callee is not None and len(callers.results_like(op, tensor)) > MAX_FOLLOWED:
                return True
            if op is not call and (
                (callee is not None and not has_body(callee))
                or op.kind.flow.is_loop
                or (interface is not None and interface.writes(op, slot))
            ):
                return True
        pending += [each for each in receivers.of(tensor) if each not in pending]
    return False


def _slices(run: Run) -> Iterator[tuple[Value, bool]]:
    """Each slice in the module, and whether its last stride is 1."""
    for op in run.ops(
        lambda kind: getattr(run.interfaces.get(kind.name), "relation", None) is Relation.SLICE
    ):
        if (interface := run.interface(op)) and (window := interface.window(op, 0)):
            kept = kept_axes(static_part(window.sizes), op.result.type.shape)
            yield op.result, not kept or (kept[-1] == len(window.sizes) - 1 and window.strides[-1] == 1)


class _Receivers:
    def __init__(self, run: Run, symbols: Symbols, flows: ValueFlow) -> None:
        self.run, self.symbols, self.flows = run, symbols, flows
        self._passed: set[tuple[Operation, object]] = set()  # calls, with the type of an operand

    def of(self, value: Value) -> list[Value]:
        """The tensors that may get this one's buffer. A call's results are given only the first time."""
        found: list[Value] = []
        for op, slot in value.uses():
            interface, callee = self.run.interface(op), self.symbols.called_by(op)
            if callee is not None:
                found += [callee.body.args[slot]] if has_body(callee) else []
                if (op, value.type) not in self._passed:
                    self._passed.add((op, value.type))
                    found += self.run.state(Callers).results_like(op, value)
            elif op.kind.flow or op.kind.is_terminator:
                found += self.flows.outgoing(op, slot)
            elif interface and (alias := interface.aliasing(op, slot)):
                found.append(op.results[alias.result])
        return found
