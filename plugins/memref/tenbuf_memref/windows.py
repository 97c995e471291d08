"""Verifies the ops that name a window. It stands apart from `traits.py`, so that it can be compiled."""

from typing import Any

from tenbuf.api import Operation, Window, check_mixed, kept_axes, static_part


def check_window(op: Operation, whole: Any, part: Any) -> None:
    """Verify an op that takes a window of type `part` from type `whole`."""
    check_mixed(op, "offsets", "static_offsets", whole.rank)
    check_mixed(op, "sizes", "static_sizes", whole.rank)
    check_mixed(op, "strides", "static_strides", whole.rank)
    window = Window.of(op)
    offsets, sizes, strides = (
        static_part(window.offsets),
        static_part(window.sizes),
        static_part(window.strides),
    )
    op.require(whole.element is part.element, "must keep the element type")
    if kept_axes(sizes, part.shape) is None:
        raise op.error(f"has sizes that do not fit '{part}'")
    for axis, limit in enumerate(whole.shape):
        offset, size, stride = offsets[axis], sizes[axis], strides[axis]
        op.require((offset or 0) >= 0 and (size or 0) >= 0, "needs offsets and sizes that are not negative")
        if offset is None or not size or stride is None or limit is None:
            continue
        if max(offset, offset + (size - 1) * stride) >= limit:
            raise op.error(f"reaches out of bounds along axis {axis} of '{whole}'")
