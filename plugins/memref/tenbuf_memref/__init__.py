"""The memref dialect, and the ops with which the core allocates, copies and frees."""

from collections.abc import Iterable, Mapping
from importlib import import_module
from typing import Any

from tenbuf.api import OpDef, hookimpl
from tenbuf_memref.service import Buffers

ON_DEMAND = "memref"
# The commonest come first, since a file loads only those up to the last that it needs.
FAMILIES = "allocation elements views queries reshapes"


@hookimpl
def tenbuf_ops() -> Iterable[type[OpDef] | OpDef]:
    for family in FAMILIES.split():
        yield from import_module(f"tenbuf_memref.ops.{family}").OPS


@hookimpl
def tenbuf_services() -> Mapping[str, Any]:
    return {"buffers": Buffers()}


@hookimpl
def tenbuf_retired_ops() -> Mapping[str, str]:
    return {"memref.tensor_store": "write 'bufferization.materialize_in_destination'"}
