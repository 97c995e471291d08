"""Ready-made definitions for ops in generic form, so that a dialect is a table of names.

Each is an op's interface and its meaning for memory: the op is done with its operands when it returns.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from typing import Self

from tenbuf.analysis.control_flow import exits
from tenbuf.bufferization.aliasing import Alias, Relation
from tenbuf.bufferization.interface import Bufferizable, RegionBranch
from tenbuf.bufferization.rewriter import Rewriter
from tenbuf.errors import BufferizeError, PluginError
from tenbuf.ir.effects import Access, Effect, Hazard
from tenbuf.ir.layouts import has_identity_map, identity_type
from tenbuf.ir.nodes import Operation, Value
from tenbuf.ir.region_branch import EACH, PARENT, Edge, RegionFlow
from tenbuf.ir.types import MemRefType, ShapedType
from tenbuf.ir.verifier import require_types
from tenbuf.ir.windows import Window
from tenbuf.plugins.definition import OpDef, UnregisteredOp
from tenbuf.text.generic_form import get_segment, has_segments, segment_span, set_segment

Segments = int | Sequence[int]


class GenericOp(UnregisteredOp):
    """An entry of a table. A `pure` op on tensors may be removed, merged and moved."""

    buffer_op: str | None = None

    def __init__(self, *, pure: bool = False) -> None:
        self.pure = pure

    def named(self, name: str) -> Self:
        definition = copy(self)
        definition.name = name
        return definition

    def effect_of(self, op: Operation) -> Effect:
        has_memrefs = any(value.type.is_memref for value in op.operands + op.results)
        return Effect.NONE if self.pure and op.results and not has_memrefs else Effect.ANY

    def hazard_of(self, op: Operation) -> Hazard:
        return Hazard.TRAP if self.pure else Hazard.BARRIER


class _OnBuffers(GenericOp, Bufferizable):
    """The buffer form is the same op, or `buffer_op`. Unless it is `strided`, it gets identity layouts."""

    def __init__(self, *, pure: bool = False, strided: bool = False, buffer_op: str | None = None) -> None:
        super().__init__(pure=pure)
        self.strided, self.buffer_op = strided, buffer_op

    def accepts(self, op: Operation, index: int, buffer: MemRefType) -> bool:
        return self.strided or has_identity_map(buffer)


class GenericDestinationStyle(_OnBuffers):
    """Each tensor result is an update of one tensor in the segments `outputs`.

        %r = "x.scatter"(%updates, %t)      // becomes "x.scatter"(%updates, %m), with no result

    Without `reads_outputs`, the op must overwrite all of each output.
    """

    has_fresh_results = True

    def __init__(
        self,
        outputs: Segments = -1,
        *,
        reads_outputs: bool = True,
        pure: bool = False,
        strided: bool = False,
        buffer_op: str | None = None,
    ) -> None:
        super().__init__(pure=pure, strided=strided, buffer_op=buffer_op)
        self.outputs, self.reads_outputs = _numbers("outputs", outputs), reads_outputs

    def _updated(self, op: Operation) -> dict[int, Value]:
        """The tensor result for each position of a tensor output."""
        tensors = [at for at in _positions(op, self.outputs) if op.operands[at].type.is_tensor]
        results = _tensor_results(op)
        require_types(
            op,
            "its list of tensor results",
            [op.operands[at].type for at in tensors],
            [result.type for result in results],
        )
        return dict(zip(tensors, results, strict=True))

    def verify(self, op: Operation) -> None:
        self._updated(op)
        kinds = {op.operands[at].type.is_tensor for at in _positions(op, self.outputs)}
        op.require(len(kinds) < 2, "needs either tensor or memref outputs")
        op.require(not any(result.type.is_memref for result in op.results), "cannot have a memref result")

    def reads(self, op: Operation, index: int) -> bool:
        return self.reads_outputs or not self.writes(op, index)

    def writes(self, op: Operation, index: int) -> bool:
        return index in _positions(op, self.outputs)

    def aliasing(self, op: Operation, index: int) -> Alias | None:
        result = self._updated(op).get(index)
        return None if result is None else Alias(result.index)

    def access(self, op: Operation, index: int) -> Access:
        return Access.READ | Access.WRITE if self.writes(op, index) else Access.READ

    def dimension(self, op: Operation, result: int, axis: int) -> tuple[Value, int]:
        outputs = [op.operands[at] for at, each in self._updated(op).items() if each.index == result]
        return outputs[0], axis

    def bufferize(self, op: Operation, rewriter: Rewriter) -> None:
        outputs = [op.operands[at] for at in _positions(op, self.outputs)]
        rewriter.drop_results(op, outputs if _tensor_results(op) else [])
        rewriter.become(op, self.buffer_op)


class GenericFreshResult(_OnBuffers):
    """The op only reads its operands. Each tensor result, if it has any, is new memory that tenbuf frees.

        %r = "x.decode"(%t)     // becomes %m = "x.decode"(%buffer), which allocates %m on the heap
        %r = "x.probs"(%t)      // with `into=-1`: "x.probs"(%buffer, %m), after tenbuf has allocated %m

    `into` numbers the segments of the buffer form that take the results: one for all, or one for each.
    `sizes(op, result, rewriter)` then gives a result's dynamic sizes.
    """

    has_fresh_results = True

    def __init__(
        self,
        into: Segments = (),
        *,
        sizes: Callable[[Operation, Value, Rewriter], Sequence[Value]] | None = None,
        pure: bool = False,
        strided: bool = False,
        buffer_op: str | None = None,
    ) -> None:
        super().__init__(pure=pure, strided=strided, buffer_op=buffer_op)
        self.into, self.sizes = _numbers("into", into), sizes

    def access(self, op: Operation, index: int) -> Access:
        is_output = not _tensor_results(op) and index in _positions(op, self.into)
        return Access.READ | Access.WRITE if is_output or self.writes(op, index) else Access.READ

    def bufferize(self, op: Operation, rewriter: Rewriter) -> None:
        results = _tensor_results(op)
        if self.into and results:
            buffers = [rewriter.allocate(each, self._dynamic_sizes(op, each, rewriter)) for each in results]
            self._pass_outputs(op, buffers)
            rewriter.drop_results(op, buffers)
        else:
            for result in results:
                rewriter.own(result)
        rewriter.become(op, self.buffer_op)

    def _dynamic_sizes(self, op: Operation, result: Value, rewriter: Rewriter) -> Sequence[Value]:
        if result.type.is_static:
            return ()
        if self.sizes is None:
            raise BufferizeError(
                f"cannot allocate a '{result.type}' for '{op.name}': its plugin gives no `sizes`", op.location
            )
        return self.sizes(op, result, rewriter)

    def _pass_outputs(self, op: Operation, buffers: list[Value]) -> None:
        numbers = self.into * len(buffers) if len(self.into) == 1 and has_segments(op) else self.into
        op.require(
            len(numbers) == len(buffers),
            f"has {len(buffers)} tensor results, but its plugin's `into` places {len(numbers)}",
        )
        if has_segments(op):
            for number, buffer in zip(numbers, buffers, strict=True):
                set_segment(op, number, [*get_segment(op, number), buffer])
            return
        operands, count = op.operands.copy(), len(op.operands) + len(buffers)
        op.require(all(-count <= each < count for each in numbers), "has too few operands for `into`")
        for at, index in sorted((number % count, index) for index, number in enumerate(numbers)):
            operands.insert(at, buffers[index])
        op.set_operands(operands)


class GenericView(_OnBuffers):
    """The result is all of the first operand, in row-major order, or else the part that `window(op)` gives.

    %r = "x.reshape"(%t)    // becomes %view = "x.reshape"(%buffer)
    """

    is_view = True

    def __init__(
        self, window: Callable[[Operation], Window] | None = None, *, buffer_op: str | None = None
    ) -> None:
        super().__init__(pure=True, strided=window is not None, buffer_op=buffer_op)
        self._window = window

    def verify(self, op: Operation) -> None:
        types = [value.type for value in op.operands[:1] + op.results]
        op.require(
            len(op.results) == 1 and len(types) == 2 and all(isinstance(each, ShapedType) for each in types),
            "is a view, so it needs a shaped first operand and one shaped result",
        )
        source, view = types
        op.require(
            source.element is view.element and source.is_tensor == view.is_tensor,
            f"cannot view a '{source}' as a '{view}'",
        )
        if self._window is None and source.is_static and view.is_static:
            op.require(source.element_count == view.element_count, "must keep the number of elements")

    def effect_of(self, op: Operation) -> Effect:
        return Effect.READ if any(value.type.is_memref for value in op.operands[1:]) else Effect.NONE

    def access(self, op: Operation, index: int) -> Access:
        return Access.READ if index else Access.NONE

    def reads(self, op: Operation, index: int) -> bool:
        return index != 0

    def aliasing(self, op: Operation, index: int) -> Alias | None:
        return None if index else Alias(0, Relation.SLICE if self._window else Relation.RESHAPE)

    def window(self, op: Operation, index: int) -> Window | None:
        return self._window(op) if self._window and not index else None

    def buffer_type(self, op: Operation, result: int, operands: Sequence[MemRefType]) -> MemRefType | None:
        return None if self._window else identity_type(op.result.type, operands[0].space)

    def bufferize(self, op: Operation, rewriter: Rewriter) -> None:
        rewriter.become(op, self.buffer_op)


class GenericRegion(GenericOp, RegionBranch):
    """The op runs its one region once. Its last operands become the region's arguments, if that has any.

        %r = "x.scope"(%t) ({ ^bb0(%a: tensor<4xf32>): ... "x.yield"(%b) })     // %a is %t, and %r is %b

    `ends_with` is the name of the terminator, whose operands become the results.
    """

    regions = "body"
    flow = RegionFlow(Edge(PARENT, EACH, "operands"), Edge(EACH, PARENT))

    def __init__(self, ends_with: str, *, pure: bool = False) -> None:
        super().__init__(pure=pure)
        self.ends_with = ends_with

    def verify(self, op: Operation) -> None:
        op.require(op.regions[0].blocks and op.body.last, "needs a body")
        arguments = [each.type for each in op.body.args]
        require_types(op, "its region", op.operand_types()[-len(arguments) :] if arguments else (), arguments)
        for end in exits(op):
            op.require(end.name == self.ends_with, f"must end its region with '{self.ends_with}'")
            require_types(end, f"'{op.name}'", end.operand_types(), [each.type for each in op.results])


class _Terminator(GenericOp):
    is_terminator = True

    def hazard_of(self, op: Operation) -> Hazard:
        return Hazard.NONE

    def effect_of(self, op: Operation) -> Effect:
        return Effect.NONE


def definitions_of(table: Mapping[str, GenericOp]) -> list[OpDef]:
    """A definition for each name in the table, and for the terminators and buffer forms that it names."""
    entries = dict(table)
    for name, entry in table.items():
        if not isinstance(entry, GenericOp):
            raise PluginError(
                f"the table has {entry!r:.80} for '{name}'; give a GenericOp, such as GenericView()"
            )
        if isinstance(entry, GenericRegion):
            entries.setdefault(entry.ends_with, _Terminator())
        if entry.buffer_op:
            entries.setdefault(entry.buffer_op, entry)
    return [entry.named(name) for name, entry in entries.items()]


def _numbers(argument: str, segments: Segments) -> tuple[int, ...]:
    numbers = tuple(segments) if isinstance(segments, Sequence) else (segments,)
    if not all(type(number) is int for number in numbers):
        raise PluginError(f"`{argument}` takes the numbers of operand segments, not {segments!r:.80}")
    return numbers


def _positions(op: Operation, segments: Sequence[int]) -> list[int]:
    return [at for number in segments for at in segment_span(op, number)]


def _tensor_results(op: Operation) -> list[Value]:
    return [result for result in op.results if result.type.is_tensor]
