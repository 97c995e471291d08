"""Turns a large splat constant that no reader could take as a scalar into a fill, so that it is no global."""

from __future__ import annotations

from tenbuf.api import Run, enclosing_scope
from tenbuf_linalg.transforms.refills import fills_and_constants, refill, splat_element
from tenbuf_tensor.build import empty_like

LARGE = 2**20  # bytes; a smaller global costs less than filling a buffer on each call


def fill_large_splats(run: Run) -> None:
    for op in fills_and_constants(run):
        if op.operands or not op.result.users or op.result.type.estimated_bytes < LARGE:
            continue
        if (element := splat_element(op.result)) is not None and enclosing_scope(op).kind.is_function:
            b = run.builder().before(op)
            op.replace([refill(b, element, empty_like(b, op.result))])
