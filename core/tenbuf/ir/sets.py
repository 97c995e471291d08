"""Immutable sets of values that share their memory, so that each of many blocks can have a large one.

The work of an operation grows with the parts in which its two sets differ, not with their size.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from mypy_extensions import mypyc_attr

from tenbuf.ir.nodes import Value

WIDTH = 512  # values to a node

# None if empty, else (bits, left, right). The nodes are numbered as in a heap: 2n and 2n + 1 lie below n.
Tree = Any
_BARE = (0, None, None)


@mypyc_attr(allow_interpreted_subclasses=True)
class ValueSet:
    """Only sets that stem from one `ValueSet.empty()` may be combined."""

    __slots__ = ("_numbers", "_tree", "_values")

    def __init__(self, tree: Tree, numbers: dict[Value, int], values: list[Value]) -> None:
        self._tree, self._numbers, self._values = tree, numbers, values

    @staticmethod
    def empty() -> ValueSet:
        return ValueSet(None, {}, [])

    def of(self, values: Iterable[Value]) -> ValueSet:
        """A set of the same family, with just these values."""
        nodes: dict[int, int] = {}
        for value in values:
            if value not in self._numbers:
                self._numbers[value] = len(self._values)
                self._values.append(value)
            node, bit = divmod(self._numbers[value] + WIDTH, WIDTH)
            nodes[node] = nodes.get(node, 0) | 1 << bit
        tree: Tree = None
        for node, bits in nodes.items():
            tree = _union(tree, _path(node, bits))
        return self._with(tree)

    def union(self, other: ValueSet) -> ValueSet:
        return self._with(_union(self._tree, other._tree))

    def minus(self, other: ValueSet) -> ValueSet:
        return self._with(_minus(self._tree, other._tree))

    def equals(self, other: ValueSet) -> bool:
        return bool(self._tree == other._tree)

    def has(self, value: Value) -> bool:
        if value not in self._numbers:
            return False
        node, bit = divmod(self._numbers[value] + WIDTH, WIDTH)
        tree = self._tree
        for level in range(node.bit_length() - 2, -1, -1):
            tree = tree and tree[1 + (node >> level & 1)]
        return bool(tree and tree[0] >> bit & 1)

    def values(self) -> list[Value]:
        """In the order that the family first saw them."""
        found, nodes = [], [(1, self._tree)] if self._tree else []
        for node, (bits, left, right) in nodes:
            nodes += [(2 * node + side, tree) for side, tree in enumerate((left, right)) if tree]
            while bits:
                lowest = bits & -bits
                found.append(self._values[(node - 1) * WIDTH + lowest.bit_length() - 1])
                bits ^= lowest
        return found

    def _with(self, tree: Tree) -> ValueSet:
        return self if tree is self._tree else ValueSet(tree, self._numbers, self._values)


def _path(node: int, bits: int) -> Tree:
    tree: Tree = (bits, None, None)
    while node > 1:
        tree = (0, None, tree) if node & 1 else (0, tree, None)
        node >>= 1
    return tree


def _union(first: Tree, second: Tree) -> Tree:
    if first is second or first is None or second is None:
        return first or second
    joined = (first[0] | second[0], _union(first[1], second[1]), _union(first[2], second[2]))
    return first if _is_alike(joined, first) else second if _is_alike(joined, second) else joined


def _minus(first: Tree, second: Tree) -> Tree:
    if first is second or first is None or second is None:
        return None if first is second else first
    rest = (first[0] & ~second[0], _minus(first[1], second[1]), _minus(first[2], second[2]))
    return first if _is_alike(rest, first) else None if _is_alike(rest, _BARE) else rest


def _is_alike(new: Tree, old: Tree) -> bool:
    return new[1] is old[1] and new[2] is old[2] and bool(new[0] == old[0])
