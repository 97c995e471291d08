"""The arith, math, index and ub dialects."""

from collections.abc import Iterable, Mapping
from importlib import import_module
from typing import Any

from tenbuf.api import OpDef, Pass, hookimpl
from tenbuf_arith.ops.constants import build_constant

ON_DEMAND = "arith math index ub"
# The commonest come first, since a file loads only those up to the last that it needs.
FAMILIES = "constants float_ops integer_ops select casts math_ops ub_ops index_ops"


@hookimpl
def tenbuf_ops() -> Iterable[type[OpDef] | OpDef]:
    for family in FAMILIES.split():
        yield from import_module(f"tenbuf_arith.ops.{family}").OPS


@hookimpl
def tenbuf_services() -> Mapping[str, Any]:
    return {"constant": build_constant}


@hookimpl
def tenbuf_passes() -> Iterable[Pass]:
    from tenbuf_arith.transforms.elementwise_to_linalg import PASSES

    return PASSES
