"""Finds the tensors that are views of memrefs. A third party's op can make one too."""

from tenbuf.api import Origin, Run, Value


def views_of_memrefs(run: Run) -> list[Value]:
    """The tensors that live in a memref operand of their op, as that of a `to_tensor` does."""
    placed = run.overriding("origin")
    return [
        result
        for op in run.ops(lambda kind: kind.name in placed)
        if any(operand.type.is_memref for operand in op.operands) and (interface := run.interface(op))
        for result in op.results
        if result.type.is_tensor and interface.origin(op, result.index) in (Origin.READ_ONLY, Origin.EXTERNAL)
    ]
