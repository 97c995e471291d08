"""The rewrite: makes the planned copies, retypes block arguments, and calls each op's `bufferize`."""

from __future__ import annotations

from typing import final

from tenbuf.analysis.control_flow import exits
from tenbuf.bufferization.plan import Action, LoopPlan, Move, Plan
from tenbuf.bufferization.reasons import Cause, Reason
from tenbuf.bufferization.rewriter import Rewriter
from tenbuf.bufferization.run import Run
from tenbuf.bufferization.sites import EMPTY, Site
from tenbuf.bufferization.tensor_types import has_buffer_type
from tenbuf.ir.carried import add_carried, drop_carried, forward_carried
from tenbuf.ir.nodes import Operation, Region, Value


def apply_plans(run: Run) -> None:
    analysis = run.analysis
    rewriter = Rewriter(run, analysis.take_types())
    analysis.plans.reverse()
    while analysis.plans:  # Each is let go in turn, so that the new ops can take its memory.
        plan = analysis.plans.pop()
        _Applier(rewriter, plan).regions(plan.root, plan.root not in analysis.summaries)
        for op in plan.unused:
            op.erase()
    for function in analysis.summaries:
        if interface := run.interface(function):
            interface.bufferize(function, rewriter.before(function))
    if not run.keeps_places:
        analysis.forget_moves()


@final
class _Applier:
    def __init__(self, rewriter: Rewriter, plan: Plan) -> None:
        self.rewriter = rewriter
        self.types = rewriter.types
        self.buffers = rewriter.run.buffers
        self.hooks = rewriter.run.hooks
        self.plan = plan
        self.staying: set[Operation] = set()  # the ops with regions that stay on tensors

    def regions(self, op: Operation, keeps_arguments: bool) -> None:
        """With `keeps_arguments`, those of each entry block stay tensors."""
        for region in op.regions:
            if region.blocks:
                self._arguments(region, keeps_arguments)
                for block in self.plan.orders.get(region, region.blocks):
                    if (span := self.plan.spans.pop(block, None)) is not None:
                        for site in span.sites:
                            self._site(site if isinstance(site, Site) else Site(site, 0, self.hooks.of(site)))

    def _arguments(self, region: Region, keeps_arguments: bool) -> None:
        for number, block in enumerate(region.blocks):
            for argument in block.args:
                if not argument.is_tensor or not has_buffer_type(argument.type, self.rewriter.run.options):
                    continue
                if keeps_arguments and number == 0:
                    self._to_buffer(argument, self.rewriter.at_start(block))
                else:
                    argument.type = self.types[argument]

    def _to_buffer(self, tensor: Value, rewriter: Rewriter) -> None:
        # A parallel loop that stays on tensors must go on publishing to its shared outputs themselves.
        publisher = tensor.argument_of.last if tensor.argument_of else None
        if uses := [(op, slot) for op, slot in tensor.uses() if op.parent is not publisher]:
            buffer = self.buffers.to_buffer(rewriter, tensor, self.types[tensor])
            for op, slot in uses:
                op.set_operand(slot, buffer)

    def _site(self, site: Site) -> None:
        op, hooks, rewriter = site.op, site.hooks, self.rewriter.before(site.op)
        if self.plan.unused and op in self.plan.unused:
            return
        for move in self.plan.moves.get(op, EMPTY):
            self._move(move)
        if site.stays_on_tensors:
            self._stay_on_tensors(site)
            return
        self._cast_passed(site)
        if hooks.has_flow:
            self._region_branch(site)
        elif site.has_sites:
            self.regions(op, keeps_arguments=True)
        is_exit = hooks.is_terminator and not op.successors and op.parent and op.parent.kind.flow
        if hooks.has_interface and not is_exit:
            hooks.bufferize(op, rewriter.before(op))

    def _move(self, move: Move) -> None:
        rewriter, op, slot = self.rewriter, move.op, move.slot
        buffer = op.operands[slot]
        if move.action is Action.REUSE_INPUT:
            buffer = op.operands[move.target]
        elif move.action is Action.COPY_TO_CARRIED:
            assert op.parent is not None
            source, buffer = buffer, op.parent.operands[move.target]
            rewriter.copy(source, buffer, move.reason)
        elif move.action is Action.COPY_TO_ARGUMENT:
            source, buffer = buffer, self.plan.root.body.args[move.target]
            rewriter.at_start(self.buffers.when_apart(rewriter, source, buffer)).copy(
                source, buffer, move.reason
            )
            rewriter.before(op)
        else:
            source, spare = buffer, rewriter.spares.pop(move, None)
            buffer = spare or rewriter.allocate_like(source, move.type, move.reason)
            if move.action is Action.COPY:
                rewriter.copy(source, buffer, move.reason)
        op.set_operand(slot, buffer)
        for op, slot in move.others:
            op.set_operand(slot, buffer)

    def _cast_passed(self, site: Site) -> None:
        """Cast each buffer that control flow passes on to the type of its first receiver."""
        for slot, receiver in enumerate(site.receivers):
            wanted = None if receiver is None else self.types.get(receiver)
            if wanted is not None and site.op.operands[slot].type is not wanted:
                site.op.set_operand(slot, self.rewriter.cast(site.op.operands[slot], wanted))

    def _stay_on_tensors(self, site: Site) -> None:
        op, rewriter, holder = site.op, self.rewriter, site.op.parent
        assert holder is not None
        holder_stays = holder.kind.is_terminator or holder in self.staying
        if op.regions:
            self.staying.add(op)
        for slot, type_ in enumerate(site.operand_types):
            if type_.is_tensor and not (operand := op.operands[slot]).is_tensor:
                # Some regions, such as a mask's, may hold no further op.
                is_captured = holder_stays and operand.block.parent is not holder
                rewriter.before(holder if is_captured else op)
                op.set_operand(slot, self.buffers.to_tensor(rewriter, operand, type_))
        self.regions(op, keeps_arguments=True)
        for result in op.results:
            if has_buffer_type(result.type, rewriter.run.options):
                self._to_buffer(result, rewriter.after(op))

    def _region_branch(self, site: Site) -> None:
        """Rewrite the regions of the op. Their exits go last, when their operands are final."""
        op, plan = site.op, self.plan.loops.pop(site.op, None)
        for slot in plan.pinned if plan else []:
            op.body.args[slot].replace_uses(op.operands[slot])
        spares = self._allocate_spares(op, plan) if plan else {}
        self.regions(op, keeps_arguments=False)
        if plan is not None and site.hooks.is_loop:
            self._update_carried(op, plan, spares)
        for end in exits(op):
            if interface := self.rewriter.run.interface(end):
                interface.bufferize(end, self.rewriter.before(end))

    def _allocate_spares(self, loop: Operation, plan: LoopPlan) -> dict[int, Value]:
        """The spare of each slot. The loop's ops use it directly, until the loop carries it."""
        rewriter, reason, spares = self.rewriter.before(loop), Reason(Cause.SPARE, None, loop.location), {}
        for slot, planned in plan.spares.items():
            init = loop.operands[slot]
            spares[slot] = buffer = rewriter.allocate_like(init, init.type, reason)
            for allocation in planned.allocations:
                rewriter.spares[allocation] = buffer
        return spares

    def _update_carried(self, loop: Operation, plan: LoopPlan, spares: dict[int, Value]) -> None:
        """Stop carrying the buffers that never change, and carry a spare for each that is double-buffered."""
        rewriter, is_while = self.rewriter.before(loop), loop.kind.flow.is_while_like
        for slot in [] if is_while else plan.pinned:
            loop.results[slot].replace_uses(loop.operands[slot])
        for slot, (origin, is_spare) in plan.ends_in.items():
            buffer, result = spares[origin] if is_spare else loop.operands[origin], loop.results[slot]
            result.replace_uses(rewriter.cast(buffer, self.types[result]))
        back = loop.regions[-1].blocks[0].terminator
        yielded, arguments = back.operands.copy(), loop.body.args.copy()
        exclusive = rewriter.run.analysis.exclusive
        drop_carried(loop, plan.pinned)
        for slot, planned in plan.spares.items():
            old, uses = planned.old, [use for use in spares[slot].uses() if use[0].is_within(loop)]
            spare = add_carried(loop, spares[slot], old)
            if arguments[slot] in exclusive:
                exclusive.add(spare)
            spare = forward_carried(loop, spare) if is_while else spare
            for user, at in uses:
                user.set_operand(at, spare)
            if not planned.always_swaps:
                left_over = self.buffers.other_of(rewriter.before(back), yielded[slot], old, spare)
                back.set_operand(len(back.operands) - 1, left_over)
