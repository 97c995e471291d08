"""The alias analysis for a run of the bufferizer, in which tensor ops say what shares their buffers."""

from tenbuf.analysis.aliases import AliasAnalysis
from tenbuf.analysis.call_graph import CallGraph
from tenbuf.bufferization.aliasing import Origin
from tenbuf.bufferization.run import Run
from tenbuf.ir.nodes import Operation, Value


def analyze_aliases(run: Run) -> AliasAnalysis:
    def shares(op: Operation, slot: int, result: Value) -> bool:
        interface = run.interface(op)
        if interface is None:
            return True
        if not op.operands[slot].type.is_tensor:
            return interface.origin(op, result.index) in (Origin.READ_ONLY, Origin.EXTERNAL)
        alias = interface.aliasing(op, slot)
        return interface.escapes(op, slot) or (alias is not None and alias.result == result.index)

    calls = run.ops(lambda kind: kind.is_call or kind.is_indirect_call or kind.uses_symbols)
    return AliasAnalysis(CallGraph(run.module.op, calls), shares)
