"""Immutable sets that share their memory, so that each of many blocks or buffers can have a large one.

The work of an operation grows with the parts in which its two sets differ, not with their size.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Final, TypeAlias, final

from mypy_extensions import mypyc_attr

from tenbuf.ir.nodes import Value

WIDTH = 512  # members to a leaf
LOWEST: Final = -2  # of the numbers that a set can hold


@final
class _Node:
    """A Patricia tree over `count` leaves from `first` on. A leaf has `bits`, any other both halves."""

    __slots__ = ("bits", "count", "first", "high", "low")

    def __init__(self, first: int, count: int, bits: int, low: _Node | None, high: _Node | None) -> None:
        self.first, self.count, self.bits, self.low, self.high = first, count, bits, low, high

    def covers(self, leaf: int) -> bool:
        return self.first <= leaf < self.first + self.count

    def is_low(self, leaf: int) -> bool:
        return leaf < self.first + (self.count >> 1)

    def with_halves(self, low: _Node | None, high: _Node | None) -> _Node | None:
        if low is self.low and high is self.high:
            return self
        return high if low is None else low if high is None else _Node(self.first, self.count, 0, low, high)

    def with_bits(self, bits: int) -> _Node | None:
        return self if bits == self.bits else _Node(self.first, 1, bits, None, None) if bits else None


Tree: TypeAlias = _Node | None  # None if it is empty


@final
class IntSet:
    """As a key, one is equal only to itself."""

    __slots__ = ("_tree",)

    def __init__(self, tree: Tree) -> None:
        self._tree = tree

    @staticmethod
    def of(numbers: Iterable[int]) -> IntSet:
        return IntSet(_tree_of(list(numbers)))

    def union(self, other: IntSet) -> IntSet:
        """This very set, if the other adds nothing to it."""
        tree = _union(self._tree, other._tree)
        return self if tree is self._tree else other if tree is other._tree else IntSet(tree)

    def minus(self, other: IntSet) -> IntSet:
        tree = _minus(self._tree, other._tree)
        return self if tree is self._tree else IntSet(tree)

    @property
    def is_empty(self) -> bool:
        return self._tree is None

    def equals(self, other: IntSet) -> bool:
        return _are_equal(self._tree, other._tree)

    def is_subset(self, other: IntSet) -> bool:
        return _minus(self._tree, other._tree) is None

    def has(self, number: int) -> bool:
        return _has(self._tree, number)

    def numbers(self, limit: int = -1) -> list[int]:
        """In rising order; with a `limit`, only the first so many."""
        found: list[int] = []
        _list(self._tree, limit, found)
        return found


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
        numbers: list[int] = []
        for value in values:
            number = self._numbers.get(value)
            if number is None:
                number = self._numbers[value] = len(self._values)
                self._values.append(value)
            numbers.append(number)
        return self._with(_tree_of(numbers))

    def union(self, other: ValueSet) -> ValueSet:
        tree = _union(self._tree, other._tree)
        return other if tree is other._tree else self._with(tree)

    def minus(self, other: ValueSet) -> ValueSet:
        return self._with(_minus(self._tree, other._tree))

    def equals(self, other: ValueSet) -> bool:
        return _are_equal(self._tree, other._tree)

    def has(self, value: Value) -> bool:
        number = self._numbers.get(value)
        return number is not None and _has(self._tree, number)

    def values(self, limit: int = -1) -> list[Value]:
        """In the order that the family first saw them; with a `limit`, only the first so many."""
        numbers: list[int] = []
        _list(self._tree, limit, numbers)
        return [self._values[number] for number in numbers]

    def _with(self, tree: Tree) -> ValueSet:
        return self if tree is self._tree else ValueSet(tree, self._numbers, self._values)


def _tree_of(numbers: list[int]) -> Tree:
    tree: Tree = None
    width, bits = WIDTH, 0  # of the numbers in a row that share a leaf
    for at, number in enumerate(numbers):
        leaf = (number - LOWEST) // width
        bits |= 1 << (number - LOWEST) % width
        if at + 1 == len(numbers) or (numbers[at + 1] - LOWEST) // width != leaf:
            tree, bits = _union(tree, _Node(leaf, 1, bits, None, None)), 0
    return tree


def _has(tree: Tree, number: int) -> bool:
    leaf = (number - LOWEST) // WIDTH
    while tree is not None and tree.count > 1:
        tree = tree.low if tree.is_low(leaf) else tree.high
    return tree is not None and tree.first == leaf and tree.bits >> (number - LOWEST) % WIDTH & 1 == 1


def _list(tree: Tree, limit: int, found: list[int]) -> None:
    if tree is None or len(found) == limit:
        return
    _list(tree.low, limit, found)
    _list(tree.high, limit, found)
    bits = tree.bits
    while bits and len(found) != limit:
        rest = bits & (bits - 1)
        found.append(tree.first * WIDTH + (bits ^ rest).bit_length() - 1 + LOWEST)
        bits = rest


def _union(first: Tree, second: Tree) -> Tree:
    """It is `first` or `second` itself where that has all members."""
    if first is second or first is None or second is None:
        return second if first is None else first
    if first.count < second.count:
        first, second = second, first
    if not first.covers(second.first):
        low, high = (first, second) if first.first < second.first else (second, first)
        count = 1 << (low.first ^ high.first).bit_length()
        return _Node(low.first - low.first % count, count, 0, low, high)
    if first.count > second.count:
        if first.is_low(second.first):
            return first.with_halves(_union(first.low, second), first.high)
        return first.with_halves(first.low, _union(first.high, second))
    if first.count == 1:
        bits = first.bits | second.bits
        return first if bits == first.bits else second.with_bits(bits)
    lows, highs = _union(first.low, second.low), _union(first.high, second.high)
    return first if lows is first.low and highs is first.high else second.with_halves(lows, highs)


def _minus(first: Tree, second: Tree) -> Tree:
    if first is second or first is None or second is None:
        return None if first is second else first
    if first.count < second.count:
        return _minus(first, second.low if second.is_low(first.first) else second.high)
    if not first.covers(second.first):
        return first
    if first.count > second.count:
        if first.is_low(second.first):
            return first.with_halves(_minus(first.low, second), first.high)
        return first.with_halves(first.low, _minus(first.high, second))
    if first.count == 1:
        return first.with_bits(first.bits ^ (first.bits & second.bits))
    return first.with_halves(_minus(first.low, second.low), _minus(first.high, second.high))


def _are_equal(first: Tree, second: Tree) -> bool:
    if first is second or first is None or second is None:
        return first is second
    is_alike = first.first == second.first and first.bits == second.bits
    return is_alike and _are_equal(first.low, second.low) and _are_equal(first.high, second.high)
