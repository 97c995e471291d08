"""How to go through a loop nest with whole arrays, once its operands' shapes are known."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache
from typing import Any

from tenbuf.api import AffineMap, memory, np
from tenbuf_linalg.ops.loop_nests import CACHE_SIZE, Linear, LoopNest, linear_form, separated_loops

CHUNK_POINTS = 1 << 17  # bounds the temporaries of a reduction


class Schedule:
    """Splits the loops into `parallel` ones, which NumPy runs at once, and `sequential` ones.

    The iterations of a parallel loop touch different elements of every output. In a matmul, m and n are
    parallel and k is sequential. An operand's view has an axis for each sequential loop and then for each
    parallel one, of size 1 where the loop does not index the operand.
    """

    def __init__(self, nest: LoopNest, shapes: Sequence[Sequence[int]], input_count: int) -> None:
        self.nest = nest
        self.trips = [along[0] for along in nest.sizes(shapes)]
        for loop, along in enumerate(nest.sizes(shapes)):
            if len(set(along)) > 1:
                raise memory.Fault(f"has operands of sizes {along} along loop {loop}")
        self.is_empty = 0 in self.trips
        outputs = nest.maps[input_count:]
        apart = set(range(len(self.trips))).intersection(*map(separated_loops, outputs))
        self.parallel = [loop for loop, count in enumerate(self.trips) if loop in apart or count == 1]
        self.sequential = [loop for loop in range(len(self.trips)) if loop not in self.parallel]
        self.order = self.sequential + self.parallel
        self.shape = tuple(self.trips[loop] for loop in self.order)
        # Whether the outputs are indexed linearly, and by parallel loops alone.
        self.accumulates = all(
            form is not None and form.factors.keys().isdisjoint(self.sequential)
            for map_ in outputs
            for form in map(linear_form, map_.results)
        )
        self.views = [] if self.is_empty else list(map(self._viewer, nest.maps, shapes))

    @cached_property
    def point(self) -> Sequence[Any]:
        """Each loop's positions, along its own axis of the views."""
        grids = np.indices(self.shape, np.int64, sparse=True)
        return [grids[self.order.index(loop)] for loop in range(len(self.order))]

    def _viewer(self, map_: AffineMap, shape: Sequence[int]) -> Callable[[Any], Any]:
        dims = map_.dims
        if dims is not None and len(set(dims)) == len(dims):
            axes = [dims.index(loop) for loop in self.order if loop in dims]
            spread = (*[slice(None) if loop in dims else None for loop in self.order], ...)
            return lambda array: array.transpose(axes)[spread]
        forms = [form for form in map(linear_form, map_.results) if form is not None]
        if len(forms) < len(shape):
            return lambda array: array[memory.checked_index(shape, map_.evaluate(self.point))]
        memory.checked_index(shape, [np.array(self._extremes(form)) for form in forms])
        corner = tuple(slice(form.offset, None) for form in forms)
        factors = [[form.factors.get(loop, 0) for form in forms] for loop in self.order]
        sizes = [count if any(row) else 1 for count, row in zip(self.shape, factors, strict=True)]

        def view(array: Any) -> Any:
            strides = [sum(map(int.__mul__, row, array.strides)) for row in factors]
            raw = array[corner].view(f"V{array.itemsize}")  # as_strided knows only NumPy's own dtypes
            return np.lib.stride_tricks.as_strided(raw, sizes, strides).view(array.dtype)

        return view

    def _extremes(self, form: Linear) -> list[int]:
        reaches = [factor * (self.trips[loop] - 1) for loop, factor in form.factors.items()]
        return [form.offset + sum(pick(reach, 0) for reach in reaches) for pick in (min, max)]

    def chunks(self) -> Iterator[tuple[tuple[slice, ...], tuple[int, ...]]]:
        """The sequential loops in chunks, in order: slices of the views' first axes, and their shape."""
        shape, last = self.shape, len(self.sequential) - 1
        if math.prod(shape) <= CHUNK_POINTS:
            yield (), shape
            return
        axis = next((axis for axis in range(last) if math.prod(shape[axis + 1 :]) <= CHUNK_POINTS), last)
        inner = shape[axis + 1 :]
        length = max(1, CHUNK_POINTS // math.prod(inner))
        for outer in np.ndindex(shape[:axis]):
            for start in range(0, shape[axis], length):
                stop = min(start + length, shape[axis])
                slices = (*[slice(at, at + 1) for at in outer], slice(start, stop))
                yield slices, (*[1] * axis, stop - start, *inner)


schedule_of = lru_cache(maxsize=CACHE_SIZE)(Schedule)
