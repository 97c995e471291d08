"""The memref dialect, and the ops with which the core allocates, copies and frees."""

from collections.abc import Iterable, Mapping
from typing import Any

from tenbuf.api import OpDef, hookimpl
from tenbuf_memref.ops import allocation, elements, queries, reshapes, views
from tenbuf_memref.service import Buffers


@hookimpl
def tenbuf_ops() -> Iterable[type[OpDef]]:
    return [op for family in (allocation, elements, queries, views, reshapes) for op in family.OPS]


@hookimpl
def tenbuf_services() -> Mapping[str, Any]:
    return {"buffers": Buffers()}


@hookimpl
def tenbuf_retired_ops() -> Mapping[str, str]:
    return {"memref.tensor_store": "write 'bufferization.materialize_in_destination'"}
