"""The scf dialect."""

from collections.abc import Iterable, Mapping

from tenbuf.api import Bufferizable, OpDef, Phase, Step, hookimpl

ON_DEMAND = "scf"


@hookimpl
def tenbuf_ops() -> Iterable[type[OpDef]]:
    from tenbuf_scf.ops.branches import ExecuteRegion, If, IndexSwitch
    from tenbuf_scf.ops.loops import Condition, For, While
    from tenbuf_scf.ops.parallel import Forall, InParallel, Parallel, Reduce, ReduceReturn
    from tenbuf_scf.ops.regions import Yield

    sequential = Yield, If, IndexSwitch, ExecuteRegion, For, While, Condition
    return *sequential, Forall, InParallel, Parallel, Reduce, ReduceReturn


@hookimpl
def tenbuf_interfaces() -> Mapping[str, Bufferizable]:
    from tenbuf_scf.transforms.bufferization import INTERFACES

    return INTERFACES


@hookimpl
def tenbuf_steps() -> Iterable[Step]:
    summary = "Keep each thread to its own window."
    yield Step(
        "isolate-threads",
        Phase.ANALYSIS,
        "tenbuf_scf.transforms.threads:isolate_threads",
        summary,
        after="remove-dead-code",
        before="split-edges",
        when=lambda run: run.ops(lambda kind: kind.flow.is_parallel),
    )


@hookimpl
def tenbuf_retired_ops() -> Mapping[str, str]:
    return {
        "scf.foreach_thread": "write 'scf.forall'",
        "scf.foreach_thread.perform_concurrently": "write 'scf.forall.in_parallel'",
    }
