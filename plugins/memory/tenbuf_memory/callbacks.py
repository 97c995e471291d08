"""Hands bufferization's allocations, copies and frees to the caller's callbacks.

It comes last, so that every other step still sees the ops that it knows.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tenbuf.api import Operation, OptionError, Run, Value
from tenbuf.api.analysis import is_deallocation


class ProgramsFrees(set[Operation]):
    """Dialect state: the frees that the program had before bufferization."""


def note_programs_frees(run: Run) -> None:
    run.state(ProgramsFrees).update(filter(is_deallocation, run.module.op.walk()))


def apply_callbacks(run: Run) -> None:
    options = run.options
    for op in run.module.op.walk():
        if options.allocate and run.buffers.allocates(op) and op.result in run.owned:
            type_ = op.result.type
            buffer = _call(run, op, "allocate", options.allocate, type_, op.operands.copy())
            if not isinstance(buffer, Value) or buffer.type is not type_:
                raise OptionError(f"the callback 'allocate' gave {buffer!r} for a '{type_}'", op.location)
            op.replace([buffer])
        elif options.copy and op in run.reasons and not op.results and run.buffers.copied(op):
            _call(run, op, "copy", options.copy, *op.operands)
            op.erase()
        elif options.free and is_deallocation(op) and op not in run.state(ProgramsFrees):
            _call(run, op, "free", options.free, *op.operands)
            op.erase()


def _call(run: Run, op: Operation, name: str, callback: Callable[..., Any], *arguments: Any) -> Any:
    builder = run.builder().before(op)
    builder.is_checked = True
    try:
        return callback(builder, *arguments)
    except Exception as error:
        cause = f"{type(error).__name__}: {getattr(error, 'message', error)}"
        raise OptionError(f"the callback '{name}' failed: {cause}", op.location) from error
