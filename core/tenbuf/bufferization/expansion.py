"""Calls the `expand` hooks, which replace ops that have no buffer form by ops that have one."""

from tenbuf.bufferization.facts import has_tensors
from tenbuf.bufferization.run import Run
from tenbuf.ir.builder import with_nested
from tenbuf.ir.nodes import Operation


def expand(run: Run) -> None:
    """What a hook builds is expanded in turn."""
    expanding, builder, created = run.overriding("expand"), run.builder(), list[Operation]()
    builder.created, has_built = created, False
    pending = run.ops(lambda kind: kind.name in expanding)[::-1]
    while pending:
        op = pending.pop()
        if op.block is None or not (has_tensors(op.operands) or has_tensors(op.results)):
            continue
        interface = run.interface(op)
        values = interface.expand(op, builder.before(op)) if interface else None
        if values is not None:
            op.replace(values)
        if created:
            run.update_interfaces()  # The hook may have loaded a dialect, whose ops `expanding` then gains.
            pending += [new for new in reversed(with_nested(created)) if new.name in expanding]
            created.clear()
            has_built = True
    if has_built:
        run.forget_ops()
