"""`Motion` for the steps that rewrite tensor programs, which share one search for ops with effects."""

from tenbuf.analysis.motion import Motion
from tenbuf.bufferization.run import Run
from tenbuf.ir.behaviour import has_own_effects
from tenbuf.ir.definition import OpKind
from tenbuf.ir.nodes import Operation
from tenbuf.ir.symbols import symbol_name


class _Kinds:
    def __init__(self) -> None:
        self.searched: set[OpKind] = set()
        self.impure: list[OpKind] = []  # some op of the kind has an effect


def motion_for(run: Run) -> Motion:
    """A new `Motion`, for a step from `SIMPLIFY` to `PLACE`.

    The built-in steps of those stages give no effect to a kind of op that had none, so each kind is searched
    only once. A third party's step may.
    """
    return Motion() if any(run.context.third_party_steps) else Motion(impure_kinds=lambda: _impure_kinds(run))


def _impure_kinds(run: Run) -> list[OpKind]:
    kinds = run.state(_Kinds)
    for op in run.ops(lambda kind: kind not in kinds.searched and (kind.regions or not kind.is_always_pure)):
        kinds.searched.add(op.kind)
        if op.kind not in kinds.impure and has_own_effects(op, reads_count=True) and _runs(op):
            kinds.impure.append(op.kind)
    return kinds.impure


def _runs(op: Operation) -> bool:
    """False for the module, and for the definition of a function or a global in one."""
    parent = op.parent
    return parent is not None and not (parent.kind.is_symbol_table and symbol_name(op) is not None)
