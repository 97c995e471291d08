"""The linalg dialect."""

from collections.abc import Iterable

from tenbuf.api import OpDef, Phase, Step, hookimpl

from tenbuf_linalg.generic import Generic, LoopIndex, Map, Reduce, Yield
from tenbuf_linalg.packing import Pack, Unpack
from tenbuf_linalg.refills import refill_shared_fills
from tenbuf_linalg.sinking import sink_producers
from tenbuf_linalg.softmax import Softmax
from tenbuf_linalg.table import named_ops
from tenbuf_linalg.winograd import FilterTransform, InputTransform, OutputTransform


@hookimpl
def tenbuf_ops() -> Iterable[type[OpDef] | OpDef]:
    expanded = (Pack, Unpack, Softmax, FilterTransform, InputTransform, OutputTransform)
    return [Generic, Map, Reduce, Yield, LoopIndex, *named_ops(), *expanded]


@hookimpl
def tenbuf_steps() -> Iterable[Step]:
    return (
        Step("refill-shared-fills", Phase.PREPARE, refill_shared_fills, 30, optional=True),
        Step("sink-producers", Phase.PREPARE, sink_producers, 50, optional=True),
    )
