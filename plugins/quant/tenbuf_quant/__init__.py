"""The quant dialect: quantized types and the casts between them and numbers."""

from collections.abc import Iterable

from tenbuf.api import DialectType, OpDef, Phase, Step, dialect_in_use, hookimpl

ON_DEMAND = "quant"
REPLACEABLE = True


@hookimpl
def tenbuf_ops() -> Iterable[type[OpDef]]:
    from tenbuf_quant.ops.casts import OPS

    return OPS


@hookimpl
def tenbuf_types() -> Iterable[type[DialectType]]:
    from tenbuf_quant.ops.types import TYPES

    return TYPES


@hookimpl
def tenbuf_steps() -> Iterable[Step]:
    return [
        Step(
            "lower-quantized-tensors",
            Phase.NORMALIZE,
            "tenbuf_quant.transforms.storage:lower_quantized_tensors",
            "Hold quantized tensors in their storage type.",
            when=dialect_in_use("quant"),
        )
    ]
