"""Allocates less often: lets buffers take turns in one memory, and hoists scratch out of loops.

Both work on deallocated code, where an allocation and its plain free in one block bound a whole lifetime.
"""

from __future__ import annotations

from typing import final

from tenbuf.api import (
    UNCHANGED,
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
)
from tenbuf.api.analysis import (
    AliasAnalysis,
    Captures,
    Fate,
    analyze_aliases,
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
    for op in reversed(list(buffer.users)):
        if op.block is block and is_deallocation(op):
            return op
    return None


def _is_structured(op: Operation) -> bool:
    return bool(op.kind.flow or op.kind.inductions(op))


def _blocks_of(op: Operation) -> list[Block]:
    return [block for region in op.regions for block in region.blocks]


def _higher(first: Bytes, second: Bytes) -> Bytes:
    return [max(first[0], second[0]), max(first[1], second[1])]


def reuse_buffers(run: Run) -> object:
    temporaries = [op for op in own_allocations(run) if plain_free(op.result)]
    if not (temporaries and run.options.deallocate):
        return UNCHANGED
    reuser = Reuser(run, temporaries)
    scopes = {enclosing_scope(op): None for op in temporaries}
    for group in reuser.calls.callees_first([scope for scope in scopes if scope.kind.is_function]):
        for function in group:
            reuser.function(function)
    return None


@final
class Reuser:
    """Only a block that holds one of the `temporaries`, at any depth, has anything to share or to hoist."""

    def __init__(self, run: Run, temporaries: list[Operation]) -> None:
        self.run = run
        self.rewriter = Rewriter(run)
        self.geometry = Geometry(run)
        self.hoister = Hoister(run, self.geometry)
        self.bounder = Bounder(self.rewriter, self.geometry, self.hoister.motion)
        self.calls = analyze_aliases(run).calls
        self.peaks: dict[Operation, Bytes] = {}  # of functions, and of ops with regions
        self.timelines: dict[Block, Timeline] = {}  # of the `allocating` blocks that are not done yet
        self.scratch = run.state(Scratch)
        self.has_new_constants = False
        self.allocating: set[Block] = set()
        for op in temporaries:
            while (block := op.block) is not None and block not in self.allocating:
                self.allocating.add(block)
                op = block.parent

    def function(self, function: Operation) -> None:
        blocks = [block for block in _blocks_of(function) if block in self.allocating]
        for block in blocks:
            self.block(block, repeats=False, limit=0)
        if blocks and blocks[-1] is not function.body:
            self._hoist_out_of_cycles(function)
        if self.has_new_constants:
            share_constants(function)
            self.has_new_constants = False
        if self.calls.calls_of(function):
            self._peak(function)
        self.timelines.clear()

    def _hoist_out_of_cycles(self, function: Operation) -> None:
        if cyclic := set(blocks_in_cycles(function.regions[0].blocks)):
            order = reverse_postorder(function.regions[0])
            last = max([at for at, block in enumerate(order) if block in cyclic], default=0)
            affordable = self._affordable(order[1 : last + 1], 0)
            self._hoist_to_entry(function, [pair for pair in affordable if pair[0].block in cyclic])

    def _hoist_to_entry(self, function: Operation, temporaries: list[tuple[Operation, Operation]]) -> None:
        """Allocate once what a loop of blocks allocates in every iteration, and free it anew."""
        aliases, hoisted = AliasAnalysis(self.calls), set()
        for allocation, free in temporaries:
            if is_small(allocation) and Fate.CAPTURED not in aliases.reach(allocation.result).fate:
                allocation.move_before(function.body.terminator)
                free.erase()
                hoisted.add(allocation.result)
        if hoisted:
            regions = RegionDeallocator(
                self.rewriter, function, aliases, Ownership(hoisted), Captures(aliases, ())
            )
            for end, owned in regions.region(function.regions[0], {}):
                regions.owners.transfer(end, [], owned)
            regions.owners.finish()
            self.timelines.clear()

    def block(self, block: Block, repeats: bool, limit: int) -> None:
        """It may hold `limit` static bytes at once, or its own peak if that is more."""
        if nested := [op for op in block.ops() if op.regions and self._allocates(op) and _is_structured(op)]:
            timeline = self._timeline(block)
            limit = max(limit, timeline.peak()[0])
            for op in nested:
                self._nested(op, repeats, limit - timeline.held_at[op])
        if block.parent.kind.flow.is_for_like:
            varying = [op for op, _ in self._temporaries(block) if op.operands]
            if varying:
                self.bounder.enlarge(varying, block.parent)
                self._changed(block)
        self._share(block, repeats, is_dynamic=True)
        self._share(block, repeats, is_dynamic=False)

    def _allocates(self, op: Operation) -> bool:
        return any(block in self.allocating for block in _blocks_of(op))

    def _share(self, block: Block, repeats: bool, is_dynamic: bool) -> None:
        timeline = self._timeline(block)
        lifetimes = [each for each in timeline.lifetimes.values() if each.is_dynamic == is_dynamic]
        if len(lifetimes) < 2:
            return
        sharing = share(lifetimes, timeline.booked(is_dynamic), self.run.options.alignment, repeats)
        for chain in sharing.chains:
            if len(chain) > 1:
                self._take_turns(chain)
                self._changed(block)
        for pool in sharing.pools:
            self._pool(pool)
            self._changed(block)

    def _changed(self, block: Block) -> None:
        """Forget what is known about the block and those around it."""
        outer: Block | None = block
        while outer is not None:
            self.timelines.pop(outer, None)
            outer = None if self.peaks.pop(outer.parent, None) is None else outer.parent.block

    def _timeline(self, block: Block) -> Timeline:
        timeline = self.timelines.get(block)
        if timeline is None:
            timeline = self._new_timeline(block)
            if block in self.allocating:
                self.timelines[block] = timeline
        return timeline

    def _new_timeline(self, block: Block) -> Timeline:
        timeline = Timeline()
        released: dict[Operation | None, list[Value]] = {}
        for argument in block.args:
            if argument in self.scratch and argument.type.layout is None and argument.type.ranked:
                timeline.open(argument, self._size(argument), is_donated=True)
                released.setdefault(self.scratch[argument], []).append(argument)
        for argument in released.get(None, ()):
            timeline.close(argument, None)
        for op in block.ops():
            if op.regions and _is_structured(op):
                timeline.visit(op, self._peak(op))
            elif op.kind.is_call:
                timeline.visit(op, self._callee_peak(op))
            if is_deallocation(op):
                timeline.close(op.operands[0], op)
            for result in op.results:
                if result.is_memref and not op.kind.is_view and result.type.ranked:
                    is_ours = is_plain_allocation(self.run, op)
                    if is_ours or plain_free(result):
                        timeline.open(result, self._size(result), is_ours=is_ours)
            if released and op in released:
                for argument in released[op]:
                    timeline.close(argument, None)
        return timeline

    def _peak(self, op: Operation) -> Bytes:
        peak = self.peaks.get(op)
        if peak is None:
            peak = [0, 0]
            for block in _blocks_of(op):
                peak = _higher(peak, self._timeline(block).peak())
            self.peaks[op] = peak
        return peak

    def _callee_peak(self, call: Operation) -> Bytes:
        peak = [0, 0]
        for callee in self.calls.callees(call):
            peak = _higher(peak, self.peaks.get(callee, peak))
        return peak

    def _size(self, buffer: Value) -> Index:
        size: Index = byte_size(buffer.type.element) or 1
        for extent in self.geometry.shape(buffer):
            size *= extent
        return size

    def _nested(self, op: Operation, repeats: bool, limit: int) -> None:
        flow, blocks = op.kind.flow, _blocks_of(op)
        repeats = flow.is_loop or (repeats and flow.is_branch)
        limit = max(limit, self._peak(op)[0])
        for block in blocks:
            if block in self.allocating:
                self.block(block, repeats, limit)
        for allocation, free in self._affordable(blocks, limit) if repeats else ():
            if self.hoister.hoist(allocation, op):
                assert op.next is not None
                self.hoister.motion.move_before(free, op.next)

    def _affordable(self, blocks: list[Block], limit: int) -> list[tuple[Operation, Operation]]:
        """The temporaries that can be held all through the blocks without raising the peak above `limit`."""
        temporaries = [
            pair for block in blocks if block in self.allocating for pair in self._temporaries(block)
        ]
        if not temporaries:
            return []
        timelines = {block: self._timeline(block) for block in blocks}
        peaks = {block: timeline.peak() for block, timeline in timelines.items()}
        room = [limit, 0]
        for peak in peaks.values():
            room = _higher(room, peak)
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
                self._changed(block)
        return [pair for pair in temporaries if pair[0].result in chosen]

    def _temporaries(self, block: Block) -> list[tuple[Operation, Operation]]:
        """Our allocations that the block frees by name, each with its free."""
        ours = [op for op in block.ops() if is_plain_allocation(self.run, op)]
        return [(op, free) for op in ours if (free := plain_free(op.result))]

    def _take_turns(self, chain: Chain) -> None:
        host, guests = chain[0], chain[1:]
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
