"""`convert-elementwise-to-linalg`."""

from tenbuf.api import Builder, Module, Operation, Pass
from tenbuf_arith.ops.elementwise import Elementwise


def elementwise_to_linalg(module: Module, root: Operation, _: None) -> None:
    builder = Builder(module.context)
    for op in root.walk():
        if isinstance(op.kind, Elementwise) and (values := op.kind.expand(op, builder.before(op))):
            op.replace(values)


PASSES = (
    Pass(
        "convert-elementwise-to-linalg",
        "Turn arith and math on tensors into linalg.generic.",
        elementwise_to_linalg,
    ),
)
