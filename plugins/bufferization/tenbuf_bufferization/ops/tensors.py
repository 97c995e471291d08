"""The bufferization dialect's ops on tensors, which tie them to buffers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from tenbuf.api import (
    Access,
    Alias,
    Bufferizable,
    Builder,
    Cause,
    Draft,
    Effect,
    FlagProperty,
    Hazard,
    Machine,
    MemRefType,
    NoOp,
    OpDef,
    Operation,
    Origin,
    Parser,
    Printer,
    Property,
    Reason,
    Rewriter,
    Value,
    any_layout_type,
    conforms,
    identity_type,
    memory,
    nearest_table,
    np,
    require_room,
)
from tenbuf.api.analysis import AliasAnalysis, CallGraph, Clobbers
from tenbuf_bufferization.ops.markers import Keep
from tenbuf_memref import build
from tenbuf_memref.ops.common import check_same_contents, dynamic_size, new_memory
from tenbuf_memref.ops.views import Size
from tenbuf_memref.traits import SameShape, check_dynamic_sizes, full_shape
from tenbuf_tensor.state import InPlaceInserts

MAX_OPS_SEARCHED = 64
CONSUMED = "tenbuf.consumed"  # marks a `to_buffer` whose result the program frees or keeps


class Released(list[Operation]):
    """Dialect state: the ops that stand where the program had a `dealloc_tensor`."""


class CopiesToMemrefs(list[Operation]):
    """Dialect state: the copies that materialize a value in a memref."""


class AllocTensor(OpDef, Bufferizable):
    name = "bufferization.alloc_tensor"
    operands = "dynamic_sizes:index* copy:tensor? size_hint:index?"
    results = "result:tensor"
    properties = {"memory_space": Property(optional=True)}
    effect = Effect.READ  # It may be removed, but two of them are never one.
    hazard = Hazard.NONE

    def parse(self, parser: Parser, draft: Draft) -> None:
        draft.operands["dynamic_sizes"] = parser.delimited("()", parser.operand)
        if parser.accept("copy"):
            draft.operands["copy"] = parser.delimited("()", parser.operand)
        if parser.accept("size_hint"):
            parser.expect("=")
            draft.operands["size_hint"] = [parser.operand()]
        draft.attrs.update(parser.attr_dict(self.properties))
        parser.expect(":")
        draft.types["result"] = [parser.type()]

    def print(self, printer: Printer, op: Operation) -> str:
        text = f"({printer.values(op.group('dynamic_sizes'))})"
        if copy := op.optional("copy"):
            text += f" copy({printer.value(copy)})"
        if hint := op.optional("size_hint"):
            text += f" size_hint={printer.value(hint)}"
        return f"{text}{printer.attr_dict(op)} : {printer.attribute(op.result.type)}"

    def verify(self, op: Operation) -> None:
        op.require(op.result.type.ranked, "needs a ranked result")
        if copy := op.optional("copy"):
            op.require(not op.span("dynamic_sizes"), "takes no sizes when it copies a tensor")
            op.require(copy.type is op.result.type, "must have the type of the tensor that it copies")
        else:
            check_dynamic_sizes(op, "dynamic_sizes")

    def dimension(self, op: Operation, result: int, axis: int) -> Size:
        copy = op.optional("copy")
        return (copy, axis) if copy else dynamic_size(op, "dynamic_sizes", axis)

    def origin(self, op: Operation, result: int) -> Origin:
        return Origin.FRESH if op.span("copy") else Origin.UNDEFINED

    def buffer_type(self, op: Operation, result: int, operands: Sequence[Any]) -> MemRefType | None:
        if "memory_space" in op.attrs:
            return identity_type(op.result.type, op.attrs["memory_space"])
        return identity_type(operands[0]) if op.span("copy") else None

    def bufferize(self, op: Operation, rewriter: Rewriter) -> None:
        if copy := op.optional("copy"):
            reason = Reason(Cause.REQUESTED, op.result, op.location)
            buffer = rewriter.duplicate(copy, rewriter.buffer_type(op.result), reason)
        else:
            buffer = rewriter.allocate(op.result, op.group("dynamic_sizes"))
        rewriter.replace(op, [buffer])

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        if op.span("copy"):
            return args[:1]
        type_ = op.result.type
        return [machine.heap.undefined(full_shape(type_, args), type_.element, op.location)]


class DeallocTensor(NoOp, Bufferizable):
    name = "bufferization.dealloc_tensor"
    operands = "tensor:tensor"
    format = "$tensor attr-dict `:` type($tensor)"
    hazard = Hazard.NONE

    def reads(self, op: Operation, index: int) -> bool:
        return False

    def bufferize(self, op: Operation, rewriter: Rewriter) -> None:
        """Frees follow from liveness. Where the others are not made, this buffer's free is, about here."""
        if not rewriter.run.options.deallocate:
            rewriter.state(Released).append(rewriter.create(Keep.name, op.operands))
        rewriter.erase(op)


class MaterializeInDestination(OpDef, Bufferizable):
    name = "bufferization.materialize_in_destination"
    operands = "source:tensor dest:tensor|memref"
    results = "result:tensor?"
    properties = {"restrict": FlagProperty(), "writable": FlagProperty()}
    format = (
        "$source `in` (`restrict` $restrict^)? (`writable` $writable^)? $dest "
        "attr-dict `:` functional-type(operands, $result)"
    )
    hazard = Hazard.TRAP

    def verify(self, op: Operation) -> None:
        source, dest = (value.type for value in op.operands)
        check_same_contents(op, source, dest)
        op.require(source.ranked == dest.ranked, "needs a source and a destination of one rank")
        if dest.is_tensor:
            op.require(op.results and op.result.type is dest, "must give a tensor of its destination's type")
            op.require(
                op.attrs.keys().isdisjoint(self.properties), "is restrict or writable only on a memref"
            )
        else:
            op.require(not op.results, "gives no result when its destination is a memref")
            op.require("writable" in op.attrs, "must be writable when its destination is a memref")

    def access(self, op: Operation, index: int) -> Access:
        return Access.WRITE

    def dimension(self, op: Operation, result: int, axis: int) -> Size:
        return op.operands[1], axis

    def reads(self, op: Operation, index: int) -> bool:
        return index == 0

    def writes(self, op: Operation, index: int) -> bool:
        return index == 1

    def aliasing(self, op: Operation, index: int) -> Alias | None:
        return Alias(0) if index == 1 else None

    def elementwise(self, op: Operation, index: int, destination: int) -> bool:
        return True

    def inserted(self, op: Operation) -> int | None:
        return 0 if op.results else None

    def materializes(self, op: Operation) -> bool:
        return bool(op.results)

    def bufferize(self, op: Operation, rewriter: Rewriter) -> None:
        source, dest = op.operands
        if source is not dest and op not in rewriter.state(InPlaceInserts):
            rewriter.copy(source, dest, rewriter.state(InPlaceInserts).reasons.get(op, Cause.REQUESTED))
            if not op.results and op.prev is not None and rewriter.run.buffers.copied(op.prev) is source:
                rewriter.state(CopiesToMemrefs).append(op.prev)
        rewriter.replace(op, [dest] * len(op.results))

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        source, dest = args
        if source.shape != dest.shape:
            raise memory.Fault(f"puts shape {list(source.shape)} into shape {list(dest.shape)}")
        if not op.results:
            dest.write()[...] = source
            return ()
        # A `restrict writable` tensor stands for its memref, which gets the value too.
        result, homes = np.array(source), machine.notes.setdefault(ToTensor, {})
        if id(dest) in homes and not (buffer := homes[id(dest)][1]).allocation.is_freed:
            buffer.write()[...] = source
            homes[id(result)] = result, buffer
        return [result]


class Bridge(SameShape, Bufferizable):
    effect = Effect.READ

    def verify(self, op: Operation) -> None:
        check_same_contents(op, op.operands[0].type, op.result.type)


class ToTensor(Bridge):
    name = "bufferization.to_tensor"
    operands = "buffer:memref"
    results = "result:tensor"
    properties = {"restrict": FlagProperty(), "writable": FlagProperty()}
    format = (
        "$buffer (`restrict` $restrict^)? (`writable` $writable^)? "
        "attr-dict `:` type($buffer) `to` type($result)"
    )
    mends = {"to": "write both types: `: memref<...> to tensor<...>`"}

    def fold(self, op: Operation, builder: Builder) -> Sequence[Value] | None:
        buffer = op.operands[0]
        inner = buffer.op
        if inner is None or inner.name != ToBuffer.name or inner.operands[0].type is not op.result.type:
            return None
        return inner.operands.copy() if "read_only" in inner.attrs or buffer.sole_user else None

    def origin(self, op: Operation, result: int) -> Origin:
        return Origin.EXTERNAL if "restrict" in op.attrs and "writable" in op.attrs else Origin.READ_ONLY

    def buffer_type(self, op: Operation, result: int, operands: Sequence[Any]) -> MemRefType | None:
        buffer: MemRefType = op.operands[0].type
        tensor = op.result.type
        if not tensor.ranked:
            return MemRefType((), buffer.element, None, buffer.space, ranked=False)
        shaped = buffer.with_shape(tensor.shape)
        return shaped if buffer.ranked else any_layout_type(shaped)

    def bufferize(self, op: Operation, rewriter: Rewriter) -> None:
        rewriter.replace(op, op.operands.copy())

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        tensor = np.array(args[0].read())
        if self.origin(op, 0) is Origin.EXTERNAL:
            machine.notes.setdefault(ToTensor, {})[id(tensor)] = tensor, args[0]
        return [tensor]


class ToBuffer(Bridge):
    name = "bufferization.to_buffer"
    operands = "tensor:tensor"
    results = "buffer:memref"
    properties = {"read_only": FlagProperty()}
    format = "$tensor (`read_only` $read_only^)? attr-dict `:` type($tensor) `to` type($buffer)"
    mends = {"to": "write both types: `: tensor<...> to memref<...>`"}

    def fold(self, op: Operation, builder: Builder) -> Sequence[Value] | None:
        inner = op.operands[0].op
        if inner is None or inner.name != ToTensor.name or "restrict" not in inner.attrs:
            return None
        buffer = inner.operands[0]
        if "read_only" in op.attrs and conforms(buffer.type, op.result.type) and _never_changes(buffer, op):
            return [build.cast(builder, buffer, op.result.type)]
        return None

    def writes(self, op: Operation, index: int) -> bool:
        return "read_only" not in op.attrs

    def escapes(self, op: Operation, index: int) -> bool:
        return True

    def consumes(self, op: Operation, index: int) -> bool:
        return CONSUMED in op.attrs

    def accepts(self, op: Operation, index: int, buffer: MemRefType) -> bool:
        return conforms(buffer, op.result.type)

    def bufferize(self, op: Operation, rewriter: Rewriter) -> None:
        buffer, wanted = op.operands[0], op.result.type
        if not conforms(buffer.type, wanted):  # Not even a contiguous buffer will do.
            require_room(wanted, op.location)
            buffer = rewriter.duplicate(
                buffer, wanted, Reason(Cause.LAYOUT, None, buffer.location, op.location)
            )
        rewriter.replace(op, [rewriter.cast(buffer, wanted)])

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        buffer = new_memory(op, args[0].shape, machine, "tensor")
        buffer.write()[...] = args[0]
        buffer.allocation.is_read_only = "read_only" in op.attrs
        return [buffer]


def _never_changes(buffer: Value, op: Operation) -> bool:
    """Whether this is an argument of a short function in which no op may write it, under any name."""
    function = buffer.block.parent
    if buffer.op is not None or not function.kind.is_function or len(function.regions[0].blocks) > 1:
        return False
    ops = list(islice(_following(function.body.first), MAX_OPS_SEARCHED + 1))
    if len(ops) > MAX_OPS_SEARCHED or any(each.regions or each.kind.is_call for each in ops):
        return False
    clobbers = Clobbers(AliasAnalysis(CallGraph(nearest_table(function), ())))
    ranges = clobbers.ranges_around(op)
    is_written = any(clobbers.during(ranges, buffer, ranges.spans[function.body]))
    return not is_written and all("writable" not in user.attrs for user in buffer.users)


def _following(op: Operation | None) -> Iterator[Operation]:
    while op is not None:
        yield op
        op = op.next


OPS = (AllocTensor, DeallocTensor, MaterializeInDestination, ToTensor, ToBuffer)
