"""What the values that go round a loop may point into, worked out before the loop's body is."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Sequence

from tenbuf.api import I1, Value
from tenbuf.api.analysis import AliasAnalysis, components, is_buffer, merged, summarize_reach
from tenbuf_memory.deallocation.ownership import Owners, Ownership, Roots, are_many

MAX_ROTATING = 8  # buffers that pass through a slot and still are freed by name, so that they can be shared


class LoopCarried:
    """`arguments` are those of a loop's body, or of a block that an edge leads back to."""

    def __init__(
        self, owners: Owners, aliases: AliasAnalysis, ownership: Ownership, arguments: Sequence[Value]
    ) -> None:
        self.owners, self.aliases, self.ownership, self.arguments = owners, aliases, ownership, arguments
        self.memrefs = [at for at, argument in enumerate(arguments) if argument.type.is_memref]
        self._sources: dict[Value, Sequence[Value]] = {}
        self._stand_ins: set[Value] = set()  # for outer roots, which nothing in the loop's regions frees

    def owning_slots(self, spare: Sequence[Value], leaving: Sequence[int]) -> list[int]:
        """The slots that must own their memory: it may be new, or any of very many `spare` roots.

        Given so many, a slot that is `leaving` the block owns it too, as do those that it swaps with.
        That spares a comparison of addresses for each root.
        """
        roots, given = self.owners.roots, set(spare)
        new = self._gather(
            lambda value: (value,) if value not in roots and self.ownership.may_own(value) else (),
            lambda found: found[:1],
        )
        old: dict[Value, Roots] = {}
        if len(given) > MAX_ROTATING:
            old = self._gather(
                lambda value: [root for root in roots.get(value, ()) if root in given],
                lambda found: found[: MAX_ROTATING + 1],
            )
        handed_on = {root for at in leaving for root in old.get(self.arguments[at], ())}

        def must_own(argument: Value) -> bool:
            passing = old.get(argument, ())
            return bool(new[argument]) or len(passing) > MAX_ROTATING or not handed_on.isdisjoint(passing)

        return [at for at in self.memrefs if must_own(self.arguments[at])]

    def open(
        self,
        slots: Sequence[int],
        moved: Container[Value],
        entries: Sequence[Sequence[Value]],
        returns: Sequence[Sequence[Value]],
        *,
        is_region: bool = False,
    ) -> dict[int, Value]:
        """Set the arguments' roots, and give placeholders for the flags of the owning `slots`."""
        roots = self.owners.roots
        outer = self._gather(
            lambda value: [root for root in roots.get(value, ()) if root not in moved],
            self._grouped if is_region else self.owners.shortened,
        )
        own: dict[Value, Roots] = {self.arguments[at]: (self.arguments[at],) for at in slots}
        if len(slots) > 1:
            for group in self._sharing(slots, moved, entries, returns, is_region):
                own.update(dict.fromkeys(group, group))
        for argument in filter(is_buffer, self.arguments):
            roots[argument] = own.get(argument, ()) + outer[argument]
        return {at: Value(I1, None, 0) for at in slots}

    def _grouped(self, roots: Roots) -> Roots:
        roots = self.owners.shortened(roots)
        if not are_many(roots):
            return roots
        self._stand_ins.add(stand_in := self.owners.stand_in(roots))
        return (stand_in,)

    def ungrouped(self, roots: Roots) -> Roots:
        """The roots as the ops after the loop need them, which may free any."""
        if self._stand_ins.isdisjoint(roots):
            return roots
        pending, found = list(roots), dict[Value, None]()
        for root in pending:
            if root not in found:
                found[root] = None
                pending += self.owners.groups[root].members if root in self._stand_ins else ()
        return tuple([root for root in found if root not in self._stand_ins])

    def _sharing(
        self,
        slots: Sequence[int],
        moved: Container[Value],
        entries: Sequence[Sequence[Value]],
        returns: Sequence[Sequence[Value]],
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
        if value not in self._sources:
            self._sources[value] = () if self._is_source(value) else self.aliases.sources(value)
        return self._sources[value]

    def _gather(
        self, found: Callable[[Value], Iterable[Value]], shorten: Callable[[Roots], Roots]
    ) -> dict[Value, Roots]:
        """For each value, what is `found` at the sources that may flow into it."""

        def merge(group: list[Value], below: list[Roots]) -> Roots:
            return shorten(merged([tuple(found(value)) for value in group] + below))

        return summarize_reach(list(filter(is_buffer, self.arguments)), self._sources_of, merge)
