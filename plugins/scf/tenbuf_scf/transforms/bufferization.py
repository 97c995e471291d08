"""The buffer forms of the parallel loops. The core follows the other ops by their `flow` alone."""

from __future__ import annotations

from collections.abc import Sequence

from tenbuf.api import Bufferizable, Builder, Operation, Rewriter, Value
from tenbuf_scf import build


class ForallInterface(Bufferizable):
    """The core has read and taken over each shared output's buffer, and the body now uses it directly."""

    def bufferize(self, op: Operation, rewriter: Rewriter) -> None:
        op.body.keep_arguments(op.body.args[: len(op.body.args) - len(op.results)])
        op.keep_results([])
        op.set_group("inits", [])


class ParallelInterface(Bufferizable):
    def expand(self, op: Operation, builder: Builder) -> Sequence[Value]:
        """No buffer can be reduced into from many threads, so a loop that reduces tensors runs in order."""
        bounds = list(zip(*map(op.group, ("lower", "upper", "step")), strict=True))

        def nest(b: Builder, depth: int, carried: list[Value]) -> Sequence[Value]:
            def body(inner: Builder, variable: Value, values: list[Value]) -> Sequence[Value]:
                op.body.args[depth].replace_uses(variable)
                return nest(inner, depth + 1, values)

            if depth < len(bounds):
                lower, upper, step = bounds[depth]
                return build.loop(b, lower, upper, step, carried, body)
            *ops, reduction = op.body.ops()
            for region, total, part in zip(reduction.regions, carried, reduction.operands, strict=True):
                (block,) = region.blocks
                block.args[0].replace_uses(total)
                block.args[1].replace_uses(part)
                ops += block.ops()[:-1]
            for inner in ops:
                b.insert(inner.detach())
            return [region.blocks[0].terminator.operands[0] for region in reduction.regions]

        return nest(builder, 0, op.group("inits"))

    def bufferize(self, op: Operation, rewriter: Rewriter) -> None:
        """It only holds tensor ops, and carries none."""


INTERFACES = {"scf.forall": ForallInterface(), "scf.parallel": ParallelInterface()}
