"""Follows ownership through one function's blocks and regions, and frees each root after its last use."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from tenbuf.api import I1, Block, Operation, Region, Rewriter, Value, add_carried
from tenbuf.api.analysis import (
    AliasAnalysis,
    BufferUses,
    carried_values,
    is_buffer,
    passed_on,
    rejoin_edges,
    reverse_postorder,
    split_edges,
)
from tenbuf_memory.deallocation.blocks import BlockDeallocator
from tenbuf_memory.deallocation.loops import LoopCarried
from tenbuf_memory.deallocation.ownership import Flag, OnExit, Owned, Owners, Ownership, Roots, Transfer

MAX_CANDIDATES = 2  # allocations that are held only because one value may be any of them
MAX_ARMS = 16  # of a branch, past which they do not each free many roots


class RegionDeallocator:
    """`escaping` has the buffers that each op frees, or hands on to where they cannot be followed."""

    def __init__(
        self,
        rewriter: Rewriter,
        aliases: AliasAnalysis,
        ownership: Ownership,
        escaping: Mapping[Operation, Sequence[Value]],
    ) -> None:
        self.rewriter, self.aliases, self.ownership, self.escaping = rewriter, aliases, ownership, escaping
        self.uses: BufferUses = aliases.uses
        self.owners = Owners(rewriter)

    def region(self, region: Region, owned: Owned, on_exit: OnExit) -> None:
        """`on_exit` gets each terminator that leaves the region, with the roots that its operands need."""
        if len(region.blocks) == 1:
            owned = self._block(region.blocks[0], owned, ())
            if region.blocks[0].last is not None and not region.blocks[0].last.kind.is_dead_end:
                on_exit(region.blocks[0].terminator, owned)
        elif region.blocks:
            self._graph(region, owned, on_exit)

    def _block(self, block: Block, owned: Owned, live_out: Iterable[Value]) -> Owned:
        owners, ops = self.owners, block.ops()
        roots = owners.roots
        used = [self.uses.of(op) for op in ops]
        last_use = last_uses(used, live_out)
        deadlines = dict.fromkeys(owned, -1)
        for value, at in last_use.items() if owned else ():
            for root in roots.get(value, ()):
                if deadlines.get(root, at) < at:
                    deadlines[root] = at
        owned, due = owned.copy(), dict[int, list[Value]]()
        for root, at in deadlines.items():
            if at < 0:
                owners.free(root, owned.pop(root), self.rewriter.before(ops[0]))
            due.setdefault(at, []).append(root)
        for at, op in enumerate(ops):
            if not used[at] and not op.regions and not any(map(is_buffer, op.results)):
                continue
            ends_block = op.kind.is_terminator or (op is ops[-1] and not op.kind.is_registered)
            if ends_block and not op.regions:
                break
            dying = (
                [root for root in due.pop(at) if deadlines[root] == at and root in owned] if at in due else []
            )
            if op in self.escaping:
                self._release_escaping(op, owned)
            owned.update(self._op(op, self._movable(op, dying, owned) if dying and op.regions else {}, owned))
            if dying and len(op.results) == 1 and op.result in last_use and op is not ops[-1]:
                self._narrow(op, ops[at + 1], dying, owned)
            for result in op.results:
                until = last_use.get(result, at)
                for root in roots.get(result, ()):
                    if root in owned and deadlines.get(root, -1) < until:
                        deadlines[root] = until
                        dying.append(root) if until == at else due.setdefault(until, []).append(root)
            if dying:
                # Ops that tell who owns the results may have been built right after this one.
                following = op if op.kind.is_terminator else ops[at + 1] if at + 1 < len(ops) else None
                builder = self.rewriter.before(op)
                builder.anchor = following
                for root in dying:
                    if deadlines[root] == at and root in owned:
                        owners.free(root, owned.pop(root), builder)
        return owned

    def _narrow(self, op: Operation, following: Operation, dying: list[Value], owned: Owned) -> None:
        """Let a result own whichever of the dying roots it is, and free the others.

        Else a chain of selects would hold them all, and a call's result the argument that it may be.
        """
        owners, chosen = self.owners, op.result
        if (op.regions and not _is_wide(op, dying)) or op.kind.is_view or not chosen.type.is_memref:
            return
        candidates = set(owners.roots[chosen])
        roots = [root for root in dying if root in candidates and root in owned]
        if chosen in owned:
            if not roots:
                return
            roots.append(chosen)
        elif len(dying) <= MAX_CANDIDATES:
            return
        edge = owners.transfer(following, [chosen], {root: owned.pop(root) for root in roots})
        if owners.receive([chosen], [edge]):
            owned[chosen] = edge.flags[0]

    def _release_escaping(self, op: Operation, owned: Owned) -> None:
        """Stop owning what the op frees or keeps. If that is one of several roots, compare addresses."""
        owners = self.owners
        for buffer in self.escaping[op]:
            for root in owners.roots.get(buffer, ()):
                if root in owned and buffer.type.is_memref and owners.bases.get(buffer, buffer) is not root:
                    owned[root] = owners.unless_same(op, root, owned[root], buffer)
                else:
                    owners.unseen([root], owners.abandoned)

    def _movable(self, op: Operation, dying: list[Value], owned: Owned) -> Owned:
        """The dying roots that the op's regions may take over: not those that it uses without naming them."""
        if _is_wide(op, dying):
            return {}
        held = self.owners.roots_of(self.uses.implied.get(op, ()))
        return {root: owned[root] for root in dying if root not in held}

    def _op(self, op: Operation, dying: Owned, owned: Owned) -> Owned:
        """Note what the results point into, and give those that own memory. Roots moved in leave `owned`."""
        owners, kind = self.owners, op.kind
        if op.regions and not (kind.is_isolated or self.uses.only_computes(op)):
            if kind.flow.is_loop:
                return self._loop(op, dying, owned)
            if kind.flow.is_branch:
                is_total = all(region.blocks for region in op.regions)
                moved = dying if is_total and any(map(is_buffer, op.results)) else {}
                for root in moved:
                    del owned[root]
                return self._branch(op, moved)
            for region in op.regions:
                for argument in filter(is_buffer, region.blocks[0].args if region.blocks else ()):
                    owners.roots[argument] = owners.roots_of(self.aliases.sources(argument))
                self.region(region, {}, lambda terminator, escaping: None)
        new: Owned = {}
        for result in op.results.copy():
            if not is_buffer(result):
                continue
            if kind.is_view and result.index == 0:
                source = op.operands[0]
                owners.roots[result] = owners.roots.get(source, ())
                owners.bases[result] = owners.bases.get(source, source)
                continue
            flag = self.ownership.ownership(result)
            roots: Roots = () if flag is False else (result,)
            if flag is not True and result.users:
                roots += (*owners.roots_of(self.aliases.sources(result)), *self.ownership.co_owners(result))
            owners.set_roots(result, roots)
            if flag is not False:
                new[result] = flag
        return new

    def _branch(self, op: Operation, moved: Owned) -> Owned:
        owners, results, edges = self.owners, op.results.copy(), list[Transfer]()
        for slot, receiver in passed_on(op):
            owners.roots[receiver] = owners.roots.get(op.operands[slot], ())

        def on_exit(terminator: Operation, owned: Owned) -> None:
            edges.append(owners.transfer(terminator, _last(terminator.operands, results), owned))

        for region in op.regions:
            self.region(region, moved, on_exit)
        receivers = owners.receive(results, edges)
        return {
            results[at]: flag or owners.received_flag(at, edges, op.add_result(I1))
            for at, flag in receivers.items()
        }

    def _loop(self, op: Operation, dying: Owned, owned: Owned) -> Owned:
        owners, arguments, back = self.owners, carried_values(op), op.regions[-1].blocks[0].terminator
        starts, following = _last(op.operands, arguments), _last(back.operands, arguments)
        carried, kept = self._carried(arguments), set(owners.roots_of(self.uses.captured(op)))
        end = op.block.last if op.block and op.kind.flow.is_for_like else None
        leaving = [at for at, result in enumerate(op.results) if end in result.users]
        slots = carried.owning_slots([root for root in dying if root not in kept], leaving)
        owning = set(slots)
        kept.update(owners.roots_of([start for at, start in enumerate(starts) if at not in owning]))
        offered = owners.roots_of([starts[at] for at in slots])
        moved = {root: owned.pop(root) for root in offered if root in dying and root not in kept}
        edges = [owners.transfer(op, starts, moved)]
        flags = carried.open(slots, moved, [starts], [following], is_region=True)
        inner: Owned = {arguments[at]: flag for at, flag in flags.items()}
        results, receivers = op.results.copy(), dict[int, Flag]()
        if op.kind.flow.is_while_like:
            inner, receivers = self._condition(op, inner)
        self.region(
            op.regions[-1], inner, lambda _, left: edges.append(owners.transfer(back, following, left))
        )
        for at, flag in owners.settle_flags(flags, edges, op).items():
            if isinstance(flag, Value):
                self.rewriter.before(op)
                start = owners.materialize(edges[0].flags[at])
                self.rewriter.before(back)
                owners.resolve(flag, add_carried(op, start, owners.materialize(edges[1].flags[at])))
            if op.kind.flow.is_for_like:
                receivers[at] = flag if isinstance(flag, bool) else op.results[-1]
        mirror = dict(
            zip(op.regions[1].blocks[0].args if len(op.regions) > 1 else arguments, results, strict=False)
        )
        for source, result in mirror.items():
            if is_buffer(result):
                roots = carried.ungrouped(owners.roots[source]) if result.users else (source,)
                owners.set_roots(result, tuple([mirror.get(root, root) for root in roots]))
        return {results[at]: flag for at, flag in receivers.items()}

    def _condition(self, op: Operation, inner: Owned) -> tuple[Owned, dict[int, Flag]]:
        """Go through a `while`'s first region. Gives what its second one owns, and what its results do."""
        owners, condition, after, edges = self.owners, op.body.terminator, op.regions[1].blocks[0], []
        values, arguments = _last(condition.operands, after.args), after.args.copy()
        self.region(
            op.regions[0], inner, lambda _, left: edges.append(owners.transfer(condition, values, left))
        )
        owned, results = dict[Value, Flag](), dict[int, Flag]()
        for at, flag in owners.receive(arguments, edges).items():
            owned[arguments[at]] = flag or owners.received_flag(at, edges, after.add_argument(I1))
            results[at] = flag or op.add_result(I1)
        return owned, results

    def _carried(self, arguments: Sequence[Value]) -> LoopCarried:
        return LoopCarried(self.owners, self.aliases, self.ownership, arguments)

    def _graph(self, region: Region, owned: Owned, on_exit: OnExit) -> None:
        splits = {
            block.terminator: list(range(len(block.successors)))
            for block in reverse_postorder(region)
            if len(block.successors) > 1 and block.terminator.kind.is_registered
        }
        split_edges(self.rewriter, splits)
        BlockDeallocator(
            self.owners, self.uses, reverse_postorder(region), self._block, self._carried
        ).follow(owned, on_exit)
        rejoin_edges(splits)


def _is_wide(op: Operation, dying: list[Value]) -> bool:
    """Whether the dying roots are too many to free in each arm of a branch, and so are freed after it."""
    return min(len(op.regions), len(dying)) > MAX_ARMS


def _last(values: list[Value], receivers: list[Value]) -> list[Value]:
    """The operands that an edge passes to these receivers."""
    return values[len(values) - len(receivers) :]


def last_uses(used: list[list[Value]], live_out: Iterable[Value]) -> dict[Value, int]:
    """For the values that each op of a block uses: the number of the last op, or one more if it lives on."""
    last = {value: at for at, values in enumerate(used) for value in values}
    last.update(dict.fromkeys(live_out, len(used)))
    return last
