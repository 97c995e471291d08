"""Immutable sets that share their memory, so that each of many blocks or buffers can have a large one.

The work of an operation grows with the parts in which its two sets differ, not with their size.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from mypy_extensions import mypyc_attr

from tenbuf.ir.nodes import Value

WIDTH = 512  # members to a node
LOWEST = -2  # of the numbers that a set can hold

# None if empty, else (bits, left, right). The nodes are numbered as in a heap: 2n and 2n + 1 lie below n.
Tree = Any
_BARE = (0, None, None)


class IntSet:
    """As a key, one is equal only to itself."""

    __slots__ = ("_tree",)

    def __init__(self, tree: Tree) -> None:
        self._tree = tree

    @staticmethod
    def of(numbers: Iterable[int]) -> IntSet:
        return IntSet(_tree_of(numbers))

    def union(self, other: IntSet) -> IntSet:
        tree = _union(self._tree, other._tree)
        return self if tree is self._tree else other if tree is other._tree else IntSet(tree)

    def minus(self, other: IntSet) -> IntSet:
        return IntSet(_minus(self._tree, other._tree))

    def equals(self, other: IntSet) -> bool:
        return self is other or bool(self._tree == other._tree)

    def is_subset(self, other: IntSet) -> bool:
        return _minus(self._tree, other._tree) is None

    def has(self, number: int) -> bool:
        return _has(self._tree, number)

    def numbers(self, limit: int = -1) -> list[int]:
        """In rising order; with a `limit`, only the first so many."""
        return _numbers(self._tree, limit)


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
        numbers = []
        for value in values:
            if value not in self._numbers:
                self._numbers[value] = len(self._values)
                self._values.append(value)
            numbers.append(self._numbers[value])
        return self._with(_tree_of(numbers))

    def union(self, other: ValueSet) -> ValueSet:
        return self._with(_union(self._tree, other._tree))

    def minus(self, other: ValueSet) -> ValueSet:
        return self._with(_minus(self._tree, other._tree))

    def equals(self, other: ValueSet) -> bool:
        return bool(self._tree == other._tree)

    def has(self, value: Value) -> bool:
        return value in self._numbers and _has(self._tree, self._numbers[value])

    def values(self) -> list[Value]:
        """In the order that the family first saw them."""
        return [self._values[number] for number in _numbers(self._tree, -1)]

    def _with(self, tree: Tree) -> ValueSet:
        return self if tree is self._tree else ValueSet(tree, self._numbers, self._values)


def _tree_of(numbers: Iterable[int]) -> Tree:
    nodes: dict[int, int] = {}
    for number in numbers:
        node, bit = divmod(number - LOWEST + WIDTH, WIDTH)
        nodes[node] = nodes.get(node, 0) | 1 << bit
    tree: Tree = None
    for node, bits in nodes.items():
        tree = _union(tree, _path(node, bits))
    return tree


def _has(tree: Tree, number: int) -> bool:
    node, bit = divmod(number - LOWEST + WIDTH, WIDTH)
    for level in range(node.bit_length() - 2, -1, -1):
        tree = tree and tree[1 + (node >> level & 1)]
    return bool(tree and tree[0] >> bit & 1)


def _numbers(root: Tree, limit: int) -> list[int]:
    found: list[int] = []
    nodes = [(1, root)] if root else []
    for node, (bits, left, right) in nodes:
        nodes += [(2 * node + side, tree) for side, tree in enumerate((left, right)) if tree]
        while bits:
            if len(found) == limit:
                return found
            lowest = bits & -bits
            found.append((node - 1) * WIDTH + lowest.bit_length() - 1 + LOWEST)
            bits ^= lowest
    return found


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
