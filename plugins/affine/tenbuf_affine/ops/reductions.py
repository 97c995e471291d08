"""The kinds of reduction that `affine.parallel`, `memref.atomic_rmw` and the vector ops share."""

import math
from typing import Any

from tenbuf.api import EnumProperty, FloatAttr, FloatType, IntegerAttr, Machine

KIND = EnumProperty(
    "addf addi andi assign maximumf maxnumf maxs maxu minimumf minnumf mins minu mulf muli ori xori"
)


def combiner_of(kind: str) -> str | None:
    """The arith op that combines two values, without its dialect. `assign` has none."""
    return None if kind == "assign" else f"{kind}i" if kind in ("maxs", "maxu", "mins", "minu") else kind


def neutral_element(combiner: str, type: Any, machine: Machine) -> Any:
    """The value that a reduction with this arith op starts from."""
    if isinstance(type, FloatType):
        floats = {"addf": 0.0, "mulf": 1.0, "minimumf": math.inf, "maximumf": -math.inf}
        return machine.constant(FloatAttr.of(floats.get(combiner, math.nan), type))
    half = 1 << (type.width - 1)
    integers = {"muli": 1, "andi": -1, "minui": -1, "minsi": half - 1, "maxsi": -half}
    return machine.constant(IntegerAttr(integers.get(combiner, 0), type))
