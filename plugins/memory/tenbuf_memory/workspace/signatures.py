"""Gives functions their result buffers and workspaces, and has each call allocate those.

    func.func @f(%x) -> memref<4xf32> {         // becomes @f(%x, %out, %workspace)
      return %r                                 // becomes memref.copy %r, %out
    }

The planner then places those allocations like any others, and %r in %out where it can.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from tenbuf.api import (
    I8,
    BufferizeError,
    Cause,
    Diagnostic,
    Index,
    IntegerAttr,
    MemRefType,
    Operation,
    OptionError,
    Reason,
    Rewriter,
    Run,
    Value,
    WorkspaceConvention,
    address_taken,
    conforms,
    enclosing_scope,
    exits,
    identity_type,
    is_private,
    symbol_name,
)
from tenbuf.api.analysis import CallGraph, has_body, viewed
from tenbuf_func.ops.slots import slot_attrs, update_slot_attributes
from tenbuf_func.transforms.signatures import append_argument, declare_arguments, drop_results, pass_argument
from tenbuf_linalg.build import REDUCTION, iterator_types
from tenbuf_memory.arena.formulas import FormulaBuilder
from tenbuf_memory.arena.sizes import Sizes, Unplannable
from tenbuf_memory.workspace.heap_ops import leave_plain_allocations


@dataclass
class Workspace:
    """The memory that one function takes from its callers."""

    argument: Value | None = None  # a private function that allocates nothing has none
    shapes: dict[Value, list[Index]] = field(default_factory=dict)  # of each result buffer
    result_copies: list[Operation] = field(default_factory=list)  # that fill those, just before each return
    allocations: list[Operation] = field(default_factory=list)
    calls: dict[Operation, Operation] = field(default_factory=dict)  # by the allocation of their workspaces
    size: Index = 0  # these two are set once the function is planned
    alignment: int = 1


class Workspaces(dict[Operation, Workspace]):
    """Dialect state: by function, callees first."""


def pass_workspaces(run: Run) -> None:
    if run.options.upstream_convention or not run.options.function_boundaries:
        raise OptionError("'workspace' sets the signatures of functions, so it needs tenbuf's own convention")
    leave_plain_allocations(run)
    run.forget_ops()
    workspaces, changer = run.state(Workspaces), _SignatureChanger(run)
    groups = changer.graph.callees_first(run.module.functions())
    workspaces.update((function, Workspace()) for group in groups for function in filter(has_body, group))
    for op in filter(run.buffers.allocates, run.module.op.walk()):
        if (function := enclosing_scope(op)).name != "func.func":
            raise BufferizeError(
                "this allocation is in no 'func.func', so it can have no workspace", op.location
            )
        workspaces[function].allocations.append(op)
    for group in groups:
        for function in group:
            if function.name == "func.func" and has_body(function):
                changer.change(function, group)
    for workspace in workspaces.values():
        _serialize_generics(workspace.allocations)


def _serialize_generics(allocations: list[Operation]) -> None:
    """Have the points of a `linalg.generic` that allocates run in turn, so that they can share a slot."""
    seen: set[Operation] = set()
    for op in allocations:
        while (parent := op.parent) is not None and parent not in seen:
            seen.add(op := parent)
            if op.name == "linalg.generic":
                count = len(op.attrs["iterator_types"].items)
                op.attrs["iterator_types"] = iterator_types((REDUCTION,) * count)


def _with_known_layout(buffer: Value) -> Value:
    """The buffer as it was before any cast to a layout that says less."""
    while (
        buffer.type.layout and (op := buffer.op) and op.name == "memref.cast" and op.operands[0].type.ranked
    ):
        buffer = op.operands[0]
    return buffer


def _mark_result_buffers(function: Operation, buffers: dict[int, Value]) -> None:
    """Give each buffer the number and the attributes of its result."""
    results = slot_attrs(function, "res_attrs", function.attrs["function_type"].results)
    by_name: dict[str, dict[int, Any]] = {}
    for at, buffer in buffers.items():
        for name, mark in {**results[at].as_dict(), WorkspaceConvention.RESULT: IntegerAttr(at)}.items():
            by_name.setdefault(name, {})[buffer.index] = mark
    for name, marks in by_name.items():
        update_slot_attributes(function, "arg_attrs", name, marks)


class _SignatureChanger:
    def __init__(self, run: Run) -> None:
        self.run, self.rewriter, self.sizes = run, Rewriter(run), Sizes(run)
        self.graph, self.address_taken = CallGraph(run.module.op), address_taken(run.module)
        self.workspaces = run.state(Workspaces)

    def change(self, function: Operation, group: list[Operation]) -> None:
        workspace, summary = self.workspaces[function], self.run.analysis.summaries.get(function)
        outcomes = summary.outcomes if summary else {}
        new = [at for at, outcome in outcomes.items() if outcome.is_new]
        if new or workspace.allocations or not is_private(function):
            self._require_known_callers(function, group, allocates=bool(new or workspace.allocations))
        buffers = {at: buffer for at in new if (buffer := self._pass_result_buffer(function, at))}
        declare_arguments(function, self.graph.calls_of(function))
        if not is_private(function):
            _mark_result_buffers(function, buffers)
        dropped = set(buffers)
        if summary and not summary.boundary.owns_results:
            dropped |= {at for at, outcome in outcomes.items() if outcome.is_argument}
        if dropped:
            drop_results({function: dropped}, dict.fromkeys(self.graph.calls_of(function), function))
        if workspace.allocations or not is_private(function):
            self._pass_workspace(function)

    def _require_known_callers(self, function: Operation, group: list[Operation], *, allocates: bool) -> None:
        name, calls = f"@{symbol_name(function)}", self.graph.calls_of(function)
        if function in self.address_taken or any(call.name != "func.call" for call in calls):
            message = f"{name} must take a workspace, but its signature is fixed, since its address is taken"
            raise BufferizeError(message, function.location)
        if allocates and self.graph.is_recursive(group):
            call = next(each for each in calls if enclosing_scope(each) in group)
            first = self.workspaces[function].allocations[:1]
            notes = [Diagnostic("note", f"such as this {op.result.type}", op.location) for op in first]
            cause = "it is recursive, and each call needs memory of its own"
            raise BufferizeError(f"cannot plan a workspace for {name}: {cause}", call.location, *notes)

    def _pass_result_buffer(self, function: Operation, at: int) -> Value | None:
        """The result's buffer, a new argument. With none, a private function leaves it in its workspace."""
        returned: Any = function.attrs["function_type"].results[at]
        try:
            shape = self._result_shape(function, at)
        except Unplannable as cause:
            if not is_private(function) or not returned.ranked:
                where = next(iter(exits(function)), function).location
                message = (
                    f"result {at} of @{symbol_name(function)} can have no buffer from the caller: {cause}"
                )
                raise BufferizeError(message, where) from None
            self._return_own_memory(function, at)
            return None
        is_plain = is_private(function) and conforms(identity_type(returned), returned)
        type_ = identity_type(returned) if is_plain else returned
        passed = {
            call: self._allocate_result(call, at, type_, shape) for call in self.graph.calls_of(function)
        }
        buffer = pass_argument(function, type_, passed)
        workspace = self.workspaces[function]
        workspace.shapes[buffer] = shape
        for end in exits(function):
            source = _with_known_layout(end.operands[at])
            copy = self.run.buffers.copy(self.rewriter.before(end), source, buffer)
            self.run.reasons[copy] = Reason(Cause.RETURNED, None, source.location, end.location)
            workspace.result_copies.append(copy)
        return buffer

    def _result_shape(self, function: Operation, at: int) -> list[Index]:
        type_ = function.attrs["function_type"].results[at]
        if type_.is_static:
            return list(type_.shape)
        if not type_.ranked:
            raise Unplannable("its rank is known only at run time")
        shapes = [self.sizes.exact_shape(end.operands[at]) for end in exits(function)]
        if any(each != shapes[0] for each in shapes):
            raise Unplannable("its shape depends on which return is reached")
        return shapes[0] if shapes else [size or 0 for size in type_.shape]

    def _return_own_memory(self, function: Operation, at: int) -> None:
        """Copy a result unless it surely is an allocation of this call, as callers take it to be."""
        for end in exits(function):
            value = end.operands[at]
            if viewed(value) not in self.run.owned:
                reason = Reason(Cause.RETURNED, None, value.location, end.location)
                end.set_operand(at, self.rewriter.before(end).duplicate_as(value, value.type, reason))
                self._note_allocation(end.operands[at])

    def _allocate_result(self, call: Operation, at: int, type_: MemRefType, shape: list[Index]) -> Value:
        b, result = self.rewriter.before(call), call.results[at]
        formulas = FormulaBuilder.over(b, self.sizes.formulas, call.operands)
        sizes = [
            formulas.value(size) for size, static in zip(shape, type_.shape, strict=True) if static is None
        ]
        buffer = b.new_buffer(type_, sizes, Reason(Cause.NEW_VALUE, None, call.location))
        self._note_allocation(buffer)
        result.replace_uses(b.cast(buffer, result.type))
        return buffer

    def _pass_workspace(self, function: Operation) -> None:
        """Its size is set once the function is planned."""
        type_, passed = MemRefType((0,), I8, None, self.run.options.memory_space), {}
        for call in self.graph.calls_of(function):
            b = self.rewriter.before(call)
            if self.workspaces[function].allocations:
                passed[call] = b.new_buffer(type_, [], Reason(Cause.ARENA, None, call.location))
                self.workspaces[enclosing_scope(call)].calls[self._note_allocation(passed[call])] = call
            else:
                passed[call] = b.value("memref.alloca", type=type_)
        self.workspaces[function].argument = append_argument(function, type_, passed)

    def _note_allocation(self, buffer: Value) -> Operation:
        op = viewed(buffer).op
        assert op is not None
        if (function := enclosing_scope(op)).name != "func.func":
            raise BufferizeError("this call needs memory, but is in no 'func.func'", op.location)
        self.workspaces[function].allocations.append(op)
        return op
