"""The hooks of the parallel loops. For the other ops, those of `RegionBranch` are enough."""

from __future__ import annotations

from collections.abc import Sequence

from tenbuf.api import (
    Bufferizable,
    Builder,
    Operation,
    RegionBranch,
    Rewriter,
    Run,
    Value,
    Window,
    drop_carried,
)
from tenbuf_scf import build
from tenbuf_scf.transforms.threads import parallel_insertions


class ForallInterface(RegionBranch):
    """All threads share one buffer for each shared output, and `threads.py` keeps them apart in it."""

    def reads(self, op: Operation, index: int) -> bool:
        return True  # The elements that no thread publishes keep their initial value.

    def thread_windows(self, op: Operation, index: int, run: Run) -> Sequence[Window | None]:
        """The windows that a thread publishes. A write anywhere else would show in the result."""
        shared = op.body.args[index - len(op.operands)]
        return [window for _, _, window in parallel_insertions(run, shared)]

    def bufferize(self, op: Operation, rewriter: Rewriter) -> None:
        """The body already works on the inits' buffers, so the loop needs no shared outputs."""
        for result, buffer in zip(op.results, op.group("inits"), strict=True):
            result.replace_uses(buffer)
        drop_carried(op, range(-len(op.results), 0))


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
