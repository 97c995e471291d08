"""Follows ownership through one function's blocks and regions, and frees each root after its last use."""

from __future__ import annotations

from typing import final

from tenbuf.api import I1, Block, Operation, Region, Rewriter, Value, add_carried, exits
from tenbuf.api.analysis import (
    AliasAnalysis,
    BufferUses,
    Captures,
    carried_values,
    has_buffers,
    is_buffer,
    last_values,
    merged,
    passed_on,
)
from tenbuf_memory.deallocation.blocks import BlockDeallocator
from tenbuf_memory.deallocation.flags import Flag, Owned, Placeholder, current
from tenbuf_memory.deallocation.loops import LoopCarried
from tenbuf_memory.deallocation.ownership import Exits, Owners, Ownership, Transfer, is_select
from tenbuf_memory.deallocation.roots import Roots

MAX_CANDIDATES = 2  # allocations that are held only because one value may be any of them
MAX_ARMS = 16  # of a branch, past which they do not each free many roots


@final
class RegionDeallocator:
    """A root that dies in a branch or a loop may move into it. One that stays is *lent* if the program may
    free or keep it in there: its flag then passes through the op.

        %owns_a = scf.if %c -> i1 {
          memref.dealloc %a
          scf.yield %false
        } else {
          scf.yield %true
        }
    """

    def __init__(
        self,
        rewriter: Rewriter,
        function: Operation,
        aliases: AliasAnalysis,
        ownership: Ownership,
        captures: Captures,
    ) -> None:
        self.rewriter, self.aliases, self.ownership = rewriter, aliases, ownership
        self.escaping, self.escaping_within = captures.escaping, captures.escaping_within
        self.uses: BufferUses = aliases.uses
        self.owners = Owners(rewriter, function)
        self.roots = self.owners.roots

    def region(self, region: Region, owned: Owned) -> Exits:
        """Each terminator that leaves the region, with what is left of `owned` for its operands."""
        if len(region.blocks) > 1:
            may_release = region.blocks[0].parent in self.escaping_within
            blocks = BlockDeallocator(self.owners, self.uses, region, self._block, self._carried, may_release)
            return blocks.follow(owned)
        if not region.blocks:
            return []
        end = region.blocks[0].last
        self._block(region.blocks[0], owned, [])
        return [] if end is None or end.kind.is_dead_end else [(end, owned)]

    def _block(self, block: Block, owned: Owned, live_out: list[Value]) -> None:
        """Free each root after its last use. What is left in `owned` lives on, or the terminator uses it."""
        owners, ops = self.owners, block.ops()
        last_use = self._last_uses(ops, live_out)
        deadlines = dict.fromkeys(owned, -1)
        for value, at in last_use.items() if owned else ():
            for root in self.roots.of(value):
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
                for root in self.roots.of(result):
                    if root in owned and deadlines.get(root, -1) < until:
                        deadlines[root] = until
                        dying.append(root) if until == at else due.setdefault(until, []).append(root)
            for root in dying:
                if root in owned and deadlines[root] == at:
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
        candidates = set(self.roots.of(chosen))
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
        is_apart = first not in self.roots.of(second) and second not in self.roots.of(first)
        return is_apart and owners.abandoned.isdisjoint(dying)

    def _release_escaping(self, op: Operation, owned: Owned) -> None:
        """Stop owning what the op frees or keeps: on this path if the root's flag is at hand, else on all."""
        owners = self.owners
        for buffer in self.escaping[op]:
            for root in self.roots.of(buffer):
                if root in owned:
                    owned[root] = owners.unless_same(op, root, owned[root], buffer)
                else:
                    owners.abandon((root,))

    def _lend(self, op: Operation, owned: Owned) -> Roots:
        """The owned roots that the program may free or keep in the op's regions. Their exits now use them."""
        if not owned or op not in self.escaping_within:
            return ()
        pending = self.escaping_within[op].copy()
        seen = set(pending)
        for value in pending:
            if not self.roots.has(value):
                pending += [each for each in self.aliases.sources(value) if each not in seen]
                seen.update(self.aliases.sources(value))
        lent = [root for root in self.roots.of_all(pending) if root in owned]
        empty = [region for region in op.regions if not region.blocks]
        if not lent or _is_wide(op, lent) or (empty and not op.kind.terminator):
            return ()
        for region in empty:
            self.rewriter.before(op).inside(region.append(Block())).create(op.kind.terminator)
        for end in exits(op):
            for root in lent:
                self.uses.add(end, root)
        return tuple(lent)

    def _movable(self, op: Operation, dying: list[Value]) -> list[Value]:
        """The dying roots that the op's regions may take over: not those that it uses without naming them."""
        if _is_wide(op, dying):
            return []
        held = self.roots.of_all(self.uses.implied[op]) if op in self.uses.implied else ()
        return [root for root in dying if root not in held] if held else dying

    def _op(self, op: Operation, dying: list[Value], owned: Owned) -> None:
        """Note what the results point into. `owned` gains those that own memory, and loses what moves in."""
        kind = op.kind
        if op.regions and not (kind.is_isolated or self.uses.only_computes(op)):
            if kind.flow.is_loop:
                self._loop(op, self._movable(op, dying), owned)
                return
            if kind.flow.is_branch:
                is_total = all(region.blocks for region in op.regions) and has_buffers(op.results)
                self._branch(op, self._movable(op, dying) if is_total else [], owned)
                return
            for region in op.regions:
                if region.blocks:
                    self._separately(region)
        for at in range(len(op.results)):
            if is_buffer(op.results[at]):
                self._result(op, op.results[at], owned)

    def _result(self, op: Operation, result: Value, owned: Owned) -> None:
        table = self.roots
        if result.index == 0 and op.kind.is_view:
            table.define_view(result, op.operands[0])
            return
        flag, is_covered = self.ownership.ownership(result), False
        roots: Roots = () if flag is False else (result,)
        if flag is not True and result.users:
            roots += table.of_all(list(self.aliases.sources(result)))
            roots += tuple(self.ownership.co_owners(result))
            is_covered = is_select(op) and all(table.is_covered(each) for each in op.operands[1:])
        table.define(result, table.shortened(roots), is_covered)
        if flag is not False:
            owned[result] = flag

    def _separately(self, region: Region) -> None:
        """Go through a region that no ownership enters or leaves, and that may not see outer values."""
        flags, home = self.owners.flags, self.owners.flags.home
        flags.home = region.blocks[0]
        for argument in region.blocks[0].args:
            if is_buffer(argument):
                self.roots.define(argument, self.roots.of_all(list(self.aliases.sources(argument))))
        self.region(region, {})
        flags.home = home

    def _transfers(self, region: Region, owned: Owned, count: int, lent: Roots) -> list[Transfer]:
        """Go through a region whose terminators pass on their last `count` operands.

        The flags of the `lent` roots follow those of the operands.
        """
        edges = []
        for end, left in self.region(region, owned):
            flags = [current(left.pop(root)) for root in lent]
            edges.append(self.owners.transfer(end, last_values(end.operands, count), left))
            edges[-1].flags += flags
        return edges

    def _branch(self, op: Operation, movable: list[Value], owned: Owned) -> None:
        owners, edges = self.owners, list[Transfer]()
        moved = {root: owned.pop(root) for root in movable}
        for slot, receiver in passed_on(op) if has_buffers(op.operands) else ():
            self.roots.define(receiver, self.roots.of(op.operands[slot]))
        lent, count = self._lend(op, owned), len(op.results)
        moved.update({root: owned[root] for root in lent})
        for region in op.regions:
            edges.extend(self._transfers(region, moved.copy(), count, lent))
        for at, is_always in owners.receive(op.results, edges).items():
            owned[op.results[at]] = is_always or owners.received_flag(at, edges, op.add_result(I1))
        for at, root in enumerate(lent, count):
            is_owned = any(edge.flags[at] is not False for edge in edges)
            owned[root] = is_owned and owners.received_flag(at, edges, op.add_result(I1))

    def _loop(self, op: Operation, movable: list[Value], owned: Owned) -> None:
        flags, arguments, results = self.owners.flags, carried_values(op), op.results.copy()
        slots, stand_ins, entry = self._enter_loop(op, arguments, movable, owned)
        lent, count = self._lend(op, owned), len(arguments)
        entry.flags += [owned[root] for root in lent]
        slots += range(count, count + len(lent))
        inside, outside = [*arguments, *lent], [*results, *lent]
        edges, placeholders = [entry], [Placeholder(op) for _ in slots]
        inner: Owned = {inside[at]: placeholders[number] for number, at in enumerate(slots)}
        is_for_like = bool(op.kind.flow.is_for_like)
        if not is_for_like:
            inner = self._condition(op, inner, owned, lent)
        edges.extend(self._transfers(op.regions[-1], inner, count, lent))
        for edge in edges:
            for number, at in enumerate(slots):
                placeholders[number].receive(edge.flags[at])
        self.rewriter.before(op)
        flags.settle(placeholders)
        for number, at in enumerate(slots):
            flag = placeholders[number]
            if flag.varies:
                start, again = flags.materialize(edges[0].flags[at]), flags.materialize(edges[1].flags[at])
                flags.resolve(flag, add_carried(op, start, again))
            if is_for_like:
                owned[outside[at]] = op.results[-1] if flag.varies else current(flag)
        self._leave_loop(arguments if is_for_like else op.regions[1].blocks[0].args, results, stand_ins)

    def _enter_loop(
        self, loop: Operation, arguments: list[Value], movable: list[Value], owned: Owned
    ) -> tuple[list[int], set[Value], Transfer]:
        """The slots that own their memory, the stand-ins made for the loop, and the edge into it."""
        starts = last_values(loop.operands, len(arguments))
        following = last_values(loop.regions[-1].blocks[0].terminator.operands, len(arguments))
        carried = self._carried(arguments)
        slots, taken = self._moved_into(loop, carried, starts, movable)
        moved = {root: owned.pop(root) for root in taken}
        carried.open(slots, moved, [starts], [following], is_region=True)
        return slots, carried.stand_ins, self.owners.transfer(loop, starts, moved)

    def _moved_into(
        self, loop: Operation, carried: LoopCarried, starts: list[Value], movable: list[Value]
    ) -> tuple[list[int], list[Value]]:
        """The slots that own their memory, and the roots that those take over."""
        if not movable:
            return carried.owning_slots(set(), []), []
        spare = set(movable).difference(self.roots.of_all(self.uses.captured(loop)))
        end = loop.block.last if loop.block and loop.kind.flow.is_for_like else None
        leaving = [at for at, result in enumerate(loop.results) if end in result.users]
        slots, borrowed = carried.owning_slots(spare, leaving), [self.roots.of(start) for start in starts]
        offered = [borrowed[at] for at in slots]
        for at in slots:
            borrowed[at] = ()
        spare.difference_update(merged(borrowed))
        return slots, [root for root in merged(offered) if root in spare]

    def _leave_loop(self, arguments: list[Value], results: list[Value], stand_ins: set[Value]) -> None:
        """Give each result the roots of the argument that it is. Later ops may free what was grouped."""
        table = self.roots
        for at, result in enumerate(results):
            if is_buffer(result):
                source = arguments[at]
                inside = table.ungrouped(table.of(source), stand_ins) if result.users else (source,)
                roots = [
                    results[at + root.index - source.index] if root.argument_of is source.block else root
                    for root in inside
                ]
                table.define(result, table.shortened(tuple(roots)), table.is_covered(source))

    def _condition(self, op: Operation, inner: Owned, owned: Owned, lent: Roots) -> Owned:
        """Go through a `while`'s first region, and give what its second one owns. `owned` gains results."""
        owners, after = self.owners, op.regions[1].blocks[0]
        count, inside, outside = len(after.args), [*after.args, *lent], [*op.results, *lent]
        edges, entering = self._transfers(op.regions[0], inner, count, lent), dict[Value, Flag]()
        receivers = owners.receive(after.args, edges) | dict.fromkeys(range(count, len(inside)), False)
        for at, is_always in receivers.items():
            entering[inside[at]] = is_always or owners.received_flag(at, edges, after.add_argument(I1))
            owned[outside[at]] = is_always or op.add_result(I1)
        return entering

    def _carried(self, arguments: list[Value]) -> LoopCarried:
        return LoopCarried(self.roots, self.aliases, self.ownership, arguments)


def _is_wide(op: Operation, dying: list[Value]) -> bool:
    """Whether the dying roots are too many to free in each arm of a branch, and so are freed after it."""
    return min(len(op.regions), len(dying)) > MAX_ARMS
