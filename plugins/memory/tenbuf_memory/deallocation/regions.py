"""Follows ownership through one function's blocks and regions, and frees each root after its last use."""

from __future__ import annotations

from typing import final

from tenbuf.api import I1, Block, Operation, Region, Rewriter, Value, add_carried
from tenbuf.api.analysis import (
    AliasAnalysis,
    BufferUses,
    carried_values,
    has_buffers,
    is_buffer,
    last_values,
    passed_on,
)
from tenbuf_memory.deallocation.blocks import BlockDeallocator
from tenbuf_memory.deallocation.loops import LoopCarried
from tenbuf_memory.deallocation.ownership import (
    Exits,
    Flag,
    Owned,
    Owners,
    Ownership,
    Roots,
    Transfer,
    is_select,
    new_placeholder,
)

MAX_CANDIDATES = 2  # allocations that are held only because one value may be any of them
MAX_ARMS = 16  # of a branch, past which they do not each free many roots


@final
class RegionDeallocator:
    """`escaping` has the buffers that each op frees, or hands on to where they cannot be followed."""

    def __init__(
        self,
        rewriter: Rewriter,
        function: Operation,
        aliases: AliasAnalysis,
        ownership: Ownership,
        escaping: dict[Operation, list[Value]],
    ) -> None:
        self.rewriter, self.aliases, self.ownership, self.escaping = rewriter, aliases, ownership, escaping
        self.uses: BufferUses = aliases.uses
        self.owners = Owners(rewriter, function)

    def region(self, region: Region, owned: Owned) -> Exits:
        """Each terminator that leaves the region, with the roots that its operands need."""
        if len(region.blocks) > 1:
            return BlockDeallocator(self.owners, self.uses, region, self._block, self._carried).follow(owned)
        if not region.blocks:
            return []
        owned, end = owned.copy(), region.blocks[0].last
        self._block(region.blocks[0], owned, [])
        return [] if end is None or end.kind.is_dead_end else [(end, owned)]

    def _block(self, block: Block, owned: Owned, live_out: list[Value]) -> None:
        """Free each root after its last use. What is left in `owned` lives on, or the terminator uses it."""
        owners, ops = self.owners, block.ops()
        last_use = self._last_uses(ops, live_out)
        deadlines = dict.fromkeys(owned, -1)
        for value, at in last_use.items() if owned else ():
            for root in owners.roots.get(value, ()):
                if deadlines.get(root, at) < at:
                    deadlines[root] = at
        due: dict[int, list[Value]] = {}
        for root, at in deadlines.items():
            if at < 0:
                owners.free(root, owned.pop(root), self.rewriter.before(ops[0]))
            elif at < len(ops):
                due.setdefault(at, []).append(root)
        for at, op in enumerate(ops):
            following = ops[at + 1] if at + 1 < len(ops) else None
            if following is None and not op.regions and (op.kind.is_terminator or not op.kind.is_registered):
                break
            if not (op.regions or at in due or has_buffers(op.results) or op in self.escaping):
                continue
            dying = (
                [root for root in due.pop(at) if deadlines[root] == at and root in owned] if at in due else []
            )
            if op in self.escaping:
                self._release_escaping(op, owned)
            self._op(op, dying, owned)
            if dying and following is not None and len(op.results) == 1 and op.result in last_use:
                self._narrow(op, following, dying, owned)
            for result in op.results:
                until = last_use.get(result, at)
                for root in owners.roots.get(result, ()):
                    if root in owned and deadlines.get(root, -1) < until:
                        deadlines[root] = until
                        dying.append(root) if until == at else due.setdefault(until, []).append(root)
            for root in dying:
                if deadlines[root] == at and root in owned:
                    # Ops that tell who owns the results may have been built right after this one.
                    builder = self.rewriter.before(op)
                    builder.anchor = op if following is None and op.kind.is_terminator else following
                    owners.free(root, owned.pop(root), builder)

    def _last_uses(self, ops: list[Operation], live_out: list[Value]) -> dict[Value, int]:
        """For each value that the ops use: the number of the last one, or one more if it lives on."""
        last: dict[Value, int] = {}
        for at, op in enumerate(ops):
            for value in self.uses.of(op):
                last[value] = at
        for value in live_out:
            last[value] = len(ops)
        return last

    def _narrow(self, op: Operation, following: Operation, dying: list[Value], owned: Owned) -> None:
        """Let a result own whichever of the dying roots it is, and free the others.

        Else a chain of selects would hold them all, and a call's result the argument that it may be.
        """
        owners, chosen = self.owners, op.result
        if (op.regions and not _is_wide(op, dying)) or op.kind.is_view or not chosen.is_memref:
            return
        candidates = set(owners.roots[chosen])
        roots = [root for root in dying if root in candidates and root in owned]
        if self._continues_chain(op, roots):
            owners.keep_chosen(op, following, owned)
            return
        if chosen in owned:
            if not roots:
                return
            roots.append(chosen)
        elif len(dying) <= MAX_CANDIDATES:
            return
        edge = owners.transfer(following, [chosen], {root: owned.pop(root) for root in roots})
        if owners.receive([chosen], [edge]):
            owned[chosen] = edge.flags[0]

    def _continues_chain(self, op: Operation, dying: list[Value]) -> bool:
        """Whether the op selects between two dying roots that are apart, one of which is a select too."""
        if len(dying) != 2 or not is_select(op):
            return False
        owners, (_, first, second) = self.owners, op.operands
        if first not in dying or second not in dying or not (is_select(first.op) or is_select(second.op)):
            return False
        is_apart = first not in owners.roots[second] and second not in owners.roots[first]
        return is_apart and owners.abandoned.isdisjoint(dying)

    def _release_escaping(self, op: Operation, owned: Owned) -> None:
        """Stop owning what the op frees or keeps. If that is one of several roots, compare addresses."""
        owners = self.owners
        for buffer in self.escaping[op]:
            for root in owners.roots.get(buffer, ()):
                if root in owned and buffer.is_memref and owners.bases.get(buffer, buffer) is not root:
                    owned[root] = owners.unless_same(op, root, owned[root], buffer)
                else:
                    owners.unseen([root], owners.abandoned)

    def _movable(self, op: Operation, dying: list[Value], owned: Owned) -> Owned:
        """The dying roots that the op's regions may take over: not those that it uses without naming them."""
        if _is_wide(op, dying):
            return {}
        held = self.owners.roots_of(self.uses.implied[op]) if op in self.uses.implied else ()
        return {root: owned[root] for root in dying if root not in held}

    def _op(self, op: Operation, dying: list[Value], owned: Owned) -> None:
        """Note what the results point into. `owned` gains those that own memory, and loses what moves in."""
        kind = op.kind
        if op.regions and not (kind.is_isolated or self.uses.only_computes(op)):
            if kind.flow.is_loop:
                self._loop(op, self._movable(op, dying, owned), owned)
                return
            if kind.flow.is_branch:
                is_total = all(region.blocks for region in op.regions) and has_buffers(op.results)
                self._branch(op, self._movable(op, dying, owned) if is_total else {}, owned)
                return
            for region in op.regions:
                if region.blocks:
                    self._separately(region)
        for at in range(len(op.results)):
            if is_buffer(op.results[at]):
                self._result(op, op.results[at], owned)

    def _result(self, op: Operation, result: Value, owned: Owned) -> None:
        owners = self.owners
        if result.index == 0 and op.kind.is_view:
            source = op.operands[0]
            owners.roots[result] = owners.roots.get(source, ())
            owners.bases[result] = owners.bases.get(source, source)
            return
        flag = self.ownership.ownership(result)
        roots: Roots = () if flag is False else (result,)
        if flag is not True and result.users:
            roots += owners.roots_of(list(self.aliases.sources(result)))
            roots += tuple(self.ownership.co_owners(result))
            if is_select(op) and owners.is_covered(op.operands[1]) and owners.is_covered(op.operands[2]):
                owners.covered.add(result)
        owners.set_roots(result, roots)
        if flag is not False:
            owned[result] = flag

    def _separately(self, region: Region) -> None:
        """Go through a region that no ownership enters or leaves, and that may not see outer values."""
        owners, home = self.owners, self.owners.home
        owners.home = region.blocks[0]
        for argument in region.blocks[0].args:
            if is_buffer(argument):
                owners.roots[argument] = owners.roots_of(list(self.aliases.sources(argument)))
        self.region(region, {})
        owners.home = home

    def _transfers(self, region: Region, owned: Owned, count: int) -> list[Transfer]:
        """Go through a region whose terminators pass on their last `count` operands."""
        exits = self.region(region, owned)
        return [self.owners.transfer(end, last_values(end.operands, count), left) for end, left in exits]

    def _branch(self, op: Operation, moved: Owned, owned: Owned) -> None:
        owners, edges = self.owners, list[Transfer]()
        for root in moved:
            del owned[root]
        for slot, receiver in passed_on(op) if has_buffers(op.operands) else ():
            owners.roots[receiver] = owners.roots.get(op.operands[slot], ())
        for region in op.regions:
            edges.extend(self._transfers(region, moved, len(op.results)))
        for at, is_always in owners.receive(op.results, edges).items():
            owned[op.results[at]] = is_always or owners.received_flag(at, edges, op.add_result(I1))

    def _loop(self, op: Operation, dying: Owned, owned: Owned) -> None:
        owners, arguments, results = self.owners, carried_values(op), op.results.copy()
        slots, entry, stand_ins = self._enter_loop(op, arguments, dying, owned)
        edges, flags = [entry], {at: new_placeholder() for at in slots}
        inner: Owned = {arguments[at]: flag for at, flag in flags.items()}
        is_for_like = bool(op.kind.flow.is_for_like)
        if not is_for_like:
            inner = self._condition(op, inner, owned)
        edges.extend(self._transfers(op.regions[-1], inner, len(arguments)))
        self.rewriter.before(op)
        varying = owners.settle({flag: [edge.flags[at] for edge in edges] for at, flag in flags.items()})
        for at, flag in flags.items():
            if flag in varying:
                start, again = owners.materialize(edges[0].flags[at]), owners.materialize(edges[1].flags[at])
                owners.resolve(flag, add_carried(op, start, again))
            if is_for_like:
                owned[results[at]] = op.results[-1] if flag in varying else owners.current(flag)
        sources = arguments if is_for_like else op.regions[1].blocks[0].args
        mirror = dict(zip(sources, results, strict=False))
        for source, result in mirror.items():
            if is_buffer(result):  # The ops after the loop may free any root that was grouped for it.
                roots = owners.ungrouped(owners.roots[source], stand_ins) if result.users else (source,)
                owners.set_roots(result, tuple([mirror.get(root, root) for root in roots]))
                if source in owners.covered:
                    owners.covered.add(result)

    def _enter_loop(
        self, loop: Operation, arguments: list[Value], dying: Owned, owned: Owned
    ) -> tuple[list[int], Transfer, set[Value]]:
        """The slots that own their memory, the edge into the loop, and the stand-ins made for the loop."""
        starts = last_values(loop.operands, len(arguments))
        following = last_values(loop.regions[-1].blocks[0].terminator.operands, len(arguments))
        carried = self._carried(arguments)
        slots, moved = self._moved_into(loop, carried, starts, dying)
        for root in moved:
            del owned[root]
        entry = self.owners.transfer(loop, starts, moved)
        carried.open(slots, moved, [starts], [following], is_region=True)
        return slots, entry, carried.stand_ins

    def _moved_into(
        self, loop: Operation, carried: LoopCarried, starts: list[Value], dying: Owned
    ) -> tuple[list[int], Owned]:
        """The slots that own their memory, and the dying roots that those take over."""
        if not dying:
            return carried.owning_slots([], []), {}
        owners = self.owners
        kept = set(owners.roots_of(self.uses.captured(loop)))
        end = loop.block.last if loop.block and loop.kind.flow.is_for_like else None
        leaving = [at for at, result in enumerate(loop.results) if end in result.users]
        slots = carried.owning_slots([root for root in dying if root not in kept], leaving)
        owning = set(slots)
        kept.update(owners.roots_of([start for at, start in enumerate(starts) if at not in owning]))
        offered = owners.roots_of([starts[at] for at in slots])
        return slots, {root: dying[root] for root in offered if root in dying and root not in kept}

    def _condition(self, op: Operation, inner: Owned, owned: Owned) -> Owned:
        """Go through a `while`'s first region, and give what its second one owns. `owned` gains results."""
        owners, after = self.owners, op.regions[1].blocks[0]
        edges, entering = self._transfers(op.regions[0], inner, len(after.args)), dict[Value, Flag]()
        for at, is_always in owners.receive(after.args, edges).items():
            entering[after.args[at]] = is_always or owners.received_flag(at, edges, after.add_argument(I1))
            owned[op.results[at]] = is_always or op.add_result(I1)
        return entering

    def _carried(self, arguments: list[Value]) -> LoopCarried:
        return LoopCarried(self.owners, self.aliases, self.ownership, arguments)


def _is_wide(op: Operation, dying: list[Value]) -> bool:
    """Whether the dying roots are too many to free in each arm of a branch, and so are freed after it."""
    return min(len(op.regions), len(dying)) > MAX_ARMS
