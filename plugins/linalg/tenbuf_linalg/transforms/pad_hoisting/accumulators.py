"""Carries an accumulator through its loops padded, where every iteration used to pad and trim it.

for k:                                      tile = pad(C[w])
    tile = pad(C[w])                =>      for k: tile = matmul(a, b, tile)
    C[w] = trim(matmul(a, b, tile))         C[w] = trim(tile)
"""

from __future__ import annotations

from tenbuf.api import Builder, Index, Operation, Value, Window, add_carried, drop_carried, inits
from tenbuf_linalg.transforms.pad_hoisting.borders import require_unobserved_border
from tenbuf_linalg.transforms.pad_hoisting.guards import Guard, guarded, guarded_tile
from tenbuf_linalg.transforms.pad_hoisting.loops import BackwardSlice, LoopNest
from tenbuf_linalg.transforms.pad_hoisting.pads import Hoisted, copy_of
from tenbuf_tensor import build as tensor
from tenbuf_tensor.build import padding_of

EXTRACT, INSERT = "tensor.extract_slice", "tensor.insert_slice"
MATERIALIZE = "bufferization.materialize_in_destination"


def carried_source(pad: Operation) -> Value | None:
    """The tensor that the pad's own loop carries, if that or a window of it is what is padded."""
    source = pad.operands[0]
    if source.op is not None and source.op.name == EXTRACT:
        source = source.op.operands[0]
    is_carried = source.argument_of is pad.block and source.block.parent.kind.flow.is_for_like
    return source if is_carried else None


class Accumulation:
    """A plan. The constructor checks everything and changes nothing; `apply` cannot fail.

    The innermost loop must take a window, pad it, update it, trim it, put it back and yield the result.
    The window may be the whole tensor. The other loops must only hand the tensor on.
    """

    def __init__(self, loops: LoopNest, carried: Value) -> None:
        self.loops, self.pad, self.info = loops, loops.pad, loops.info
        self.yielded = carried.block.terminator.operands[_slot(carried)]
        self.write_back: list[Operation] = []  # from the yield back to the trimming, which is not among them
        trim = self._match_write_back(carried)
        self.updated = trim.operands[0]
        self.arguments = self._match_outer_loops(carried)
        self.init = _init(self.arguments[0])
        self.before = BackwardSlice(loops, [self.pad.result], self.arguments)
        self.after = BackwardSlice(loops, self._trimming_inputs(trim), [*self.arguments, self.updated])
        if self.before.variables or self.after.variables:
            raise loops.error("the window of the accumulator moves from one iteration to the next")
        self.trim = trim
        require_unobserved_border(loops, self._interior(trim, carried))
        self.shared = list(loops.inductions.values())
        self.guard = Guard(loops, self.shared)

    def _match_write_back(self, carried: Value) -> Operation:
        """Gives the op that trims the updated tile."""
        source, value = self.pad.operands[0], self.yielded
        not_put_back = self.loops.error("its source changes, and not by putting the padded tile back")
        if source.op is not None:
            if not self._is_written_back(value, INSERT, carried):
                raise not_put_back
            if self._window_forms(self.write_back[0]) != self._window_forms(source.op):
                raise not_put_back
            value = self.write_back[0].operands[0]
        if self._is_written_back(value, MATERIALIZE, source):
            value = self.write_back[-1].operands[0]
        if value is source or value.op is None or value.op.name != EXTRACT or value.type is not source.type:
            raise not_put_back
        for stale in (carried, source):
            if not _is_only_used_by(stale, [source.op or self.pad, self.pad, *self.write_back]):
                raise self.loops.error("the loop also uses the accumulator without its padding")
        return value.op

    def _is_written_back(self, value: Value, name: str, dest: Value) -> bool:
        op = value.op
        if op is None or op.name != name or op.operands[1] is not dest or value.sole_user is None:
            return False
        self.write_back.append(op)
        return True

    def _match_outer_loops(self, carried: Value) -> list[Value]:
        """The accumulator as the argument of each loop, from the outside in."""
        arguments = [carried]
        for outer in reversed(self.loops.ops[:-1]):
            inner, init = arguments[0].block.parent, _init(arguments[0])
            result, end = inner.results[_slot(arguments[0])], outer.body.terminator
            if not (
                outer.kind.flow.is_for_like
                and init.argument_of is outer.body
                and init.use_count(inner) == 1
                and _is_only_used_by(init, [inner])
                and result.sole_user is end
                and end.operands[_slot(init)] is result
            ):
                raise self.loops.error("an outer loop does more with the accumulator than hand it on")
            arguments.insert(0, init)
        return arguments

    def _trimming_inputs(self, trim: Operation) -> list[Value]:
        """What the trimming and the write-back use, besides each other's results."""
        return [value for op in (trim, *self.write_back) for value in op.operands[1:]]

    def _interior(self, trim: Operation, carried: Value) -> tuple[Index, ...]:
        """The shape of the source, once it is certain that trimming undoes the padding."""
        info, source, padded = self.info, self.pad.operands[0], self.pad.result
        offsets, sizes, strides = self._window_forms(trim)
        # A tensor that is padded whole keeps the shape that it starts with, if it is trimmed to that.
        shapes = zip(info.shape(source), info.shape(self.init if source is carried else source), strict=True)
        if not (
            self.updated.type is padded.type
            and info.shape(self.updated) == info.shape(padded)
            and offsets == tuple(map(info.form, padding_of(self.pad)[0]))
            and all(size in known for size, known in zip(sizes, shapes, strict=True))
            and all(stride == 1 for stride in strides)
        ):
            raise self.loops.error("what is put back is not the interior of the padded tile")
        return sizes

    def _window_forms(self, op: Operation) -> list[tuple[Index, ...]]:
        return [tuple(map(self.info.form, part)) for part in Window.of(op)]

    def apply(self) -> Hoisted:
        outermost, b = self.loops.ops[0], self.info.run.builder()
        entering, leaving = (dict.fromkeys(self.arguments, self.init) for _ in range(2))

        def pad(inner: Builder) -> Value:
            self.before.copy(inner, entering)
            return entering[self.pad.result]

        def put_back(inner: Builder) -> Value:
            leaving[self.updated] = tensor.cast(inner, outermost.results[-1], self.updated.type)
            self.after.copy(inner, leaving)
            for op in (self.trim, *reversed(self.write_back)):
                inner.insert(op.clone(leaving))
            return leaving[self.yielded]

        runs = self.guard.condition(b.before(outermost))
        padded = self._carry(b, guarded_tile(b, runs, self.pad.result.type, pad))
        final = guarded(b.after(outermost), runs, put_back, self.init)
        outermost.results[_slot(self.arguments[0])].replace_uses(final)
        for argument in self.arguments:
            argument.replace_uses(self.init)
            drop_carried(argument.block.parent, [_slot(argument)])
        for op in self.write_back:
            op.erase()
        if not self.trim.result.users:
            self.trim.erase()
        return Hoisted(padded, copy_of(self.pad, entering))

    def _carry(self, b: Builder, padded: Value) -> Value:
        """The padded tile as the innermost loop sees it, once all the loops carry it."""
        for loop in self.loops.ops:
            padded = add_carried(loop, padded, padded)
        following = tensor.cast(b.before(self.loops.ops[-1].body.terminator), self.updated, padded.type)
        for loop in reversed(self.loops.ops):
            end = loop.body.terminator
            end.set_operand(len(end.operands) - 1, following)
            following = loop.results[-1]
        return tensor.cast(b.before(self.pad), padded, self.pad.result.type)


def _slot(argument: Value) -> int:
    """Its position from the end, where a loop's inits, arguments, yields and results line up."""
    return argument.index - len(argument.block.args)


def _init(argument: Value) -> Value:
    loop = argument.block.parent
    return loop.operands[inits(loop)[_slot(argument)]]


def _is_only_used_by(value: Value, ops: list[Operation]) -> bool:
    """Whether all its users, besides size queries, are among `ops`."""
    return all(user in ops or user.kind.measured(user) is not None for user in value.users)
