"""What the bufferizer asks of an op, and ready-made answers for the common kinds of op."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from tenbuf.bufferization.aliasing import Alias, Origin, Relation

if TYPE_CHECKING:
    from tenbuf.bufferization.plan import Boundary
    from tenbuf.bufferization.rewriter import Rewriter
    from tenbuf.bufferization.run import Run
    from tenbuf.ir.affine import AffineMap
    from tenbuf.ir.builder import Builder
    from tenbuf.ir.nodes import Block, Operation, Value
    from tenbuf.ir.types import MemRefType
    from tenbuf.ir.windows import Window


class IterationSpace(NamedTuple):
    """An op as a loop nest. Its loops run in order, the first outermost.

    `maps` has one map for each operand, from the loops to the elements that are read or written. A loop is
    `sliceable` if the op can run on a part of it. If it indexes no result, each part goes on from the last.
    """

    maps: Sequence[AffineMap]
    sliceable: Collection[int]
    work: int = 1  # the scalar ops at each point; 0 if the op only moves data


class BufferizableOpInterface(Protocol):
    """`index` is always that of a tensor operand. `Bufferizable` lists the optional hooks."""

    def reads(self, op: Operation, index: int) -> bool:
        """Whether the op looks at the operand's elements. True is always safe.

            %r = linalg.add ins(%a, %b) outs(%c)    // reads %a and %b; of %c it needs only the shape

        A written operand is read too unless every element (of its `window`, if it has one) is overwritten.
        A view reads nothing: whoever reads its result reads the operand.
        """

    def writes(self, op: Operation, index: int) -> bool:
        """Whether the op's buffer form changes the operand's buffer. True is always safe.

        %r = tensor.insert %x into %t[%i]       // writes %t; if %t is read later, the op gets a copy
        """

    def aliasing(self, op: Operation, index: int) -> Alias | None:
        """The result that lives in the operand's buffer, if any. It must match what `bufferize` does.

        %r = tensor.insert %x into %t[%i]       // Alias(0): %r is %t's buffer after the store
        """

    def bufferize(self, op: Operation, rewriter: Rewriter) -> None:
        """Replace the op by its buffer form.

        Its tensor operands are buffers by now, its regions are done, and all copies are made.
        """


class Bufferizable:
    """Defaults for every hook but `bufferize`: operands are read, and results are fresh."""

    def reads(self, op: Operation, index: int) -> bool:
        return True

    def writes(self, op: Operation, index: int) -> bool:
        return False

    def aliasing(self, op: Operation, index: int) -> Alias | None:
        return None

    def bufferize(self, op: Operation, rewriter: Rewriter) -> None:
        raise NotImplementedError(f"'{op.name}' defines no `bufferize`")

    def overrides(self, hook: str) -> bool:
        """Whether an optional hook may answer otherwise than its default; not itself a hook."""
        return getattr(getattr(self, hook), "__func__", None) is not getattr(Bufferizable, hook)

    def expand(self, op: Operation, builder: Builder) -> Sequence[Value] | None:
        """Before the analysis: build other tensor ops that do this one's job, and give their results."""
        return None

    def window(self, op: Operation, index: int) -> Window | None:
        """The only part of the operand that is read, written or viewed. None, the whole, is always safe."""
        return None

    def elementwise(self, op: Operation, index: int, destination: int) -> bool:
        """Whether this operand and the written operand `destination` may be the very same buffer.

        So it is if each element is read only just before that same element is written. False is always safe.
        """
        return False

    def inserted(self, op: Operation) -> int | None:
        """If all that the op does is copy an operand into the window of the one it writes: that operand."""
        return None

    def is_fill(self, op: Operation) -> bool:
        """Whether the op sets all elements of its only tensor operand to one value, whatever the shape.

        Such an op may be repeated on another tensor, of any shape. False is always safe.
        """
        return False

    def rearranges(self, op: Operation) -> tuple[Value, AffineMap] | None:
        """If the one result only holds elements of a tensor, or a scalar: that value, and where they lie.

            %r = linalg.broadcast ins(%v) outs(%e) dimensions = [0]     // %v, (d0, d1) -> (d1)

        The map's results are distinct dimensions, or 0 for a unit axis. None is always safe.
        """
        return None

    def can_reindex(self, op: Operation, index: int, map: AffineMap) -> bool:
        """Whether `reindex` works for an operand that is only read. False is always safe."""
        return False

    def reindex(self, op: Operation, index: int, source: Value, map: AffineMap, builder: Builder) -> None:
        """Change the op to read `source` at `map(indices)` wherever it read the operand at `indices`."""
        raise NotImplementedError(f"'{op.name}' defines no `reindex`")

    def reassociation(self, op: Operation) -> Sequence[Sequence[int]] | None:
        """For a reshape of the first operand: each axis of the lower rank, as a group of axes of the higher.

        %r = tensor.collapse_shape %t [[0, 1], [2]]     // [[0, 1], [2]]; None is always safe
        """
        return None

    def iteration_space(self, op: Operation) -> IterationSpace | None:
        """The loops of an op whose results all update operands, so that a memory budget can slice it.

        %r = linalg.matvec ins(%a, %x) outs(%y)     // (i, k) -> (i, k), (k) and (i); None is always safe
        """
        return None

    def build_tile(
        self, op: Operation, operands: Sequence[Value], offsets: Sequence[int | Value], builder: Builder
    ) -> Sequence[Value]:
        """Build the op on slices of its operands, and give its results. The loops now start at `offsets`.

        A copy of the op does, unless what it computes depends on the position.
        """
        copy = builder.insert(op.clone())
        for slot, operand in enumerate(op.operands):
            copy.set_operand(slot, operands[slot])
            if operand.type.is_tensor and (alias := self.aliasing(op, slot)) is not None:
                copy.results[alias.result].type = operands[slot].type
        return copy.results

    def picked_by(self, op: Operation) -> Value | None:
        """The `i1` that makes the result the first of two `MAYBE` operands if true, and else the second.

        %r = arith.select %c, %a, %b        // %c; None is always safe
        """
        return None

    def discards(self, op: Operation) -> bool:
        """Whether a view's contents are undefined, so that it lends out memory and keeps nothing alive."""
        return False

    def escapes(self, op: Operation, index: int) -> bool:
        """Whether the operand's buffer may be used after the op, in ways that cannot be followed."""
        return False

    def consumes(self, op: Operation, index: int) -> bool:
        """Whether a written operand's buffer may be freed or kept, so that it must be a whole allocation."""
        return False

    def materializes(self, op: Operation) -> bool:
        """Whether the program asks for this very write, which no tensor op but another such may overwrite."""
        return False

    def accepts(self, op: Operation, index: int, buffer: MemRefType) -> bool:
        """Whether the buffer form works on this layout. If not, the op gets a contiguous copy."""
        return True

    def thread_windows(self, op: Operation, index: int, run: Run) -> Sequence[Window | None]:
        """For a parallel loop's init: the windows that a thread may write in place. None is the whole."""
        return ()

    def boundary(self, op: Operation, run: Run) -> Boundary:
        """For a function op: how it takes and gives tensors."""
        raise NotImplementedError(f"'{op.name}' defines no `boundary`")

    def origin(self, op: Operation, result: int) -> Origin:
        return Origin.FRESH

    def buffer_type(self, op: Operation, result: int, operands: Sequence[Any]) -> MemRefType | None:
        """A result's memref type, given the operands' types in the buffer form. A `RESHAPE` needs this.

        None leaves it to the core: the aliased operand's type, that of a subview, or the identity layout.
        """
        return None


class DestinationStyle(Bufferizable):
    """Each tensor result is an update of one operand of the group that `destinations` names.

    The buffer form is the same op on memrefs, with no results.
    """

    destinations = "outputs"

    def writes(self, op: Operation, index: int) -> bool:
        return index in op.span(self.destinations)

    def aliasing(self, op: Operation, index: int) -> Alias | None:
        span = op.span(self.destinations)
        return Alias(index - span.start) if index in span else None

    def bufferize(self, op: Operation, rewriter: Rewriter) -> None:
        rewriter.drop_results(op, op.group(self.destinations))


class View(Bufferizable):
    """The result is a view of the first operand. The buffer form is `buffer_op`, with the same operands."""

    relation = Relation.RESHAPE
    buffer_op = ""

    def reads(self, op: Operation, index: int) -> bool:
        return index != 0

    def aliasing(self, op: Operation, index: int) -> Alias | None:
        return self._alias if index == 0 else None

    @cached_property
    def _alias(self) -> Alias:
        return Alias(0, self.relation)

    def bufferize(self, op: Operation, rewriter: Rewriter) -> None:
        rewriter.become(op, self.buffer_op)


class FreshResult(Bufferizable):
    """Operands are only read. `bufferize` gets each result's buffer from `rewriter.allocate`."""


class RegionBranch(Bufferizable):
    """A loop or a branch with a `flow`, or its terminator. The buffer form is `buffer_op`, or the same op.

    The edges say what becomes of the values on them; the hooks answer for all other operands and results.
    `bufferize` comes after that of the terminators. By then, a sequential loop no longer carries the values
    that stay in their init's buffer.
    """

    buffer_op: str | None = None

    def bufferize(self, op: Operation, rewriter: Rewriter) -> None:
        rewriter.become(op, self.buffer_op)


class Completed(Bufferizable):
    """An interface that has only some of the hooks, with the defaults for the rest."""

    def __init__(self, partial: BufferizableOpInterface) -> None:
        for hook in vars(Bufferizable):
            if not hook.startswith("_") and hook != "overrides" and hasattr(partial, hook):
                setattr(self, hook, getattr(partial, hook))


class BufferOps(Protocol):
    """The "buffers" service: the ops that bufferization itself needs."""

    def allocate(self, builder: Builder, type: MemRefType, sizes: Sequence[Value], alignment: int) -> Value:
        """New memory; `sizes` are the dynamic ones."""

    def allocate_like(self, builder: Builder, unranked: Value, alignment: int) -> Value:
        """New memory with the run-time shape of an unranked buffer."""

    def allocates(self, op: Operation) -> bool:
        """Whether the op is of the kind that `allocate` builds."""

    def copy(self, builder: Builder, source: Value, target: Value) -> Operation: ...

    def copied(self, op: Operation) -> Value | None:
        """The buffer whose contents the op copies, if it is a copy, whoever made it."""

    def when_apart(self, builder: Builder, first: Value, second: Value) -> Block:
        """A block that runs only if two buffers lie in different allocations."""

    def other_of(self, builder: Builder, chosen: Value, first: Value, second: Value) -> Value:
        """Of two buffers in different allocations, the one that `chosen` is not."""

    def free(self, builder: Builder, buffer: Value) -> Operation: ...

    def is_freed_manually(self, allocation: Operation) -> bool:
        """Whether an allocation is marked as one that no pass may free."""

    def cast(self, builder: Builder, buffer: Value, type: MemRefType) -> Value: ...

    def subview(
        self, builder: Builder, buffer: Value, window: Window, shape: Sequence[int | None]
    ) -> Value: ...

    def size(self, builder: Builder, buffer: Value, axis: int) -> Value: ...

    def to_tensor(self, builder: Builder, buffer: Value, type: Any) -> Value:
        """For an op that stays on tensors."""

    def to_buffer(self, builder: Builder, tensor: Value, type: MemRefType) -> Value:
        """A read-only buffer for a result of such an op."""
