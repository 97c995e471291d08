"""The roots that each value may point into.

A *root* is a value that may own memory: an allocation, a call's result, or a value that control flow
chooses. A function's arguments are roots too, which own nothing. Where a value may point into very many
roots that cannot be freed meanwhile, one *stand-in* takes their place.
"""

from __future__ import annotations

from typing import final

from tenbuf.api import I1, Block, Value
from tenbuf.api.analysis import merged

Roots = tuple[Value, ...]
MAX_LISTED = 16  # roots of one value, past which those that it only borrows are grouped


def are_many(roots: Roots) -> bool:
    return len(roots) > MAX_LISTED


@final
class _Group:
    def __init__(self, members: Roots, first_argument: int | None, is_arguments: bool) -> None:
        self.members = members  # which may be stand-ins in turn
        self.first_argument = first_argument  # the least number of a function argument among them
        self.is_arguments = is_arguments  # whether all are


@final
class RootTable:
    """For the function whose entry block is `entry`, and the values that have been gone through so far."""

    def __init__(self, entry: Block) -> None:
        self._entry = entry
        self._roots: dict[Value, Roots] = {}
        self._bases: dict[Value, Value] = {}
        self._covered: set[Value] = set()  # of those that are not their own first root
        self._groups: dict[Value, _Group] = {}  # by stand-in

    def has(self, value: Value) -> bool:
        return value in self._roots

    def of(self, value: Value) -> Roots:
        return self._roots.get(value, ())

    def of_all(self, values: list[Value]) -> Roots:
        return self.of(values[0]) if len(values) == 1 else merged([self.of(value) for value in values])

    def base(self, value: Value) -> Value:
        """The value that it certainly is a view of, or else itself."""
        return self._bases.get(value, value)

    def is_covered(self, value: Value) -> bool:
        """Whether it always points into one of its roots, and never into other memory, such as a global."""
        base = self.base(value)
        roots = self.of(base)
        return len(roots) > 0 and (roots[0] is base or base in self._covered)

    def define(self, value: Value, roots: Roots, is_covered: bool = False) -> None:
        self._roots[value] = roots
        if is_covered and roots and roots[0] is not value:
            self._covered.add(value)
        else:
            self._covered.discard(value)

    def define_view(self, view: Value, source: Value) -> None:
        self._roots[view], self._bases[view] = self.of(source), self.base(source)

    def shortened(self, roots: Roots) -> Roots:
        """The roots, with one stand-in for the function arguments if those are many."""
        arguments = tuple([root for root in roots if self._is_argument(root)]) if are_many(roots) else ()
        if not are_many(arguments):
            return roots
        return (*[root for root in roots if not self._is_argument(root)], self.stand_in(arguments))

    def stand_in(self, members: Roots) -> Value:
        value, is_arguments = Value(I1, None, 0), all(self._is_argument(root) for root in members)
        self._groups[value] = _Group(members, self.first_argument(members), is_arguments)
        return value

    def _is_argument(self, root: Value) -> bool:
        return root.argument_of is self._entry or (root in self._groups and self._groups[root].is_arguments)

    def ungrouped(self, roots: Roots, stand_ins: set[Value]) -> Roots:
        """The roots, with its members in place of each of the `stand_ins`."""
        if not stand_ins or stand_ins.isdisjoint(roots):
            return roots
        pending, found = list(roots), dict[Value, None]()
        for root in pending:
            if root not in found:
                found[root] = None
                pending += self._groups[root].members if root in stand_ins else ()
        return tuple([root for root in found if root not in stand_ins])

    def first_argument(self, roots: Roots) -> int | None:
        numbers = [
            self._groups[root].first_argument if root in self._groups else root.index
            for root in roots
            if root in self._groups or root.argument_of is self._entry
        ]
        return min([number for number in numbers if number is not None], default=None)

    def unseen(self, roots: Roots, seen: set[Value]) -> list[Value]:
        """The roots and the members of the groups among them, less those in `seen`, which gains them."""
        found: list[Value] = []
        _add_unseen(roots, seen, found)
        for root in found:
            if root in self._groups:
                _add_unseen(self._groups[root].members, seen, found)
        return found


def _add_unseen(roots: Roots, seen: set[Value], found: list[Value]) -> None:
    for root in roots:
        if root not in seen:
            seen.add(root)
            found.append(root)
