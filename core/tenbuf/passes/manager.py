"""Named passes, and running a list of them."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from tenbuf.ir.nodes import Operation
    from tenbuf.module import Module


class Pass(NamedTuple):
    """`run(module, op, options)` works on `op`: the module's own op, or one that a nested pipeline picked.

    `options` is a frozen dataclass; a field `num_loops` is spelled `num-loops`.
    """

    name: str
    summary: str
    run: Callable[[Module, Operation, Any], object]
    options: type | None = None
