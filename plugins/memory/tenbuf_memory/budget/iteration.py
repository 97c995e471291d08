"""What one iteration of a loop over slices computes, found by passing needs from consumers to producers."""

from __future__ import annotations

from typing import Final, NamedTuple

from tenbuf_memory.budget.boxes import Box, Range, contains, hull, is_dynamic, part_of, with_range
from tenbuf_memory.budget.graph import Node, Tensor
from tenbuf_memory.budget.indexing import FOREVER, Indexing, Need, Tile

MAX_TILES: Final = 4  # of one op in one iteration, as when a product is read through several slices


class Slicing(NamedTuple):
    """A loop that cuts `axis` into slices of `size`. The last may be shorter."""

    axis: Range
    size: int

    def trips(self) -> int:
        return -(-self.axis.size // self.size)


class Output(NamedTuple):
    """An op whose results outlive the loop. Each iteration makes `step` along an axis of its domain."""

    node: Node
    indexing: Indexing
    axis: int
    step: int

    def accumulates(self) -> bool:
        """Whether the axis is a reduction, so that each iteration carries on from the last one's results."""
        return self.axis == self.indexing.reduction


class Instance(NamedTuple):
    node: Node
    tile: Tile


class Iteration:
    """Is told of the ops from the last to the first."""

    def __init__(self, slicing: Slicing, number: int) -> None:
        self.slicing, self.number = slicing, number
        self.instances: list[Instance] = []  # the last op first
        self.needs: dict[Tensor, list[Need]] = {}
        self.lasting = FOREVER  # for how many iterations, from this one, the tiles only move

    def share(self, output: Output) -> Box:
        """The part of an output's domain that this iteration makes. The last takes all that is left."""
        domain, start = output.indexing.domain, self.number * output.step
        axis = domain[output.axis]
        is_last = self.number == self.slicing.trips() - 1 and not is_dynamic(axis)
        size = axis.size - start if is_last else output.step
        return with_range(domain, output.axis, part_of(axis, start, size, output.step))

    def stays_in_share(self, output: Output, result: int, reads: list[Box]) -> bool:
        """Whether these reads, and the write of an output's result, lie where no other iteration writes.

        A tile may be wider than its share, as that of an insert whose stride does not divide the step is.
        """
        share = self.share(output)
        tile = output.indexing.tile(share)
        return tile.domain == share and all(contains(tile.results[result], box) for box in reads)

    def tiles_for(self, node: Node, indexing: Indexing) -> list[Tile]:
        """A tile of the node for each part of it that the later ops read."""
        tiles: list[Tile] = []
        for at, result in enumerate(node.results):
            for need in self.needs.get(result, ()):
                tiles.append(need.tile_of(indexing, at))
        return tiles

    def add(self, node: Node, indexing: Indexing, tiles: list[Tile], output: Output | None) -> list[Tile]:
        """Returns the tiles that the node gets: those from `tiles_for` and its share, merged."""
        if output is not None:
            tiles = [*tiles, indexing.tile(self.share(output))]
        merged = _merged(indexing, tiles) if len(tiles) > 1 else tiles
        for tile in merged:
            self.instances.append(Instance(node, tile))
            self.lasting = min(self.lasting, tile.iterations)
            for slot, need in enumerate(tile.needs):
                operand = node.operands[slot]
                if operand is not None and need is not None:
                    self.needs.setdefault(operand, []).append(need)
        return merged


def _merged(indexing: Indexing, given: list[Tile]) -> list[Tile]:
    """Two tiles become one unless that would compute more."""
    tiles: list[Tile] = []
    for new in dict.fromkeys(given):
        for old in tiles.copy():
            both = old
            if not contains(old.domain, new.domain):
                both = indexing.tile(hull(old.domain, new.domain, indexing.domain))
            if both.points <= old.points + new.points or len(tiles) == MAX_TILES:
                new = both
                tiles.remove(old)
        tiles.append(new)
    return tiles
