"""The loops that a pad is to leave, and the ops that must leave with it."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence

from tenbuf.api import BufferizeError, Builder, Geometry, Induction, Operation, Run, Value, inits, is_pure
from tenbuf.api.analysis import Motion, is_speculatable


class CannotHoist(BufferizeError):
    """Why a pad stays where it is. The program has not been changed."""


class ProgramInfo(Geometry):
    """What is known of a program's sizes, bounds and effects. Hoisting a pad makes none of it untrue."""

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self.motion = Motion()

    def surely_runs(self, induction: Induction) -> bool:
        return self.at_most(self.form(induction.lower) + 1, self.form(induction.upper))


def loops_around(op: Operation) -> list[Operation]:
    """The counted loops that hold the op with nothing else between, innermost first."""
    loops, parent = [], op.parent
    while parent is not None and parent.kind.inductions(parent):
        loops.append(parent)
        parent = parent.parent
    return loops


class LoopNest:
    """The `count` innermost loops around a pad. `ops` lists them from the outside in."""

    def __init__(self, info: ProgramInfo, pad: Operation, count: int) -> None:
        self.info, self.pad = info, pad
        around = loops_around(pad)
        if not 1 <= count <= len(around):
            raise self.error(f"it cannot leave {count} of the {len(around)} counted loops around it")
        self.ops = around[:count][::-1]
        self.bodies = {loop.body for loop in self.ops}
        self.inductions = {each.variable: each for loop in self.ops for each in loop.kind.inductions(loop)}
        if any(info.trips(each) == 0 for each in self.inductions.values()):
            raise self.error("a loop around it never runs")
        if not info.motion.will_return(self.ops[0]):
            exit_ = next(op for op in reversed(self.ops[0].walk()) if not info.motion.will_return(op))
            raise self.error(f"'{exit_.name}' may end the program before the pad is reached")

    def error(self, reason: str) -> CannotHoist:
        return CannotHoist(f"cannot hoist this '{self.pad.name}': {reason}", self.pad.location)

    def size_source(self, shaped: Value, axis: int) -> Value:
        """The tensor to ask for a size. For a loop-carried one that keeps that size, it is the init."""
        while shaped.op is None and shaped.block in self.bodies:
            loop = shaped.block.parent
            init = loop.operands[inits(loop)[shaped.index - len(loop.body.args)]]
            if self.info.size(shaped, axis) != self.info.size(init, axis):
                break
            shaped = init
        return shaped


class BackwardSlice:
    """The ops within the loops that `wanted` depends on, back to `given` and the induction variables.

    scf.for %i ... {
      %at = affine.apply #map(%i)                   // in the slice of %tile, whose `variables` are {%i}
      %tile = tensor.extract_slice %t[%at]          // in the slice; %t, from outside, is not
    """

    def __init__(self, loops: LoopNest, wanted: Iterable[object], given: Collection[Value] = ()) -> None:
        self.loops, self.given = loops, given
        self.ops: dict[Operation, None] = {}  # each after those that it uses
        self.variables: set[Value] = set()
        self._measured: dict[Operation, Value] = {}
        self.add(wanted)

    def add(self, wanted: Iterable[object]) -> None:
        """Numbers among `wanted` need nothing."""
        pending: list[object] = list(wanted)
        while pending:
            item = pending.pop()
            if isinstance(item, Operation):
                self.ops[item] = None
            elif isinstance(item, Value) and item.block in self.loops.bodies and item not in self.given:
                if item in self.loops.inductions:
                    self.variables.add(item)
                elif item.op is None:
                    raise self.loops.error(f"it depends on a '{item.type}' that a loop carries")
                elif item.op not in self.ops:
                    pending += (item.op, *self._inputs(item.op))

    def _inputs(self, op: Operation) -> Iterator[Value]:
        if not is_pure(op):
            raise self.loops.error(f"it depends on '{op.name}', which uses memory or has an effect")
        if (query := op.kind.measured(op)) is not None and query[0] not in self.given:
            self._measured[op] = self.loops.size_source(*query)
            return iter([self._measured[op], *op.operands[1:]])
        return (value for inner in op.walk() for value in inner.operands)

    def copy(self, b: Builder, mapping: dict[Value, Value], loop: Operation | None = None) -> None:
        """Clone the ops, or those directly in one loop. `mapping` gains their results."""
        for op in self.ops:
            if loop is None or op.parent is loop:
                copy = b.insert(op.clone(mapping))
                if op in self._measured:
                    copy.set_operand(0, mapping.get(self._measured[op], self._measured[op]))


def invariant_slice(loops: LoopNest, wanted: Sequence[object]) -> BackwardSlice | None:
    """The backward slice, if it can run ahead of the loops, whether or not they will run."""
    try:
        found = BackwardSlice(loops, wanted)
    except CannotHoist:
        return None
    return found if not found.variables and all(map(is_speculatable, found.ops)) else None


def mapped(mapping: dict[Value, Value], *items: int | Value) -> list[int | Value]:
    return [item if isinstance(item, int) else mapping.get(item, item) for item in items]
