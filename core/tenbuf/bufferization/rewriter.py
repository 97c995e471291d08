"""What a `bufferize` hook works with."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from mypy_extensions import mypyc_attr

from tenbuf.analysis.origins import viewed
from tenbuf.bufferization.reasons import Cause, Reason
from tenbuf.bufferization.run import Run, State
from tenbuf.errors import PluginError
from tenbuf.ir.builder import Builder
from tenbuf.ir.layouts import conforms, identity_type
from tenbuf.ir.misuse import check_allocation, require_each
from tenbuf.ir.nodes import Operation, Value
from tenbuf.ir.sizes import trace_size
from tenbuf.ir.types import MemRefType
from tenbuf.ir.windows import Window
from tenbuf.text.generic_form import drop_tensor_results


@mypyc_attr(allow_interpreted_subclasses=True)
class Rewriter(Builder):
    """A builder that stands before the op being bufferized. `types` holds each tensor's memref type."""

    def __init__(self, run: Run, types: dict[Value, MemRefType] | None = None) -> None:
        super().__init__(run.context, None, run.checks_builders)
        self.run = run
        self.spares: dict[object, Value] = {}  # for the results and the moves that get a loop's spare
        self.types = {} if types is None else types

    def state(self, kind: type[State]) -> State:
        """The dialect state that a post-analysis step left."""
        return self.run.state(kind)

    def buffer_type(self, tensor: Value) -> MemRefType:
        return self.types[tensor]

    def allocate(self, result: Value, sizes: Sequence[Value] = ()) -> Value:
        """A new buffer for a tensor result; `sizes` are the dynamic ones."""
        if self.is_checked:
            check_allocation(self.types.get(result), result, sizes)
        reason = Reason(Cause.NEW_VALUE, result, result.location)
        return self.spares.pop(result, None) or self.new_buffer(self.types[result], sizes, reason)

    def new_buffer(self, type: MemRefType, sizes: Sequence[Value], reason: Reason) -> Value:
        return self._explained(
            self.run.buffers.allocate(self, type, sizes, self.run.options.alignment), reason
        )

    def allocate_like(self, buffer: Value, type: MemRefType, reason: Reason) -> Value:
        """A new buffer of `type`, as large as `buffer`."""
        if not type.ranked:
            return self._explained(
                self.run.buffers.allocate_like(self, buffer, self.run.options.alignment), reason
            )
        sizes = [self.index(self.size(buffer, axis)) for axis, size in enumerate(type.shape) if size is None]
        return self.new_buffer(type, sizes, reason)

    def _explained(self, buffer: Value, reason: Reason) -> Value:
        allocation = viewed(buffer)
        if allocation.op is not None:
            self.run.own(allocation)
            self.run.reasons[allocation.op] = reason
        return buffer

    def own(self, buffer: Value) -> None:
        """Have tenbuf free a result that is new heap memory, though its op lacks `Effect.ALLOCATE`."""
        self.run.own(buffer)

    def copy(self, source: Value, target: Value, reason: Reason | Cause = Cause.REQUESTED) -> None:
        if not isinstance(reason, Reason):
            reason = Reason(reason, None, source.location, self.location)
        self.run.reasons[self.run.buffers.copy(self, source, target)] = reason

    def duplicate(self, buffer: Value, type: MemRefType, reason: Reason) -> Value:
        """A new buffer of `type` with the contents of `buffer`."""
        fresh = self.allocate_like(buffer, type, reason)
        self.copy(buffer, fresh, reason)
        return fresh

    def duplicate_as(self, buffer: Value, type: MemRefType, reason: Reason) -> Value:
        """As `duplicate`, but the new memory has the identity layout if that can be cast to `type`."""
        plain = identity_type(type)
        return self.cast(self.duplicate(buffer, plain if conforms(plain, type) else type, reason), type)

    def cast(self, buffer: Value, type: MemRefType) -> Value:
        return buffer if buffer.type is type else self.run.buffers.cast(self, buffer, type)

    def subview(self, buffer: Value, window: Window, shape: Sequence[int | None]) -> Value:
        """`shape` is the window's static sizes, less any unit axes to drop."""
        return self.run.buffers.subview(self, buffer, window, shape)

    def size(self, buffer: Value, axis: int) -> int | Value:
        """Taken from the ops that made the buffer where possible, so that asking keeps no buffer alive."""
        found = trace_size(buffer, axis)
        return self.run.buffers.size(self, *found) if isinstance(found, tuple) else found

    def replace(self, op: Operation, values: Iterable[Value]) -> None:
        """Erase the op; its results become `values`, a buffer for each tensor."""
        self._redirect("replace", "`values`", op.results, values)
        self.erase(op)

    def erase(self, op: Operation) -> None:
        if self.anchor is op:
            self.anchor = op.next
        op.erase()

    def drop_results(self, op: Operation, buffers: Iterable[Value]) -> None:
        """Keep the op, but not its tensor results, which become `buffers`."""
        if tensors := [result for result in op.results if result.is_tensor]:
            self._redirect("drop_results", "`buffers`", tensors, buffers)
            drop_tensor_results(op)

    def become(self, op: Operation, name: str | None = None) -> None:
        """Keep the op's operands and attributes, give its results their buffer types, and rename it."""
        if name is not None:
            op.kind = self.context.definition(name)
        for result in op.results:
            if result.is_tensor:
                result.type = self.types[result]

    def _redirect(self, call: str, argument: str, results: list[Value], given: Iterable[Value]) -> None:
        values = require_each(call, argument, given, Value) if self.is_checked else list(given)
        if len(values) != len(results):
            raise PluginError(
                f"{call}: in {argument}, {len(values)} values are given for {len(results)} results"
            )
        for at, result in enumerate(results):
            type_ = self.types.get(result)
            result.replace_uses(values[at] if type_ is None else self.cast(values[at], type_))
