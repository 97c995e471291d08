"""Functions, subgraphs and their terminators."""

from tenbuf.api import Operation
from tenbuf_func import bases as func


class Func(func.Func):
    name = "ml_program.func"
    properties = func.SIGNATURE_PROPERTIES
    default_dialect = ""


class Subgraph(Func):
    """Its ops run in any order that their operands allow."""

    name = "ml_program.subgraph"
    is_graph = True

    def verify(self, op: Operation) -> None:
        super().verify(op)
        op.require(len(op.regions[0].blocks) < 2, "allows one block")
        for block in op.regions[0].blocks:
            op.require(block.last and block.last.name == Output.name, f"must end with '{Output.name}'")


class Return(func.Return):
    name = "ml_program.return"
    parents = Func.name


class Output(func.Return):
    name = "ml_program.output"
    parents = Subgraph.name


OPS = (Func, Subgraph, Return, Output)
