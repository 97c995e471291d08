"""Follows ownership along the edges between a region's blocks.

A block is shown only the roots that it touches, and an edge those that may die on it. The rest pass by
unseen, so that many blocks with many live buffers take linear time.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from typing import final

from tenbuf.api import Block, Operation, Region, Value
from tenbuf.api.analysis import (
    BlockLiveness,
    BufferUses,
    ValueSet,
    has_buffers,
    is_buffer,
    latches,
    predecessors,
    rejoin_edges,
    reverse_postorder,
    split_edges,
)
from tenbuf_memory.deallocation.block_flags import BlockFlags
from tenbuf_memory.deallocation.flags import Owned
from tenbuf_memory.deallocation.loops import LoopCarried
from tenbuf_memory.deallocation.ownership import Exits, Owners, Transfer


@final
class BlockDeallocator:
    """`walk` goes through one block, given what it owns and what lives on, and updates what it owns."""

    def __init__(
        self,
        owners: Owners,
        uses: BufferUses,
        region: Region,
        walk: Callable[[Block, Owned, list[Value]], None],
        carried: Callable[[list[Value]], LoopCarried],
        may_release: bool,
    ) -> None:
        self.owners, self.uses, self.walk, self.carried = owners, uses, walk, carried
        self.roots, self.order = owners.roots, reverse_postorder(region)
        self.splits = _edges_with_buffers(self.order)
        if self.splits:  # So only a plain jump passes buffers.
            split_edges(owners.rewriter, self.splits)
            self.order = reverse_postorder(region)
        self.liveness = BlockLiveness(self.order, is_buffer, uses)
        self.latches = latches(self.order)
        unknown = [block for block in self.order if not block.terminator.kind.is_registered]
        self.unknown_targets = {target for block in unknown for target in block.successors}
        self.flags = BlockFlags(owners, self.order, may_release)
        self.held: dict[Block, ValueSet] = {}  # the roots that are owned on entry, besides the arguments
        self.looping = ValueSet.empty()  # those that are held all through some loop
        self.holders: dict[Value, deque[Value]] = {}  # for a root: the values in it that cross edges
        self.borrowers = self.liveness.blocks[self.order[0]].live_in.of([])  # those that point into no owner
        self.edges: dict[Block, list[Transfer]] = {}  # that pass buffers, by their target
        self.departed: dict[Block, set[Value]] = {header: set() for header in self.latches}
        self.dying: dict[Operation, dict[int, Owned]] = {}  # on each edge of a branch

    def follow(self, initial: Owned) -> Exits:
        entry, exits = self.order[0], list[tuple[Operation, Owned]]()
        self.flags.note(entry, initial)
        self.held[entry] = self.looping.of(initial)
        self._note_holders(self.liveness.blocks[entry].live_in.values())
        for block in self.order:
            owned = initial if block is entry else {}
            self._block(block, owned)
            if not block.successors and not block.terminator.kind.is_dead_end:
                exits.append((block.terminator, owned))
        self.flags.pass_on(self.edges)
        self._free_on_edges()
        rejoin_edges(self.splits)
        return exits

    def _block(self, block: Block, owned: Owned) -> None:
        held, live = self.held.pop(block), self.liveness.blocks[block]
        if block in self.latches:
            self.looping = self.looping.union(held)
        arguments = self._enter(block) if has_buffers(block.args) else {}
        for root in self.roots.of_all(live.imports + block.args if block.args else live.imports):
            if held.has(root):
                owned[root] = self.flags.of(root, block)
        touched, living = list(owned), live.exports.copy()
        for root in touched:
            if (holder := self._holder(root, live.live_out)) is not None:
                living.append(holder)
        owned.update(arguments)
        self.walk(block, owned, living)
        self.flags.note(block, owned)
        self._note_holders(live.exports)
        branch = block.terminator
        if not branch.successors:
            return
        if not branch.kind.is_registered:
            self._abandon(branch.operands)
            for successor in branch.successors:
                self.held.setdefault(successor, held.of([]))
        elif len(branch.successors) > 1:
            self._branch(block, _updated(held, touched, owned), live.live_out)
        else:
            self._jump(branch, owned, living)
            self.held.setdefault(branch.successors[0], _updated(held, touched, owned))

    def _enter(self, block: Block) -> Owned:
        """Set the roots of the block's arguments, and give those that own memory."""
        arguments, edges = block.args, self.edges.setdefault(block, [])
        if block in self.latches:
            entries = [edge.op.operands for edge in edges]
            returns = [latch.terminator.operands for latch in self.latches[block]]
            carried = self.carried(arguments)
            carried.open(carried.memrefs, self.departed[block], entries, returns)
            receivers = dict.fromkeys(carried.memrefs, False)
        else:
            receivers = self.owners.receive(arguments, edges) if edges else {}
        return {
            arguments[at]: always or self.flags.of_argument(arguments[at]) for at, always in receivers.items()
        }

    def _jump(self, jump: Operation, owned: Owned, living: list[Value]) -> None:
        """The roots that no `living` value points into leave `owned`, for the target's arguments."""
        target, kept = jump.successors[0], set(self.roots.of_all(living))
        leaving = {root: owned.pop(root) for root in list(owned) if root not in kept}
        if target in self.unknown_targets:
            self._abandon(jump.operands)
        if target in self.departed:
            self.departed[target].update(leaving)
        edge = self.owners.transfer(jump, jump.operands, leaving)
        if has_buffers(target.args):
            self.edges.setdefault(target, []).append(edge)

    def _abandon(self, passed: list[Value]) -> None:
        """Leave alone what goes to a block that an unknown op leads to: that op cannot pass a flag."""
        self.owners.abandon(self.roots.of_all(passed))

    def _branch(self, block: Block, held: ValueSet, live_out: ValueSet) -> None:
        """Note the roots that die on each of several edges."""
        branch, used = block.terminator, self.uses.of(block.terminator)
        for number, successor in enumerate(branch.successors):
            live_in = self.liveness.blocks[successor].live_in
            roots = self.roots.of_all(used + live_out.minus(live_in).minus(self.borrowers).values())
            dying = [root for root in roots if held.has(root) and self._holder(root, live_in) is None]
            if freed := [root for root in dying if root not in self.owners.abandoned]:
                flags = {root: self.flags.of(root, block) for root in freed}
                self.dying.setdefault(branch, {})[number] = flags
            self.held.setdefault(successor, held.minus(held.of(dying)))

    def _free_on_edges(self) -> None:
        """Free at the start of each edge's target, which gets a block of its own if others lead there too."""
        b, incoming = self.owners.rewriter, predecessors(self.order) if self.dying else {}
        for branch, edges in self.dying.items():
            split_edges(b, {branch: [at for at in edges if len(incoming[branch.successors[at]]) > 1]})
            for at, roots in edges.items():
                b.before(branch).at_start(branch.successors[at])
                for root, flag in roots.items():
                    # Only through a loop can a later block that abandons the root run before this edge.
                    if root not in self.owners.abandoned or not self.looping.has(root):
                        self.owners.build_free(root, flag, b)

    def _note_holders(self, values: list[Value]) -> None:
        for value in values:
            roots = [root for root in self.roots.of(value) if root in self.flags.first]
            for root in roots:
                if root not in self.holders:
                    self.holders[root] = deque()
                self.holders[root].append(value)
            if not roots:
                self.borrowers = self.borrowers.union(self.borrowers.of([value]))

    def _holder(self, root: Value, live: ValueSet) -> Value | None:
        """A live value that keeps the root alive, of those defined so far."""
        holders = self.holders.get(root)
        if holders is None:
            return None
        for tried in range(1, len(holders) + 1):
            if live.has(holders[-1]):
                return holders[-1]
            holders.rotate()  # The next search starts where this one ends.
            # Whenever that work has doubled, see if the live values are fewer, as they are at an exit.
            if tried > 1 and tried & (tried - 1) == 0 and len(values := live.values(tried)) < tried:
                return next((each for each in values if root in self.roots.of(each)), None)
        return None


def _edges_with_buffers(blocks: list[Block]) -> dict[Operation, list[int]]:
    """For each branch with several edges, the numbers of those that pass a buffer."""
    found: dict[Operation, list[int]] = {}
    for block in blocks:
        for number, successor in enumerate(block.successors if len(block.successors) > 1 else ()):
            if has_buffers(successor.args) and block.terminator.kind.is_registered:
                found.setdefault(block.terminator, []).append(number)
    return found


def _updated(held: ValueSet, touched: list[Value], owned: Owned) -> ValueSet:
    """The roots that are held once a block has replaced the `touched` ones by those that are `owned`."""
    if gone := [root for root in touched if root not in owned]:
        held = held.minus(held.of(gone))
    new = [root for root in owned if not held.has(root)]
    return held.union(held.of(new)) if new else held
