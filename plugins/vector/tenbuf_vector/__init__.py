"""The vector dialect."""

from collections.abc import Iterable, Mapping

from tenbuf.api import OpDef, hookimpl

ON_DEMAND = "vector"


@hookimpl
def tenbuf_ops() -> Iterable[type[OpDef]]:
    from tenbuf_vector.ops import loads, masks, parts, reductions, shapes, transfers

    return [op for part in (transfers, loads, masks, reductions, parts, shapes) for op in part.OPS]


@hookimpl
def tenbuf_retired_ops() -> Mapping[str, str]:
    return {
        "vector.splat": "write 'vector.broadcast'",
        "vector.extractelement": "write 'vector.extract'",
        "vector.insertelement": "write 'vector.insert'",
    }
