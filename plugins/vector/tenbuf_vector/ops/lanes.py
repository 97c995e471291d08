"""The NumPy meaning of moving a block of lanes between a vector and a tensor or memref."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tenbuf.api import memory, np


class Lanes:
    """A block with `sizes` along rising `axes` of an array. Past the end, lanes are off if `clipped`."""

    def __init__(self, axes: tuple[int, ...], sizes: tuple[int, ...], clipped: tuple[bool, ...]) -> None:
        self.axes, self.sizes, self.clipped = axes, sizes, clipped
        self._extents = tuple(zip(axes, sizes, strict=True))

    @classmethod
    def trailing(cls, rank: int, sizes: tuple[int, ...]) -> Lanes:
        return cls(tuple(range(rank - len(sizes), rank)), sizes, (False,) * len(sizes))

    def _view(self, array: Any, origin: Sequence[Any]) -> Any:
        """The whole block within `array`, if all of it is in bounds."""
        subscript: list[Any] = [*map(int, origin), ...]
        for axis, size in self._extents:
            start = subscript[axis]
            subscript[axis] = slice(start, start + size)
        try:
            view = array[tuple(subscript)]
        except IndexError:
            return None
        # NumPy cuts a slice short at the end, and counts a negative index from there.
        return view if view.shape[: len(self.sizes)] == self.sizes and min((0, *origin)) == 0 else None

    def _points(self, shape: Sequence[int], origin: Sequence[Any], mask: Any) -> tuple[Any, tuple[Any, ...]]:
        """Which lanes are on, and the subscript of their elements."""
        active = np.ones(self.sizes, bool) if mask is None else mask.reshape(self.sizes)
        places = list(origin)
        for axis, steps, is_clipped in zip(self.axes, np.indices(self.sizes), self.clipped, strict=True):
            places[axis] = origin[axis] + steps
            if is_clipped:
                active = active & (places[axis] < shape[axis])
        chosen = [np.broadcast_to(place, self.sizes)[active] for place in places]
        return active, memory.checked_index(shape[: len(origin)], chosen)

    def read(self, array: Any, origin: Sequence[Any], mask: Any, padding: Any) -> Any:
        if mask is None and (view := self._view(array, origin)) is not None:
            return view.copy()
        active, points = self._points(array.shape, origin, mask)
        block = np.full(self.sizes + array.shape[len(origin) :], padding, array.dtype)
        block[active] = array[points]
        return block

    def write(self, array: Any, origin: Sequence[Any], mask: Any, block: Any) -> None:
        if mask is None and (view := self._view(array, origin)) is not None:
            view[...] = block
            return
        active, points = self._points(array.shape, origin, mask)
        if active.any():
            array[points] = block[active] if origin else block


def linear_points(shape: Sequence[int], origin: Sequence[Any], steps: Any) -> tuple[Any, ...]:
    """The subscript of the elements that lie `steps` after `origin` in row-major order."""
    start, count = 0, 1
    for index, size in zip(origin, shape, strict=True):
        start, count = start * size + index, count * size
    (flat,) = memory.checked_index([count], [start + steps.astype(np.int64)])
    return tuple(np.unravel_index(flat, shape)) if shape and count else (flat,) * len(shape)
