"""What slices and inserts do with each operand.

Steps ask these hooks dozens of times for each op, so they are plain functions, which can be compiled.
"""

from __future__ import annotations

from typing import Final

from tenbuf.api import Alias, Operation, Value, Window

SOURCE: Final = 0
DEST: Final = 1  # of an insert
_RESULT: Final = Alias(0)


def buffer_window(op: Operation, part: Value) -> Window:
    """MLIR 22 crashes on a subview that drops an axis with a stride, which means nothing on one element."""
    window = Window.of(op)
    if len(window.sizes) == part.type.rank or window.strides.count(1) == len(window.strides):
        return window
    pairs = zip(window.sizes, window.strides, strict=True)
    return window._replace(strides=tuple([1 if size == 1 else stride for size, stride in pairs]))


def sliced_window(op: Operation, index: int) -> Window:
    return buffer_window(op, op.result)


def is_source(op: Operation, index: int) -> bool:
    return index == SOURCE


def is_dest(op: Operation, index: int) -> bool:
    return index == DEST


def source_slot(op: Operation) -> int:
    return SOURCE


def written_window(op: Operation, index: int) -> Window | None:
    return Window.of(op) if index == DEST else None


def updated_result(op: Operation, index: int) -> Alias | None:
    return _RESULT if index == DEST else None
