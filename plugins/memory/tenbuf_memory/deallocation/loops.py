"""What the values that go round a loop may point into, worked out before the loop's body is."""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence
from typing import final

from tenbuf.api import Value
from tenbuf.api.analysis import AliasAnalysis, components, is_buffer, merged
from tenbuf_memory.deallocation.ownership import Ownership, is_select
from tenbuf_memory.deallocation.roots import Roots, RootTable, are_many

MAX_ROTATING = 8  # buffers that pass through a slot and still are freed by name, so that they can be shared


@final
class _Component:
    """Values of the loop that all flow into one another, or a single value."""

    def __init__(self, known: Roots = (), is_covered: bool = True) -> None:
        self.known = known  # the roots, if it is a value from before the loop
        self.is_covered = is_covered  # whether it is always in a root of such a value
        self.earlier: list[_Component] = []  # those that flow into it
        self.may_be_new = False
        self.gathered: Roots = ()  # the answer of the last `_gather`


@final
class LoopCarried:
    """`arguments` are those of a loop's body, or of a block that an edge leads back to."""

    def __init__(
        self, roots: RootTable, aliases: AliasAnalysis, ownership: Ownership, arguments: list[Value]
    ) -> None:
        self.roots, self.aliases, self.ownership, self.arguments = roots, aliases, ownership, arguments
        self.memrefs = [at for at, argument in enumerate(arguments) if argument.is_memref]
        self.stand_ins: set[Value] = set()  # for outer roots, which nothing in the loop's regions frees
        self._components: list[_Component] = []  # of all that flows into the arguments, sources first
        found: dict[Value, _Component] = {}
        pending: dict[Value, Sequence[Value]] = {}  # the sources of the values that have no component yet

        def inner_sources(value: Value) -> list[Value]:
            sources = pending[value] = self._sources_of(value)
            return [source for source in sources if not roots.has(source)]

        for values in components([each for each in arguments if is_buffer(each)], inner_sources):
            self._add_component(values, pending, found)
        nothing = _Component()
        self._by_slot = [found.get(argument, nothing) for argument in arguments]

    def _add_component(
        self, values: list[Value], pending: dict[Value, Sequence[Value]], found: dict[Value, _Component]
    ) -> None:
        new = _Component()
        for value in values:
            found[value] = new
        for value in values:
            sources = pending.pop(value)
            new.is_covered = new.is_covered and bool(sources) and _only_passes_on(value)
            new.may_be_new = new.may_be_new or self.ownership.may_own(value)
            for source in sources:
                earlier = found.get(source) or self._add_outer(source, found)
                if earlier is not new:
                    new.earlier.append(earlier)
                    new.may_be_new = new.may_be_new or earlier.may_be_new
                    new.is_covered = new.is_covered and earlier.is_covered
        self._components.append(new)

    def _add_outer(self, value: Value, found: dict[Value, _Component]) -> _Component:
        outer = _Component(self.roots.of(value), self.roots.is_covered(value))
        if len(outer.known) > 1:  # So they are gone through once, however many slots get the value.
            found[value] = outer
        self._components.append(outer)
        return outer

    def owning_slots(self, spare: set[Value], leaving: list[int]) -> list[int]:
        """The slots that must own their memory: it may be new, or any of very many `spare` roots.

        Given so many, a slot that is `leaving` the block owns it too, as do those that it swaps with.
        That spares a comparison of addresses for each root.
        """
        slots = [at for at in self.memrefs if self._by_slot[at].may_be_new]
        if len(spare) <= MAX_ROTATING or len(slots) == len(self.memrefs):
            return slots
        self._gather(lambda root: root in spare, lambda found: found[: MAX_ROTATING + 1])
        handed_on = {root: None for at in leaving for root in self._by_slot[at].gathered}
        return [at for at in self.memrefs if _must_own(self._by_slot[at], handed_on)]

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
        self._gather(lambda root: root not in moved, self._grouped if is_region else self.roots.shortened)
        shared: dict[Value, Roots] = {}
        if len(slots) > 1 and not all(self.ownership.is_exclusive(self.arguments[at]) for at in slots):
            for group in self._sharing(slots, moved, entries, returns, is_region):
                shared.update(dict.fromkeys(group, group))
        is_owning = [False] * len(self.arguments)
        for at in slots:
            is_owning[at] = True
        for at, argument in enumerate(self.arguments):
            outer = self._by_slot[at]
            if is_owning[at]:
                self.roots.define(argument, shared.get(argument, (argument,)) + outer.gathered)
            elif is_buffer(argument):  # What the loop takes over reaches only slots that own their memory.
                self.roots.define(argument, outer.gathered, is_region and outer.is_covered)

    def _grouped(self, roots: Roots) -> Roots:
        roots = self.roots.shortened(roots)
        if not are_many(roots):
            return roots
        self.stand_ins.add(stand_in := self.roots.stand_in(roots))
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
        roots, arguments = self.roots, set(self.arguments)
        linked: dict[Value, list[Value]] = {self.arguments[at]: [] for at in slots}  # memory passes between
        doubled: set[Value] = set()  # an edge may bring it what it brings another

        def follow(starts: list[list[Value]], earlier: Callable[[Value], Sequence[Value]]) -> None:
            takers: dict[Value, Value] = {}
            for argument, pending in zip(linked, starts, strict=True):
                for value in pending:
                    if is_region and roots.has(value) and value not in moved:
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
            follow([[root for root in roots.of(values[at]) if root in moved] for at in slots], lambda _: ())
        for values in returns:
            follow(
                [[values[at]] for at in slots],
                lambda each: () if each in arguments or roots.has(each) else self._sources_of(each),
            )
        return [
            tuple(sorted(group, key=lambda argument: argument.index))
            for group in components(linked, linked.__getitem__)
            if not doubled.isdisjoint(group) and not all(map(self.ownership.is_exclusive, group))
        ]

    def _sources_of(self, value: Value) -> Sequence[Value]:
        """Nothing for new memory. A call's result that is new only on some paths may also be an argument."""
        return () if self.ownership.always_owns(value) else self.aliases.sources(value)

    def _gather(self, is_wanted: Callable[[Value], bool], shorten: Callable[[Roots], Roots]) -> None:
        """Give each component the wanted roots of the values from before the loop that flow into it."""
        for each in self._components:
            if each.earlier:
                roots = merged([earlier.gathered for earlier in each.earlier])
            else:
                roots = each.known
                if not all(is_wanted(root) for root in roots):
                    roots = tuple([root for root in roots if is_wanted(root)])
            each.gathered = shorten(roots) if roots else roots


def _must_own(slot: _Component, handed_on: dict[Value, None]) -> bool:
    passing = slot.gathered
    return slot.may_be_new or len(passing) > MAX_ROTATING or any(root in handed_on for root in passing)


def _only_passes_on(value: Value) -> bool:
    """Whether a value of the loop is always one of its sources, or a view of one."""
    op = value.op or value.block.parent
    if op.kind.flow.is_loop or op.kind.flow.is_branch:
        region = value.block.region
        return value.op is not None or (region is not None and len(region.blocks) == 1)
    return is_select(op) or (value.index == 0 and bool(op.kind.is_view))
