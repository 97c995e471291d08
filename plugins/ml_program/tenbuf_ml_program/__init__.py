"""The ml_program dialect: globals, and functions that use them."""

from collections.abc import Iterable, Mapping

from tenbuf.api import Bufferizable, OpDef, Phase, Step, dialect_in_use, hookimpl

ON_DEMAND = "ml_program"
REPLACEABLE = True


@hookimpl
def tenbuf_ops() -> Iterable[type[OpDef]]:
    from tenbuf_ml_program.ops import functions, globals

    return *functions.OPS, *globals.OPS


@hookimpl
def tenbuf_interfaces() -> Mapping[str, Bufferizable]:
    from tenbuf_ml_program.transforms.globals import INTERFACES

    return INTERFACES


@hookimpl
def tenbuf_steps() -> Iterable[Step]:
    return (
        Step(
            "lower-ml-program-functions",
            Phase.NORMALIZE,
            "tenbuf_ml_program.transforms.functions:lower_functions",
            "Turn ml_program's functions into func.func.",
            when=dialect_in_use("ml_program"),
        ),
        Step(
            "lower-ml-program-globals",
            Phase.NORMALIZE,
            "tenbuf_ml_program.transforms.globals:lower_globals",
            "Turn ml_program's globals into memref.global.",
            when=dialect_in_use("ml_program"),
        ),
    )
