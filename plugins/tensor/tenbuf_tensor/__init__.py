"""The tensor dialect."""

from tenbuf.api import OpDef, Pass, Phase, Step, hookimpl
from tenbuf_tensor.ops import assembly, bitcast, elements, generators, indexed, markers, reshapes, slices
from tenbuf_tensor.transforms import empties, placement, reads


@hookimpl
def tenbuf_ops() -> list[type[OpDef]]:
    families = (assembly, bitcast, elements, generators, indexed, markers, reshapes, slices)
    return [op for family in families for op in family.OPS]


@hookimpl
def tenbuf_steps() -> list[Step]:
    return [
        Step("resolve-sizes", Phase.PREPARE, empties.resolve_sizes, 10, optional=True),
        Step("read-tiles-from-carried", Phase.PREPARE, reads.read_tiles_from_carried, 15, optional=True),
        Step("hoist-reads", Phase.PREPARE, reads.hoist_reads, 20, optional=True),
        Step("untie-empties", Phase.PREPARE, empties.untie_empties, 40, optional=True),
        Step("place-values", Phase.PREPARE, placement.place_values, 60, optional=True),
        Step("warn-of-copies-in-loops", Phase.POST_ANALYSIS, reads.warn_of_copies_in_loops),
        Step("settle-inserts", Phase.POST_ANALYSIS, slices.settle_inserts),
    ]


@hookimpl
def tenbuf_retired_ops() -> dict[str, str]:
    return {"tensor.pack": "write 'linalg.pack'", "tensor.unpack": "write 'linalg.unpack'"}


@hookimpl
def tenbuf_passes() -> tuple[Pass, ...]:
    from tenbuf_tensor.transforms.passes import PASSES

    return PASSES
