"""The shape dialect: arithmetic on shapes, constraints on them, and regions that assume those."""

from collections.abc import Iterable, Mapping

from tenbuf.api import Bufferizable, DialectType, OpDef, Phase, Step, dialect_in_use, hookimpl

ON_DEMAND = "shape"
REPLACEABLE = True


@hookimpl
def tenbuf_ops() -> Iterable[OpDef]:
    from tenbuf_shape.ops import constraints, extents, functions

    return *constraints.OPS, *extents.OPS, *functions.OPS


@hookimpl
def tenbuf_types() -> Iterable[type[DialectType]]:
    from tenbuf_shape.ops.types import TYPES

    return TYPES


@hookimpl
def tenbuf_interfaces() -> Mapping[str, Bufferizable]:
    from tenbuf_func.bases import PlainFuncInterface, ReturnInterface

    return {"shape.func": PlainFuncInterface(), "shape.return": ReturnInterface()}


@hookimpl
def tenbuf_steps() -> Iterable[Step]:
    return [
        Step(
            "lower-shapes",
            Phase.NORMALIZE,
            "tenbuf_shape.transforms.lowering:lower_shapes",
            "Compute shapes of tensors with index arithmetic.",
            when=dialect_in_use("shape"),
        )
    ]
