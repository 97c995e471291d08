"""Turns functions and subgraphs into `func.func`, which MLIR can lower."""

from tenbuf.api import UNCHANGED, Block, BufferizeError, Operation, Run, exits
from tenbuf.api.analysis import components, has_body
from tenbuf_ml_program.ops.functions import Func


def lower_functions(run: Run) -> object:
    functions = run.ops(lambda kind: isinstance(kind, Func))
    for function in functions:
        if function.kind.is_graph and has_body(function):
            _sort(function.body)
        if run.options.function_boundaries and run.selects(function):
            for terminator in exits(function):
                terminator.kind = run.context.definition("func.return")
            function.kind = run.context.definition("func.func")
    return None if functions else UNCHANGED


def _sort(block: Block) -> None:
    """Put each op of a graph region after those whose results it uses."""

    def producers(op: Operation) -> list[Operation]:
        used = [value.op for inner in op.walk() for value in inner.operands]
        return [each for each in used if each is not None and each.block is block]

    *ops, terminator = block.ops()
    for first, *others in components(ops, producers):
        if others or first in producers(first):
            raise BufferizeError(f"'{first.name}' depends on its own result", first.location)
        first.move_before(terminator)
