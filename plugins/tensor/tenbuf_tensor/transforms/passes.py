"""The passes on `tensor.empty`."""

from tenbuf.api import Builder, Module, Operation, Options, Pass, Run
from tenbuf_tensor.ops import markers
from tenbuf_tensor.transforms.empties import untie_empties
from tenbuf_tensor.transforms.placement import place_values


def eliminate_empty_tensors(module: Module, root: Operation, _: None) -> None:
    run = Run(module.scoped_to(root), Options(upstream_convention=True))
    untie_empties(run)
    place_values(run)
    for op in reversed(root.walk()):
        if isinstance(op.kind, markers.OPS):
            op.replace(op.operands.copy())  # Any contents will do for a tensor that has none.
        elif op.name == "tensor.empty" and not op.result.users:
            op.erase()


def empty_to_alloc_tensor(module: Module, root: Operation, _: None) -> None:
    b = Builder(module.context)
    for op in root.walk():
        if op.name == "tensor.empty":
            op.replace([b.before(op).value("bufferization.alloc_tensor", op.operands, type=op.result.type)])


PASSES = (
    Pass(
        "eliminate-empty-tensors",
        "Compute values in the windows that they are inserted into.",
        eliminate_empty_tensors,
    ),
    Pass(
        "empty-tensor-to-alloc-tensor",
        "Turn tensor.empty into bufferization.alloc_tensor.",
        empty_to_alloc_tensor,
    ),
)
