"""The tensor dialect."""

from tenbuf.api import OpDef, Phase, Step, hookimpl

from tenbuf_tensor import assembly, bitcast, elements, generators, indexed, reshapes, slices


@hookimpl
def tenbuf_ops() -> list[type[OpDef]]:
    families = (assembly, bitcast, elements, generators, indexed, reshapes, slices)
    return [op for family in families for op in family.OPS]


@hookimpl
def tenbuf_steps() -> list[Step]:
    return [
        Step("settle-inserts", Phase.POST_ANALYSIS, slices.settle_inserts),
    ]


@hookimpl
def tenbuf_retired_ops() -> dict[str, str]:
    return {"tensor.pack": "write 'linalg.pack'", "tensor.unpack": "write 'linalg.unpack'"}
