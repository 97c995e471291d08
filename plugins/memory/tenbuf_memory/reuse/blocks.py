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
    is_deallocation,
    reverse_postorder,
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
from tenbuf_memory.reuse.bounds import Bounder
from tenbuf_memory.reuse.hoisting import Hoister, byte_count, is_small, reshaped
from tenbuf_memory.reuse.sharing import Chain, Pool, share
from tenbuf_memory.reuse.timeline import Bytes, Timeline

MAX_HOISTED = 256  # temporaries of one loop, the largest first


def plain_free(buffer: Value) -> Operation | None:
    """The op in the buffer's own block that frees it unconditionally."""
    block = buffer.block
    return next((op for op in reversed(buffer.users) if op.block is block and is_deallocation(op)), None)


def _is_structured(op: Operation) -> bool:
    return bool(op.kind.flow or op.kind.inductions(op))


def _blocks_of(op: Operation) -> list[Block]:
    return [block for region in op.regions for block in region.blocks]


def _highest(peaks: list[Bytes]) -> Bytes:
    return [max([peak[kind] for peak in peaks], default=0) for kind in (0, 1)]


def reuse_buffers(run: Run) -> None:
    if run.options.deallocate:
        reuser = Reuser(run)
        scopes = {enclosing_scope(op): None for op in own_allocations(run)}
        for group in reuser.calls.callees_first([scope for scope in scopes if scope.kind.is_function]):
            for function in group:
                reuser.function(function)


class Reuser:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.rewriter = Rewriter(run)
        self.geometry = Geometry(run)
        self.hoister = Hoister(run, self.geometry)
        self.bounder = Bounder(self.rewriter, self.geometry, self.hoister.motion)
        self.calls = CallGraph(run.module.op)
        self.peaks: dict[Operation, Bytes] = {}  # of functions, and of ops with regions
        self.scratch = run.state(Scratch)
        self.has_new_constants = False
        self.allocating: set[Operation] = set()  # the ops around ours
        for op in own_allocations(run):
            while (parent := op.parent) is not None and parent not in self.allocating:
                self.allocating.add(op := parent)

    def function(self, function: Operation) -> None:
        if function in self.allocating:
            region = function.regions[0]
            for block in region.blocks:
                self.block(block, repeats=False, limit=0)
            if cyclic := set(blocks_in_cycles(region.blocks)):
                order = reverse_postorder(region)
                last = max([at for at, block in enumerate(order) if block in cyclic], default=0)
                affordable = self._affordable(order[1 : last + 1], 0)
                self._hoist_to_entry(function, [pair for pair in affordable if pair[0].block in cyclic])
        if self.has_new_constants:
            share_constants(function)
            self.has_new_constants = False
        if self.calls.calls_of(function):
            self._peak(function)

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

    def block(self, block: Block, repeats: bool, limit: int) -> None:
        """It may hold `limit` static bytes at once, or its own peak if that is more."""
        if nested := [op for op in block.ops() if op in self.allocating and _is_structured(op)]:
            timeline = self._timeline(block)
            limit = max(limit, timeline.peak()[0])
            for op in nested:
                self._nested(op, repeats, limit - timeline.held_at[op])
        if block.parent.kind.flow.is_for_like:
            self.bounder.enlarge([op for op, _ in self._temporaries(block)], block.parent)
        timeline = self._timeline(block)
        for is_dynamic in (True, False):
            lifetimes = [each for each in timeline.lifetimes.values() if each.is_dynamic == is_dynamic]
            if len(lifetimes) < 2:
                continue
            chains, pools = share(lifetimes, timeline.booked(is_dynamic), self.run.options.alignment, repeats)
            for chain in chains:
                self._take_turns(chain)
            for pool in pools:
                self._pool(pool)
            if is_dynamic:
                timeline = self._timeline(block)

    def _timeline(self, block: Block) -> Timeline:
        timeline = Timeline()
        released: dict[Operation | None, list[Value]] = {}
        for argument in block.args:
            if argument in self.scratch and argument.type.layout is None and argument.type.ranked:
                timeline.open(argument, self._size(argument), is_donated=True)
                released.setdefault(self.scratch[argument], []).append(argument)
        for argument in released.get(None, ()):
            timeline.close(argument, None)
        for op in block.ops():
            if op.kind.is_call:
                timeline.visit(
                    op, _highest([self.peaks.get(each, [0, 0]) for each in self.calls.callees(op)])
                )
            elif op.regions and _is_structured(op):
                timeline.visit(op, self._peak(op))
            if is_deallocation(op):
                timeline.close(op.operands[0], op)
            for result in () if op.kind.is_view else op.results:
                if result.type.is_memref and result.type.ranked and (self._is_ours(op) or plain_free(result)):
                    timeline.open(result, self._size(result), is_ours=self._is_ours(op))
            for argument in released.get(op, ()) if released else ():
                timeline.close(argument, None)
        return timeline

    def _peak(self, op: Operation) -> Bytes:
        if op not in self.peaks:
            self.peaks[op] = _highest([self._timeline(block).peak() for block in _blocks_of(op)])
        return self.peaks[op]

    def _is_ours(self, op: Operation) -> bool:
        return is_plain_allocation(self.run, op)

    def _size(self, buffer: Value) -> Index:
        size: Index = byte_size(buffer.type.element) or 1
        for extent in self.geometry.shape(buffer):
            size *= extent
        return size

    def _nested(self, op: Operation, repeats: bool, limit: int) -> None:
        flow = op.kind.flow
        repeats = flow.is_loop or (repeats and flow.is_branch)
        limit = max(limit, self._peak(op)[0])
        for block in _blocks_of(op):
            self.block(block, repeats, limit)
        for allocation, free in self._affordable(_blocks_of(op), limit) if repeats else ():
            if self.hoister.hoist(allocation, op):
                assert op.next is not None
                self.hoister.motion.move_before(free, op.next)
        del self.peaks[op]

    def _affordable(self, blocks: list[Block], limit: int) -> list[tuple[Operation, Operation]]:
        """The temporaries that can be held all through the blocks without raising the peak above `limit`."""
        temporaries = [pair for block in blocks for pair in self._temporaries(block)]
        if not temporaries:
            return []
        timelines = {block: self._timeline(block) for block in blocks}
        peaks = {block: timeline.peak() for block, timeline in timelines.items()}
        room = _highest([[limit, 0], *peaks.values()])
        lifetimes = [timelines[op.result.block].lifetimes[op.result] for op, _ in temporaries]
        chosen = set()
        for held in sorted(lifetimes, key=lambda each: -each.bytes)[:MAX_HOISTED]:
            block, kind = held.buffer.block, held.is_dynamic
            if not timelines[block].spans_other_peak(held):
                continue
            others = [peak[kind] for each, peak in peaks.items() if each is not block]
            if max([timelines[block].peak_without(held), *others]) + held.bytes <= room[kind]:
                chosen.add(held.buffer)
                room[kind] -= held.bytes
                timelines[block].remove(held)
                peaks[block] = timelines[block].peak()
        return [pair for pair in temporaries if pair[0].result in chosen]

    def _temporaries(self, block: Block) -> Iterator[tuple[Operation, Operation]]:
        for op in block:
            if self._is_ours(op) and (free := plain_free(op.result)):
                yield op, free

    def _take_turns(self, chain: Chain) -> None:
        host, *guests = chain
        self._note_guests([each.buffer.op for each in chain])
        if any(guest.buffer.type.element is not host.buffer.type.element for guest in guests):
            self._take_turns_in_bytes(chain)
            return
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

    def _take_turns_in_bytes(self, chain: Chain) -> None:
        """Buffers of several element types become views of one byte buffer, as large as the first."""
        first, last = chain[0].buffer.op, chain[-1].free
        assert first is not None and last is not None
        b = self.rewriter.before(first)
        alignment = alignment_of([each.buffer.type for each in chain], self.run.options.alignment)
        reason = self.run.reasons.get(first, Reason(Cause.REQUESTED, None, first.location))
        memory = allocate_bytes(b, byte_count(b, first), first.result.type.space, alignment, reason)
        start = b.index(0)
        self.run.buffers.free(b.before(last), memory)
        for each in chain:
            assert each.buffer.op is not None
            carve(self.run, b, each.buffer.op, memory, start)
        self.has_new_constants = True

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
