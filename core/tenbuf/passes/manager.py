"""Named passes, and running a list of them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple, TypeVar

from tenbuf.errors import PluginError, VerifyError, blame
from tenbuf.ir.nodes import Operation
from tenbuf.ir.symbols import Symbols
from tenbuf.ir.verifier import verify
from tenbuf.limits import bulk_work
from tenbuf.module import Module

ANY_OP = "any"
NO_EFFECT = "Accepted for mlir-opt's sake; has no effect."
Default = TypeVar("Default")


class Pass(NamedTuple):
    """`run(module, op, options)` works on `op`: the module's own op, or one that a nested pipeline picked.

    `options` is a frozen dataclass; a field `num_loops` is spelled `num-loops`, and `option` describes one.
    A pass that `needs_module` cannot be nested in a function.
    """

    name: str
    summary: str
    run: Callable[[Module, Operation, Any], object]
    options: type | None = None
    needs_module: bool = False


def option(default: Default, help: str) -> Default:
    """A field of a pass's options, with its line in `tenbuf opt --help`."""
    from dataclasses import field

    return field(default=default, metadata={"help": help})


class Stage(NamedTuple):
    """A pass, with a value for each of its options."""

    definition: Pass
    options: Any


class Nest(NamedTuple):
    """A pipeline for each op of this name that lies directly in the current one."""

    anchor: str
    pipeline: Pipeline


Pipeline = Sequence[Stage | Nest]
Watcher = Callable[[Pass, "Operation"], AbstractContextManager[object]]


@bulk_work
def run_pipeline(
    module: Module, pipeline: Pipeline, watch: Watcher = lambda *_: nullcontext(), *, verify_each: bool = True
) -> None:
    """Works in place, so give it a module that can be dropped on failure. `watch` wraps each pass."""

    def run(op: Operation, item: Stage | Nest) -> None:
        if op.kind.is_symbol_table:
            module.symbols = Symbols()
        if isinstance(item, Nest):
            for inner in _picked(op, item.anchor):
                for each in item.pipeline:
                    run(inner, each)
            return
        definition = item.definition
        provider = module.context.providers["pass", definition.name]
        with watch(definition, op), blame(provider, f"in its pass '{definition.name}'", op.location):
            definition.run(module, op, item.options)

    sound: set[object] = set()
    for count, item in enumerate(pipeline, 1):
        run(module.op, item)
        try:
            if verify_each or count == len(pipeline):
                verify(module.op, sound)
        except VerifyError as error:
            name = f"{item.anchor}(...)" if isinstance(item, Nest) else item.definition.name
            culprit = f"'{name}'" if verify_each else "the pipeline"
            raise PluginError(f"{culprit} left invalid IR: {error.message}", error.location) from None


def _picked(op: Operation, anchor: str) -> list[Operation]:
    children = (inner for region in op.regions for block in region.blocks for inner in block)
    return [inner for inner in children if inner.kind.is_isolated and anchor in (inner.name, ANY_OP)]
