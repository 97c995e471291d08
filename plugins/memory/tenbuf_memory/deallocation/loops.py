"""What the values that go round a loop may point into, worked out before the loop's body is."""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence
from typing import final

from tenbuf.api import Value
from tenbuf.api.analysis import AliasAnalysis, components, is_buffer, merged
from tenbuf_memory.deallocation.ownership import Owners, Ownership, Roots, are_many, is_select

MAX_ROTATING = 8  # buffers that pass through a slot and still are freed by name, so that they can be shared


@final
class LoopCarried:
    """`arguments` are those of a loop's body, or of a block that an edge leads back to."""

    def __init__(
        self, owners: Owners, aliases: AliasAnalysis, ownership: Ownership, arguments: list[Value]
    ) -> None:
        self.owners, self.aliases, self.ownership, self.arguments = owners, aliases, ownership, arguments
        self.memrefs = [at for at, argument in enumerate(arguments) if argument.is_memref]
        self._buffers = [argument for argument in arguments if is_buffer(argument)]
        self._sources: dict[Value, Sequence[Value]] = {}
        self.stand_ins: set[Value] = set()  # for outer roots, which nothing in the loop's regions frees
        # The values that may flow into the arguments, as components, each after those that flow into it.
        self._component: dict[Value, int] = {}
        self._earlier: list[list[int]] = []
        self._known: list[Roots] = []  # the roots, if it is a value from before the loop
        self._may_be_new: list[bool] = []
        self._is_covered: list[bool] = []  # whether it is always in a root of a value from before the loop
        for values in components(self._buffers, self._sources_of):
            self._add_component(values)

    def _add_component(self, values: list[Value]) -> None:
        known, earlier = self.owners.roots.get(values[0]), list[int]()
        for value in values:
            for source in self._sources[value]:
                if source in self._component:
                    earlier.append(self._component[source])
        may_be_new = any(self._may_be_new[each] for each in earlier)
        is_covered = all(self._is_covered[each] for each in earlier)
        for value in values:
            self._component[value] = len(self._earlier)
            is_covered = is_covered and (self.owners.is_covered(value) or self._only_passes_on(value))
            may_be_new = may_be_new or (known is None and self.ownership.may_own(value))
        self._earlier.append(earlier)
        self._known.append(() if known is None else known)
        self._may_be_new.append(may_be_new)
        self._is_covered.append(is_covered)

    def _only_passes_on(self, value: Value) -> bool:
        """Whether a value of the loop is always one of its sources, or a view of one."""
        op = value.op or value.block.parent
        if not self._sources[value]:
            return False
        if op.kind.flow.is_loop or op.kind.flow.is_branch:
            region = value.block.region
            return value.op is not None or (region is not None and len(region.blocks) == 1)
        return is_select(op) or (value.index == 0 and bool(op.kind.is_view))

    def owning_slots(self, spare: list[Value], leaving: list[int]) -> list[int]:
        """The slots that must own their memory: it may be new, or any of very many `spare` roots.

        Given so many, a slot that is `leaving` the block owns it too, as do those that it swaps with.
        That spares a comparison of addresses for each root.
        """
        slots = [at for at in self.memrefs if self._may_be_new[self._component[self.arguments[at]]]]
        if len(spare) <= MAX_ROTATING or len(slots) == len(self.memrefs):
            return slots
        given, new = set(spare), set(slots)
        old = self._gather(lambda root: root in given, lambda found: found[: MAX_ROTATING + 1])
        handed_on = {root for at in leaving for root in old.get(self.arguments[at], ())}

        def must_own(passing: Roots) -> bool:
            return len(passing) > MAX_ROTATING or not handed_on.isdisjoint(passing)

        return [at for at in self.memrefs if at in new or must_own(old[self.arguments[at]])]

    def open(
        self,
        slots: list[int],
        moved: Container[Value],
        entries: list[list[Value]],
        returns: list[list[Value]],
        *,
        is_region: bool = False,
    ) -> None:
        """Set the arguments' roots, given the `slots` that own their memory."""
        outer = self._gather(
            lambda root: root not in moved, self._grouped if is_region else self.owners.shortened
        )
        own: dict[Value, Roots] = {self.arguments[at]: (self.arguments[at],) for at in slots}
        if len(slots) > 1 and not all(self.ownership.is_exclusive(argument) for argument in own):
            for group in self._sharing(slots, moved, entries, returns, is_region):
                own.update(dict.fromkeys(group, group))
        for argument, roots in outer.items():
            self.owners.roots[argument] = own[argument] + roots if argument in own else roots
            # What the loop takes over reaches only slots that own their memory.
            if is_region and argument not in own and self._is_covered[self._component[argument]]:
                self.owners.covered.add(argument)

    def _grouped(self, roots: Roots) -> Roots:
        roots = self.owners.shortened(roots)
        if not are_many(roots):
            return roots
        self.stand_ins.add(stand_in := self.owners.stand_in(roots))
        return (stand_in,)

    def _sharing(
        self,
        slots: list[int],
        moved: Container[Value],
        entries: list[list[Value]],
        returns: list[list[Value]],
        is_region: bool,
    ) -> list[Roots]:
        """Groups of owning arguments. Two of a group may hold the same memory, which only one can own."""
        roots, arguments = self.owners.roots, set(self.arguments)
        linked: dict[Value, list[Value]] = {self.arguments[at]: [] for at in slots}  # memory passes between
        doubled: set[Value] = set()  # an edge may bring it what it brings another

        def follow(starts: list[list[Value]], earlier: Callable[[Value], Sequence[Value]]) -> None:
            takers: dict[Value, Value] = {}
            for argument, pending in zip(linked, starts, strict=True):
                for value in pending:
                    if is_region and value in roots and value not in moved:
                        continue  # No slot owns what the loop only borrows.
                    if value not in takers:
                        takers[value], other = argument, value
                        pending += earlier(value)
                    elif (other := takers[value]) is not argument:
                        doubled.add(argument)
                    if other in linked:
                        linked[argument].append(other)
                        linked[other].append(argument)

        for values in entries:
            follow(
                [[root for root in roots.get(values[at], ()) if root in moved] for at in slots], lambda _: ()
            )
        for values in returns:
            follow(
                [[values[at]] for at in slots],
                lambda each: () if each in arguments else self._sources_of(each),
            )
        return [
            tuple(sorted(group, key=lambda argument: argument.index))
            for group in components(linked, linked.__getitem__)
            if not doubled.isdisjoint(group) and not all(map(self.ownership.is_exclusive, group))
        ]

    def _is_source(self, value: Value) -> bool:
        """A call's result that is new memory only on some paths is not: it may also be an argument."""
        return value in self.owners.roots or self.ownership.always_owns(value)

    def _sources_of(self, value: Value) -> Sequence[Value]:
        found = self._sources.get(value)
        if found is None:
            found = self._sources[value] = () if self._is_source(value) else self.aliases.sources(value)
        return found

    def _gather(
        self, is_wanted: Callable[[Value], bool], shorten: Callable[[Roots], Roots]
    ) -> dict[Value, Roots]:
        """For each buffer argument, the wanted roots of the values from before the loop that flow into it."""
        found: list[Roots] = []
        for at, earlier in enumerate(self._earlier):
            if earlier:
                roots = merged([found[each] for each in earlier])
            else:
                roots = tuple([root for root in self._known[at] if is_wanted(root)])
            found.append(shorten(roots) if roots else roots)
        return {argument: found[self._component[argument]] for argument in self._buffers}
