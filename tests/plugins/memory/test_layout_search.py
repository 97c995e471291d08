"""The search for small layouts, on problems whose best layout is known."""

import random
from itertools import permutations

import pytest

from tenbuf_memory.arena.backtracking import Hints, Search
from tenbuf_memory.arena.packing import Item, interferences, live_bytes, pack, pack_greedily
from tenbuf_memory.arena.skyline import Problem

# At most 4 units are live at once, yet no layout has fewer than 5.
ABOVE_THE_BOUND = [(0, 1, 2), (0, 2, 2), (1, 3, 1), (1, 4, 1), (2, 4, 1), (2, 3, 1), (3, 5, 2), (4, 5, 2)]


def graph_of(items):
    return interferences(items, len(items) ** 2)


def assert_apart(items, offsets):
    for one, others in enumerate(graph_of(items)):
        for other in others:
            low, high = sorted([one, other], key=lambda at: (offsets[at], items[at].size))
            assert 0 <= offsets[low] <= offsets[high] - items[low].size


def cut_up(seed, count, side=512):
    """A square that is cut into rectangles, so that they fit in `side`."""
    choose, parts = random.Random(seed), [(0, side, side)]
    while len(parts) < count:
        (at,) = choose.choices(
            range(len(parts)), [(end - start - 1) * (size - 1) for start, end, size in parts]
        )
        start, end, size = parts.pop(at)
        time, lower = choose.randrange(start + 1, end), choose.randrange(1, size)
        by_time, by_size = (
            [(start, time, size), (time, end, size)],
            [(start, end, lower), (start, end, size - lower)],
        )
        parts += choose.choice([by_time, by_size])
    return [Item(*part) for part in parts]


def least_size(items):
    """Every order of stacking is tried."""
    graph, sizes = graph_of(items), []
    for order in permutations(range(len(items))):
        tops = [0] * len(items)
        for at in order:
            tops[at] = max([tops[other] for other in graph[at]], default=0) + items[at].size
        sizes.append(max(tops))
    return min(sizes)


def search(items, capacity):
    problem = Problem([(item.start, item.end) for item in items], [item.size for item in items])
    return Search(problem, capacity, Hints(problem)).run(10**6, 10**9)


def test_the_search_misses_no_layout():
    choose = random.Random(0)
    for _ in range(60):
        starts = choose.choices(range(6), k=6)
        items = [Item(start, start + choose.randint(1, 4), choose.randint(1, 5)) for start in starts]
        size = least_size(items)
        offsets = search(items, size)
        assert_apart(items, offsets)
        assert max(offset + item.size for offset, item in zip(offsets, items, strict=True)) == size


@pytest.mark.parametrize("seed", range(40))
def test_the_search_finds_a_layout_with_no_waste(seed):
    items = cut_up(seed, 14, side=32)
    assert_apart(items, search(items, 32))


def test_a_bound_that_cannot_be_reached():
    items = [Item(*each) for each in ABOVE_THE_BOUND]
    assert live_bytes(items) == 4 and search(items, 4) is None
    assert pack(items, graph_of(items), 1).size == 5


@pytest.mark.parametrize("seed", range(4))
def test_the_search_beats_first_fit(seed):
    items = [Item(each.start, each.end, each.size * 16 - seed) for each in cut_up(seed, 150)] + [
        Item(3, 9, 0)
    ]
    graph = graph_of(items)
    offsets, size = packing = pack(items, graph, 16)
    assert_apart(items, offsets)
    assert not any(offset % 16 for offset in offsets)
    assert size <= 1.02 * 512 * 16 < pack_greedily(items, graph, 16).size
    assert pack(items, graph, 16) == packing


def test_a_miss_by_a_hair_gets_no_search():
    items = [*cut_up(0, 150), Item(0, 512, 10**7)]
    greedy = pack_greedily(items, graph_of(items), 1)
    assert greedy.size > live_bytes(items) and pack(items, graph_of(items), 1) == greedy
