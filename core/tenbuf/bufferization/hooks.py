"""Looks up each kind of op once, since compiled code pays for each question that it puts to Python."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Final, final

from tenbuf.bufferization.interface import Bufferizable, RegionBranch
from tenbuf.ir.definition import OpKind
from tenbuf.ir.nodes import Operation

if TYPE_CHECKING:
    from tenbuf.bufferization.run import Run

_DEFAULTS: Final = Bufferizable()
_BY_EDGES: Final = RegionBranch()  # for a loop or a branch that has no interface of its own


@final
class Hooks:
    """The traits of a kind of op, and the hooks of its interface. An optional hook may be None: the default.

    With no interface, the op is a plain terminator, or stays on tensors.
    """

    def __init__(self, kind: OpKind, interface: Bufferizable | None) -> None:
        self.kind, self.has_interface = kind, interface is not None
        self.interface = interface = _DEFAULTS if interface is None else interface
        self.is_terminator, self.is_call = bool(kind.is_terminator), bool(kind.is_call)
        self.is_scope = bool(kind.is_function or kind.is_symbol_table)
        self.has_flow, self.is_branch = bool(kind.flow), bool(kind.flow.is_branch)
        self.is_loop, self.is_parallel = bool(kind.flow.is_loop), bool(kind.flow.is_parallel)
        self.is_while_like = bool(kind.flow.is_while_like)
        self.reads, self.writes, self.aliasing = interface.reads, interface.writes, interface.aliasing
        self.elementwise, self.bufferize = interface.elementwise, interface.bufferize
        self.window = _own(interface, "window")
        self.inserted = _own(interface, "inserted")
        self.accepts = _own(interface, "accepts")
        self.consumes = _own(interface, "consumes")
        self.escapes = _own(interface, "escapes")
        self.discards = _own(interface, "discards")
        self.materializes = _own(interface, "materializes")
        self.origin = _own(interface, "origin")
        self.is_fill = _own(interface, "is_fill")
        self.buffer_type = _own(interface, "buffer_type")


def _own(interface: Bufferizable, hook: str) -> Callable[..., Any] | None:
    found: Callable[..., Any] = getattr(interface, hook)
    return found if interface.overrides(hook) else None


@final
class HookTable:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._selected: dict[OpKind, Hooks] = {}
        self._left_out: dict[OpKind, Hooks] = {}
        self._latest: Hooks | None = None  # An op is asked several things in a row.

    def of(self, op: Operation) -> Hooks:
        if not self._run.selects(op):
            return self.without_interface(op)
        if self._latest is not None and self._latest.kind is op.kind:
            return self._latest
        found = self._selected.get(op.kind)
        if found is None:
            self._run.update_interfaces()
            interface = self._run.interfaces.get(op.name, _BY_EDGES if op.kind.flow else None)
            found = self._selected[op.kind] = Hooks(op.kind, interface)
        self._latest = found
        return found

    def without_interface(self, op: Operation) -> Hooks:
        found = self._left_out.get(op.kind)
        if found is None:
            found = self._left_out[op.kind] = Hooks(op.kind, None)
        return found
