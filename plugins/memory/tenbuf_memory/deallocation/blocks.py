"""Follows ownership along the edges between a region's blocks.

A block is shown only the roots that it touches or whose life may end in it. The rest pass by unseen, so
that many blocks with many live buffers take linear time.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Sequence

from tenbuf.api import I1, Block, Value
from tenbuf.api.analysis import BlockLiveness, BufferUses, ValueSet, is_buffer, latches
from tenbuf_memory.deallocation.loops import LoopCarried
from tenbuf_memory.deallocation.ownership import OnExit, Owned, Owners, Transfer


class BlockDeallocator:
    """`order` is a reverse postorder, in which a branch with several edges leads to blocks of its own.

    `walk` goes through one block, given what it owns and what lives on, and gives what it owns at its end.
    """

    def __init__(
        self,
        owners: Owners,
        uses: BufferUses,
        order: list[Block],
        walk: Callable[[Block, Owned, Iterable[Value]], Owned],
        carried: Callable[[Sequence[Value]], LoopCarried],
    ) -> None:
        self.owners, self.order, self.walk, self.carried = owners, order, walk, carried
        self.liveness = BlockLiveness(order, is_buffer, uses)
        self.flags: Owned = {}
        self.held: dict[Block, ValueSet] = {}  # the roots that are owned on entry, besides the arguments
        self.ending: dict[Block, Sequence[Value]] = {}  # roots that the edge into a block may have let go
        self.holders: dict[Value, deque[Value]] = {}  # for a root: the values in it that cross edges
        self.edges: dict[
            Block, list[Transfer]
        ] = {}  # into the blocks that are still to come, and the headers
        self.placeholders: dict[Block, dict[int, Value]] = {}
        self.latches = latches(order)
        self.departed: dict[Block, set[Value]] = {header: set() for header in self.latches}

    def follow(self, owned: Owned, on_exit: OnExit) -> None:
        owners, liveness, entry = self.owners, self.liveness, self.order[0]
        self.flags.update(owned)
        self.held[entry], self.ending[entry] = ValueSet.empty().of(owned), list(owned)
        self._note_holders(liveness.live_in[entry].values())
        for block in self.order:
            held, exports = self.held.pop(block), liveness.exports[block]
            arguments = self._enter(block)
            ending, used = (
                self.ending.pop(block, ()),
                owners.roots_of([*liveness.imports[block], *block.args]),
            )
            owned = {root: self.flags[root] for root in (*ending, *used) if held.has(root)}
            passing = held.minus(held.of(owned))
            living = [value for root in owned for value in self._live_holder(root, block)] + list(exports)
            owned = self.walk(block, owned | arguments, living)
            self.flags.update(owned)
            self._note_holders(exports)
            if block.successors:
                self._leave(block, passing, owned, living)
            elif not block.terminator.kind.is_dead_end:
                on_exit(block.terminator, owned)
        for header, flags in reversed(self.placeholders.items()):
            edges = self.edges[header]
            for at, flag in owners.settle_flags(flags, edges, entry.terminator).items():
                if isinstance(flag, Value):
                    owners.resolve(flag, owners.received_flag(at, edges, header.add_argument(I1)))

    def _enter(self, block: Block) -> Owned:
        """Set the roots of the block's arguments, and give those that own memory."""
        owners, arguments, edges = self.owners, block.args.copy(), self.edges.pop(block, [])
        if block in self.latches and arguments:
            self.edges[block] = edges
            entries = [edge.op.operands for edge in edges]
            returns = [latch.terminator.operands for latch in self.latches[block]]
            carried = self.carried(arguments)
            self.placeholders[block] = carried.open(carried.memrefs, self.departed[block], entries, returns)
            return {arguments[at]: flag for at, flag in self.placeholders[block].items()}
        receivers = owners.receive(arguments, edges) if edges else {}
        return {
            arguments[at]: flag or owners.received_flag(at, edges, block.add_argument(I1))
            for at, flag in receivers.items()
        }

    def _leave(self, block: Block, passing: ValueSet, owned: Owned, living: list[Value]) -> None:
        owners, liveness, branch = self.owners, self.liveness, block.terminator
        if not branch.kind.is_registered:
            for successor in block.successors:
                self.held.setdefault(successor, passing.of(()))
        elif len(block.successors) > 1:
            held = passing.union(passing.of(owned))
            for successor in block.successors:
                dead = liveness.live_out[block].minus(liveness.live_in[successor]).values()
                self.held[successor], self.ending[successor] = held, owners.roots_of(branch.operands + dead)
        else:
            successor, live = block.successors[0], set(owners.roots_of(living))
            leaving = {root: flag for root, flag in owned.items() if root not in live}
            self.held.setdefault(
                successor, passing.union(passing.of([root for root in owned if root in live]))
            )
            if successor in self.departed:
                self.departed[successor].update(leaving)
            self.edges.setdefault(successor, []).append(owners.transfer(branch, branch.operands, leaving))

    def _note_holders(self, values: Iterable[Value]) -> None:
        for value in values:
            for root in self.owners.roots.get(value, ()):
                self.holders.setdefault(root, deque()).append(value)

    def _live_holder(self, root: Value, block: Block) -> list[Value]:
        """A value from an earlier block that keeps the root alive past this one, if there is any."""
        holders = self.holders.get(root, deque())
        for _ in range(len(holders)):
            if self.liveness.is_live_out(holders[-1], block):
                return [holders[-1]]
            holders.rotate()  # The next search starts where this one ends.
        return []
