"""Allocates less often: lets buffers take turns in one memory, and hoists scratch out of loops.

Both work on deallocated code, where an allocation and its plain free in one block bound a whole lifetime.
"""

from __future__ import annotations

from collections.abc import Iterator

from tenbuf.api import (
    Block,
    Cause,
    Geometry,
    Index,
    Operation,
    Reason,
    Rewriter,
    Run,
    Value,
    byte_size,
    enclosing_scope,
    simplify,
)
from tenbuf.api.analysis import (
    AliasAnalysis,
    CallGraph,
    Fate,
    blocks_in_cycles,
    estimate,
    is_deallocation,
    share_constants,
)
from tenbuf_memory.arena.packing import (
    alignment_of,
    allocate_bytes,
    carve,
    is_plain_allocation,
    own_allocations,
)
from tenbuf_memory.deallocation.functions import Scratch
from tenbuf_memory.deallocation.ownership import Ownership
from tenbuf_memory.deallocation.regions import RegionDeallocator
from tenbuf_memory.reuse.hoisting import Hoister, is_small, reshaped
from tenbuf_memory.reuse.sharing import Chain, Interval, Pool, share


def plain_free(buffer: Value) -> Operation | None:
    """The op in the buffer's own block that frees it unconditionally."""
    block = buffer.block
    return next((op for op in reversed(buffer.users) if op.block is block and is_deallocation(op)), None)


def reuse_buffers(run: Run) -> None:
    if run.options.deallocate:
        reuser = Reuser(run)
        for scope in {enclosing_scope(op): None for op in own_allocations(run)}:
            if scope.kind.is_function:
                reuser.function(scope)


class _Timeline:
    """The allocations and frees of one block, and the bytes held after each.

    Static and dynamic sizes cannot be weighed against each other, so each kind has a `usage` of its own.
    """

    def __init__(self) -> None:
        self.usages = [0], [0]
        self.lifetimes: dict[Value, Interval] = {}

    def open(self, buffer: Value, size: Index, *, is_ours: bool = False, is_donated: bool = False) -> None:
        usage = self.usages[not isinstance(size, int)]
        self.lifetimes[buffer] = held = Interval(buffer, size, len(usage))
        held.is_ours, held.is_donated = is_ours, is_donated
        usage.append(usage[-1] + (0 if is_donated else held.bytes))

    def close(self, buffer: Value, free: Operation | None) -> None:
        if held := self.lifetimes.get(buffer):
            usage = self.usages[not isinstance(held.size, int)]
            held.end, held.free = len(usage), free
            usage.append(usage[-1] - (0 if held.is_donated else held.bytes))


class Reuser:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.rewriter = Rewriter(run)
        self.geometry = Geometry(run)
        self.hoister = Hoister(run, self.geometry)
        self.calls = CallGraph(run.module.op)
        self.scratch = run.state(Scratch)
        self.has_new_constants = False
        self.allocating: set[Operation] = set()  # the ops around ours
        for op in own_allocations(run):
            while (parent := op.parent) is not None and parent not in self.allocating:
                self.allocating.add(op := parent)

    def function(self, function: Operation) -> None:
        blocks = function.regions[0].blocks
        for block in blocks:
            self.block(block, repeats=False)
        if cyclic := blocks_in_cycles(blocks):
            self._hoist_to_entry(function, [pair for block in cyclic for pair in self._temporaries(block)])
        if self.has_new_constants:
            share_constants(function)
            self.has_new_constants = False

    def _hoist_to_entry(self, function: Operation, temporaries: list[tuple[Operation, Operation]]) -> None:
        """Allocate once what a loop of blocks allocates in every iteration, and free it anew."""
        aliases, hoisted = AliasAnalysis(self.calls), set()
        for allocation, free in temporaries:
            if is_small(allocation) and Fate.CAPTURED not in aliases.reach(allocation.result).fate:
                allocation.move_before(function.body.terminator)
                free.erase()
                hoisted.add(allocation.result)
        if hoisted:
            regions = RegionDeallocator(self.rewriter, aliases, Ownership(hoisted), {})
            regions.region(function.regions[0], {}, lambda op, owned: regions.owners.transfer(op, [], owned))
            if regions.owners.needs_folding:
                simplify(self.run.context, function)

    def block(self, block: Block, repeats: bool) -> list[int]:
        """Gives the most static and dynamic bytes that the block's own ops hold at once."""
        timeline = _Timeline()
        released: dict[Operation | None, list[Value]] = {}
        for argument in block.args:
            if argument in self.scratch and argument.type.layout is None and argument.type.ranked:
                timeline.open(argument, self._size(argument), is_donated=True)
                released.setdefault(self.scratch[argument], []).append(argument)
        for argument in released.get(None, ()):
            timeline.close(argument, None)
        for op in block.ops():
            if op in self.allocating and (op.kind.flow or op.kind.inductions(op)):
                self._nested(op, repeats, timeline)
            if is_deallocation(op):
                timeline.close(op.operands[0], op)
            for result in () if op.kind.is_view else op.results:
                if result.type.is_memref and result.type.ranked and (self._is_ours(op) or plain_free(result)):
                    timeline.open(result, self._size(result), is_ours=self._is_ours(op))
            for argument in released.get(op, ()) if released else ():
                timeline.close(argument, None)
        for is_dynamic, usage in enumerate(timeline.usages) if len(timeline.lifetimes) > 1 else ():
            lifetimes = [
                each for each in timeline.lifetimes.values() if isinstance(each.size, int) != is_dynamic
            ]
            chains, pool, usage[:] = share(lifetimes, usage, self.run.options.alignment)
            for chain in chains:
                self._take_turns(chain)
            if pool:
                self._pool(pool)
        return [max(usage) for usage in timeline.usages]

    def _is_ours(self, op: Operation) -> bool:
        return is_plain_allocation(self.run, op)

    def _size(self, buffer: Value) -> Index:
        size: Index = byte_size(buffer.type.element) or 1
        for extent in self.geometry.shape(buffer):
            size *= extent
        return size

    def _nested(self, op: Operation, repeats: bool, timeline: _Timeline) -> None:
        flow = op.kind.flow
        repeats = flow.is_loop or (repeats and flow.is_branch)
        peaks, frees = [0, 0], []
        for block in [block for region in op.regions for block in region.blocks]:
            held = self.block(block, repeats)
            for allocation, free in self._temporaries(block) if repeats else ():
                size = self._size(allocation.result)
                if hoisted := self.hoister.hoist(allocation, op):
                    assert op.next is not None
                    self.hoister.motion.move_before(free, op.next)
                    frees.append(free)
                    timeline.open(hoisted.result, self._size(hoisted.result), is_ours=True)
                    held[not isinstance(size, int)] -= estimate(size)
            peaks = list(map(max, peaks, held))
        for usage, peak in zip(timeline.usages, peaks, strict=True):
            usage += [usage[-1] + peak, usage[-1]] if peak else []
        for free in reversed(frees):
            timeline.close(free.operands[0], free)

    def _temporaries(self, block: Block) -> Iterator[tuple[Operation, Operation]]:
        for op in block:
            if self._is_ours(op) and (free := plain_free(op.result)):
                yield op, free

    def _take_turns(self, chain: Chain) -> None:
        host, *guests = chain
        self._note_guests([each.buffer.op for each in chain])
        for guest in guests:
            allocation, view = guest.buffer.op, host.buffer
            assert allocation is not None
            if view.type is not guest.buffer.type or self.geometry.shape(view) != self.geometry.shape(
                guest.buffer
            ):
                view = reshaped(self.rewriter.before(allocation), view, allocation)
            if guest.free:
                guest.free.set_operand(0, host.buffer)
            allocation.replace([view])
        for earlier in chain if host.is_donated else chain[:-1]:
            if earlier.free:
                earlier.free.erase()

    def _note_guests(self, makers: list[Operation | None]) -> None:
        reasons, (host, *guests) = self.run.reasons, makers
        if host in reasons:
            theirs = [reasons[op] for op in guests if op in reasons]
            flat = [each for reason in theirs for each in (reason, *reason.guests)]
            reasons[host] = reasons[host]._replace(guests=(*reasons[host].guests, *flat))

    def _pool(self, pool: Pool) -> None:
        first, last = pool.members[0].buffer.op, max(pool.members, key=lambda each: each.end).free
        assert first is not None and last is not None
        reason = Reason(Cause.POOL, None, first.location)
        alignment = alignment_of([each.buffer.type for each in pool.members], self.run.options.alignment)
        space = first.result.type.space
        memory = allocate_bytes(self.rewriter.before(first), pool.packing.size, space, alignment, reason)
        self.run.buffers.free(self.rewriter.before(last), memory)
        constants: dict[int, Value] = {}
        for member, offset in zip(pool.members, pool.packing.offsets, strict=True):
            assert member.buffer.op is not None
            if offset not in constants:
                constants[offset] = self.rewriter.before(member.buffer.op).index(offset)
            carve(self.run, self.rewriter, member.buffer.op, memory, constants[offset])
        self.has_new_constants = True
