"""What all structured ops share: a loop nest over the operands, and a body that runs at each point."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from tenbuf.api import (
    INDEX,
    Access,
    Builder,
    DataMovement,
    DestinationStyle,
    Hazard,
    IterationSpace,
    Machine,
    OpDef,
    Operation,
    Region,
    Steps,
    Value,
    byte_size,
    require_types,
)
from tenbuf_linalg import build
from tenbuf_linalg.build import scalar_type
from tenbuf_linalg.ops import operand_hooks
from tenbuf_linalg.ops.loop_nests import (
    CACHE_SIZE,
    Invalid,
    LoopNest,
    check_nest,
    require,
    separated_loops,
    shape_of,
)

SHAPED = "ranked-tensor|ranked-memref"


class Structured(OpDef, DestinationStyle):
    """The inputs come first, then the outputs; the body takes one scalar of each and yields the outputs'."""

    operands = f"inputs* outputs:{SHAPED}*"
    results = "results:ranked-tensor*"
    regions = "region"
    terminator = "linalg.yield"
    has_exact_shapes = False  # a dynamic size does not match a static one
    hazard = Hazard.NONE
    has_local_verifier = True

    input_count = staticmethod(operand_hooks.input_count)
    reads = staticmethod(operand_hooks.reads)
    writes = staticmethod(operand_hooks.writes)
    aliasing = staticmethod(operand_hooks.aliasing)
    elementwise = staticmethod(operand_hooks.elementwise)
    bufferize = staticmethod(operand_hooks.bufferize)
    rearranges = staticmethod(operand_hooks.rearranges)
    effect_of = staticmethod(operand_hooks.effect_of)

    def nest(self, op: Operation) -> LoopNest:
        """Raises `Invalid` if the op's attributes give none."""
        raise NotImplementedError

    def outputs(self, op: Operation) -> list[Value]:
        return op.operands[self.input_count(op) :]

    def check(self, op: Operation) -> None:
        """The op's own rules. It may raise `Invalid`."""

    def verify(self, op: Operation) -> None:
        input_count = self.input_count(op)
        try:
            self.check(op)
            scalars, tensors = _checked(self.nest(op), op.operand_types(), input_count, self.has_exact_shapes)
        except Invalid as problem:
            raise op.error(str(problem)) from None
        if [result.type for result in op.results] != tensors:
            raise op.error("needs one result for each tensor output, of the same type")
        if op.regions:
            op.require(len(op.regions) == 1 and op.regions[0].blocks, "needs one region with one block")
            body = op.body
            require_types(op, "its body", scalars, [argument.type for argument in body.args])
            end = body.terminator
            require_types(end, "the enclosing op", end.operand_types(), scalars[input_count:])

    def access(self, op: Operation, index: int) -> Access:
        read = Access.READ if self.reads(op, index) else Access.NONE
        return read | Access.WRITE if self.writes(op, index) else read

    def dimension(self, op: Operation, result: int, axis: int) -> tuple[Value, int]:
        return op.operands[self.input_count(op) + result], axis

    def moved_from(self, op: Operation) -> dict[int, int | None] | None:
        """If the body computes nothing: for each output that changes, the operand that it gets, if any."""
        *others, end = op.body.ops()
        if any(each.kind.constant_value(each) is None for each in others):
            return None
        sources = [each.index if each.argument_of is op.body else None for each in end.operands]
        return {at: source for at, source in enumerate(sources, self.input_count(op)) if source != at}

    def data_movement(self, op: Operation) -> DataMovement | None:
        if op.results or not (sources := self.moved_from(op)):
            return None
        nest, (target, source) = self.nest(op), next(iter(sources.items()))
        if source is None or not nest.maps[source].results:
            kind = "fill"
        elif len(separated_loops(nest.maps[source])) < len(nest.iterators):
            kind = "broadcast"
        else:
            kind = "copy" if nest.maps[source] == nest.maps[target] else "transpose"
        width = sum(byte_size(op.operands[at].type.element) or 0 for at in sources)
        return DataMovement(kind, target, width, [pairs[0] for pairs in nest.axes if pairs])

    def work(self, op: Operation) -> int:
        """The scalar ops at each point."""
        return sum([each.kind.constant_value(each) is None for each in op.walk()[1:]]) - 1

    def iteration_space(self, op: Operation) -> IterationSpace | None:
        nest = self.nest(op)
        return IterationSpace(nest.maps, range(len(nest.iterators)), self.work(op))

    def build_tile(
        self, op: Operation, operands: Sequence[Value], offsets: Sequence[int | Value], builder: Builder
    ) -> Sequence[Value]:
        results = super().build_tile(op, operands, offsets, builder)
        body = results[0].op.body if results[0].op and op.regions else ()
        for position in [each for each in body if each.name == "linalg.index"]:
            if (offset := offsets[position.attrs["dim"].value]) != 0:
                b = builder.inside(position.result.block).before(position)
                local = build.index(b, position.attrs["dim"].value)
                position.replace([b.value("arith.addi", local, b.index(offset), type=INDEX)])
        return results

    def region_to_run(self, op: Operation, machine: Machine) -> Region:
        return op.regions[0]

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Steps:
        from tenbuf_linalg.ops.execution import Body, execute

        if op not in machine.notes:
            region = self.region_to_run(op, machine)
            if region not in machine.notes:
                machine.notes[region] = Body(region, machine)
            machine.notes[op] = self.nest(op), self.input_count(op), machine.notes[region]
        nest, input_count, body = machine.notes[op]
        return execute(nest, input_count, body, args, machine)


@lru_cache(maxsize=CACHE_SIZE)
def _checked(
    nest: LoopNest, types: tuple[Any, ...], input_count: int, exact: bool
) -> tuple[list[Any], list[Any]]:
    """The types of the body's arguments and of the results, if the operands fit the nest."""
    shaped = [type_ for type_ in types if type_.is_tensor or type_.is_memref]
    require(all(type_.ranked for type_ in shaped), "needs ranked operands")
    kinds = {type_.is_tensor for type_ in shaped}
    require(len(kinds) == 1 or not types, "needs either tensors or memrefs as operands, and not both")
    check_nest(nest, [shape_of(type_) for type_ in types], exact)
    return [scalar_type(type_) for type_ in types], [
        type_ for type_ in types[input_count:] if type_.is_tensor
    ]
