"""The arith, math, index and ub dialects."""

from collections.abc import Iterable, Mapping
from typing import Any

from tenbuf.api import OpDef, Pass, hookimpl
from tenbuf_arith.ops.casts import CASTS
from tenbuf_arith.ops.constants import Constant, build_constant
from tenbuf_arith.ops.float_ops import FLOAT_OPS
from tenbuf_arith.ops.index_ops import INDEX_OPS
from tenbuf_arith.ops.integer_ops import INTEGER_OPS
from tenbuf_arith.ops.math_ops import MATH_OPS
from tenbuf_arith.ops.select import Select
from tenbuf_arith.ops.ub_ops import UB_OPS


@hookimpl
def tenbuf_ops() -> Iterable[OpDef]:
    return (Constant(), Select(), *INTEGER_OPS, *FLOAT_OPS, *CASTS, *MATH_OPS, *INDEX_OPS, *UB_OPS)


@hookimpl
def tenbuf_services() -> Mapping[str, Any]:
    return {"constant": build_constant}


@hookimpl
def tenbuf_passes() -> Iterable[Pass]:
    from tenbuf_arith.transforms.elementwise_to_linalg import PASSES

    return PASSES
