"""What the values that go round a loop may point into, worked out before the loop's body is."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Sequence

from tenbuf.api import I1, Value
from tenbuf.api.analysis import AliasAnalysis, is_buffer, merged, summarize_reach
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
        owning = tuple([self.arguments[at] for at in slots])
        may_share = len(slots) > 1 and self._may_share(slots, moved, entries, returns)
        own = {owner: owning if may_share else (owner,) for owner in owning}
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

    def _may_share(
        self,
        slots: Sequence[int],
        moved: Container[Value],
        entries: Sequence[Sequence[Value]],
        returns: Sequence[Sequence[Value]],
    ) -> bool:
        """Whether one edge may bring two of the slots the same memory, for one of them to own."""
        arguments = set(self.arguments)

        def known_roots(value: Value) -> Iterable[Value]:
            return [root for root in self.owners.roots.get(value, ()) if root in moved]

        def this_iteration(value: Value) -> Iterable[Value]:
            return self.aliases.trace(
                [value], lambda each: each not in arguments and not self._is_source(each)
            )

        return any(_overlap([values[at] for at in slots], known_roots) for values in entries) or any(
            _overlap([values[at] for at in slots], this_iteration) for values in returns
        )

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


def _overlap(values: Sequence[Value], origins: Callable[[Value], Iterable[Value]]) -> bool:
    seen: set[Value] = set()
    for value in values:
        own = set(origins(value))
        if not seen.isdisjoint(own):
            return True
        seen |= own
    return False
