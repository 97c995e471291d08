"""The linalg dialect."""

from collections.abc import Iterable, Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any

from tenbuf.api import OpDef, Pass, Phase, Run, Step, hookimpl, op_in_use
from tenbuf_linalg import service
from tenbuf_linalg.transforms.refills import fills_and_constants, refill_shared_fills
from tenbuf_linalg.transforms.sinking import sink_producers
from tenbuf_linalg.transforms.splats import fill_large_splats

if TYPE_CHECKING:
    from tenbuf_linalg.transforms.pad_hoisting.driver import CannotHoist, Hoisted, hoist_padding

__all__ = ["CannotHoist", "Hoisted", "hoist_padding"]

ON_DEMAND = "linalg"


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    return getattr(import_module("tenbuf_linalg.transforms.pad_hoisting.driver"), name)


@hookimpl
def tenbuf_ops() -> Iterable[type[OpDef] | OpDef]:
    """The commonest come first, since a file loads only those up to the last that it needs."""
    from tenbuf_linalg.ops import generic, table

    yield from generic.OPS
    yield from table.named_ops()
    for family in ("softmax", "packing", "winograd"):
        yield from import_module(f"tenbuf_linalg.ops.{family}").OPS


@hookimpl
def tenbuf_services() -> Mapping[str, Any]:
    return {"fill": service.fill, "map": service.map_elements, "tabulate": service.tabulate}


@hookimpl
def tenbuf_retired_ops() -> Mapping[str, str]:
    transposed = {
        f"linalg.{product}_transpose_{side}": f"write 'linalg.{product}' with `indexing_maps`"
        for product in ("matmul", "batch_matmul")
        for side in "ab"
    }
    return {
        **transposed,
        "linalg.elemwise_unary": "write 'linalg.elementwise'",
        "linalg.elemwise_binary": "write 'linalg.elementwise'",
        "linalg.init_tensor": "write 'tensor.empty'",
    }


def _has_op_with(run: Run, hook: str) -> bool:
    names = run.overriding(hook)
    return bool(run.ops(lambda kind: kind.name in names))


def _has_moves(run: Run) -> bool:
    """A splat constant is a broadcast too."""
    return _has_op_with(run, "rearranges") or bool(fills_and_constants(run))


@hookimpl
def tenbuf_steps() -> Iterable[Step]:
    return (
        Step(
            "hoist-padding",
            Phase.NORMALIZE,
            "tenbuf_linalg.transforms.pad_hoisting:run_step",
            "With --hoist-padding, pad tiles outside their loops.",
            when=lambda run: run.options.hoist_padding,
        ),
        Step(
            "fold-moves",
            Phase.SIMPLIFY,
            "tenbuf_linalg.transforms.move_folding.driver:fold_moves",
            "Fold transposes, broadcasts and copies into their readers.",
            after="hoist-reads",
            before="refill-shared-fills",
            optional=True,
            when=_has_moves,
        ),
        Step(
            "fuse-elementwise",
            Phase.SIMPLIFY,
            "tenbuf_linalg.transforms.fusion:fuse_elementwise",
            "Merge elementwise generics where that lowers the peak.",
            after="fold-moves",
            before="refill-shared-fills",
            optional=True,
            when=op_in_use("linalg.generic"),
        ),
        Step(
            "widen-in-readers",
            Phase.SIMPLIFY,
            "tenbuf_linalg.transforms.widening:widen_in_readers",
            "Keep a shared mask or table in its narrow form.",
            after="fuse-elementwise",
            before="refill-shared-fills",
            optional=True,
            when=op_in_use("linalg.generic"),
        ),
        Step(
            "fill-large-splats",
            Phase.SIMPLIFY,
            fill_large_splats,
            "Make a large splat constant a fill, not a global.",
            after="fold-moves",
            before="refill-shared-fills",
            optional=True,
        ),
        Step(
            "refill-shared-fills",
            Phase.SIMPLIFY,
            refill_shared_fills,
            "Repeat a shared fill for each op that would copy it.",
            after="hoist-reads",
            before="untie-empties",
            optional=True,
        ),
        Step(
            "trim-fills",
            Phase.SIMPLIFY,
            "tenbuf_linalg.transforms.partial_fills:trim_fills",
            "Fill only what no insert overwrites.",
            after="refill-shared-fills",
            before="untie-empties",
            optional=True,
            when=lambda run: _has_op_with(run, "inserted"),
        ),
        Step(
            "sink-producers",
            Phase.SIMPLIFY,
            sink_producers,
            "Move fills, and ops on weights alone, down to their use.",
            after="untie-empties",
            optional=True,
        ),
        Step(
            "convert-in-place",
            Phase.MEMORY,
            "tenbuf_linalg.transforms.conversions:convert_in_place",
            "Convert between types of one width in one buffer.",
            before="deallocate",
            optional=True,
            when=lambda run: len({buffer.type.element for buffer in run.owned}) > 1,
        ),
    )


@hookimpl
def tenbuf_passes() -> Iterable[Pass]:
    from tenbuf_linalg.transforms import pad_hoisting

    summary = "Pad tiles once, ahead of the loops that use them."
    return [Pass("hoist-padding", summary, pad_hoisting.run_pass, pad_hoisting.HoistPaddingOptions)]
