"""The flags of the roots that cross edges between blocks. One that depends on the path is a block argument.

A root keeps its flag, unless the program frees or keeps a buffer that is or may be that root:

      cf.cond_br %c, ^frees, ^join(%true)
    ^frees:
      memref.dealloc %chosen                // may be %a
      cf.br ^join(%chosen_is_not_a)
    ^join(%owns_a: i1):
"""

from __future__ import annotations

from typing import final

from tenbuf.api import I1, Block, Value, passed_values
from tenbuf.api.analysis import predecessors
from tenbuf_memory.deallocation.flags import Flag, Owned, Placeholder
from tenbuf_memory.deallocation.ownership import Owners, Transfer


@final
class BlockFlags:
    """For a region's blocks. Only with `may_release` can one change the flag of another's root."""

    def __init__(self, owners: Owners, order: list[Block], may_release: bool) -> None:
        self.owners, self.order, self.may_release = owners, order, may_release
        self.first: Owned = {}  # the flag with which each root leaves its own block
        self._arguments: dict[Value, Placeholder] = {}
        self._on_entry: list[tuple[Value, Block, Placeholder]] = []
        self._latest: dict[tuple[Value, Block], Flag] = {}
        self._changed: set[Value] = set()

    def of_argument(self, argument: Value) -> Flag:
        flag = self._arguments[argument] = Placeholder(self.order)
        return flag

    def of(self, root: Value, block: Block) -> Flag:
        """The root's flag on entry to the block, or at its end once that is noted."""
        if not self.may_release:
            return self.first[root]
        if (root, block) not in self._latest:
            flag = self._latest[root, block] = Placeholder(self.order)
            self._on_entry.append((root, block, flag))
        return self._latest[root, block]

    def note(self, block: Block, owned: Owned) -> None:
        """Note the flags at the end of a block."""
        for root, flag in owned.items():
            self.first.setdefault(root, flag)
            if self.may_release:
                if self._latest.get((root, block), flag) is not flag:
                    self._changed.add(root)
                self._latest[root, block] = flag

    def pass_on(self, edges: dict[Block, list[Transfer]]) -> None:
        """Give each flag that varies a block argument. `edges` are those that pass buffers, by target."""
        flags = self.owners.flags
        self.owners.rewriter.before(self.order[0].terminator)
        incoming = predecessors(self.order) if self._changed else {}
        joined = self._joined(incoming)
        for root, block, flag in joined:
            for source in incoming[block]:
                flag.receive(self.of(root, source))
        for argument, flag in self._arguments.items():
            for edge in edges[argument.block]:
                flag.receive(edge.flags[argument.index])
        flags.settle([*self._arguments.values(), *[flag for _, _, flag in joined]])
        for argument, flag in self._arguments.items():
            if flag.varies:
                flags.resolve(flag, argument.block.add_argument(I1))
                self.owners.pass_flag(argument.index, edges[argument.block])
        for root, block, flag in joined:
            if flag.varies:
                flags.resolve(flag, block.add_argument(I1))
                for source in dict.fromkeys(incoming[block]):
                    _pass(source, block, flags.materialize(self.of(root, source)))

    def _joined(self, incoming: dict[Block, list[Block]]) -> list[tuple[Value, Block, Placeholder]]:
        """The flags on entry that several edges may bring in different states. The others are resolved."""
        joined = []
        for root, block, flag in self._on_entry:  # It grows, back to the root's own block.
            if root not in self._changed:
                self.owners.flags.resolve(flag, self.first[root])
                continue
            brought = [self.of(root, source) for source in incoming[block]]
            if len(brought) == 1:
                self.owners.flags.resolve(flag, brought[0])
            elif all(source.terminator.kind.is_registered for source in incoming[block]):
                joined.append((root, block, flag))
            else:  # An unknown op cannot pass a flag, so the root is left alone.
                self.owners.flags.resolve(flag, False)
        return joined


def _pass(source: Block, target: Block, flag: Value) -> None:
    """Have each edge between the two blocks pass one more value."""
    branch = source.terminator
    numbers = [number for number, successor in enumerate(branch.successors) if successor is target]
    branch.kind.set_successor_operands(branch, {at: [*passed_values(branch, at), flag] for at in numbers})
