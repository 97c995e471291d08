"""What a plugin may register. Each hook is optional, and is called once per context."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import pluggy

from tenbuf.bufferization.interface import BufferizableOpInterface
from tenbuf.bufferization.steps import Step
from tenbuf.passes.manager import Pass
from tenbuf.plugins.definition import OpDef
from tenbuf.plugins.generic import GenericOp
from tenbuf.text.dialects import DialectAttr, DialectType

PROJECT = "tenbuf"
hookspec = pluggy.HookspecMarker(PROJECT)
hookimpl = pluggy.HookimplMarker(PROJECT)  # marks a registration hook, such as `tenbuf_ops`


@hookspec
def tenbuf_ops() -> Iterable[type[OpDef] | OpDef] | Mapping[str, GenericOp] | None:
    """Op definitions, or a table of ready-made ones by name.

    One that also has the hooks of `BufferizableOpInterface` bufferizes itself.
    """


@hookspec
def tenbuf_interfaces() -> Mapping[str, BufferizableOpInterface] | None:
    """How to bufferize ops, by name, that another plugin defines or that appear only in generic form."""


@hookspec
def tenbuf_meanings() -> Mapping[str, object] | None:
    """What the definition of such an op leaves unsaid, by op name.

    Each is an object with some of these members of `OpDef`: `evaluate`, `effect`, `effect_of`, `hazard`,
    `hazard_of`, `access`, `capture`, `synchronization`, `tag`, `dimension`, `is_terminator` and `is_view`.
    """


@hookspec
def tenbuf_types() -> Iterable[type[DialectType]] | None:
    """The classes of `!dialect.name<...>`."""


@hookspec
def tenbuf_attributes() -> Iterable[type[DialectAttr]] | None:
    """The classes of `#dialect.name<...>`."""


@hookspec
def tenbuf_steps() -> Iterable[Step] | None:
    """Work that every bufferization does, before the analysis, after it, or after the rewrite."""


@hookspec
def tenbuf_passes() -> Iterable[Pass] | None:
    """Passes for `tenbuf opt`. Called only once a pass is needed, so import their modules in here."""


@hookspec
def tenbuf_services() -> Mapping[str, Any] | None:
    """Ops that the core must build but cannot name.

    "constant": `(builder, attribute) -> Value`. "jump": `(builder, block, values) -> Operation`.
    "function": `(builder, name, argument_types, body) -> Operation`, for the test kit.
    "buffers": a `BufferOps`, which allocates, copies and frees.
    """


@hookspec
def tenbuf_retired_ops() -> Mapping[str, str] | None:
    """For each op name that MLIR once had, what to write now."""
