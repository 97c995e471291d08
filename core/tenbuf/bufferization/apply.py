"""The rewrite: makes the planned copies, retypes block arguments, and calls each op's `bufferize`."""

from __future__ import annotations

from tenbuf.analysis.control_flow import exits, passed_on
from tenbuf.bufferization.facts import Site, is_tensor
from tenbuf.bufferization.plan import Action, LoopPlan, Move, Plan
from tenbuf.bufferization.reasons import Cause, Reason
from tenbuf.bufferization.rewriter import Rewriter
from tenbuf.bufferization.run import Run
from tenbuf.bufferization.tensor_types import has_buffer_type
from tenbuf.ir.carried import add_carried, drop_carried, forward_carried
from tenbuf.ir.nodes import Operation, Region, Value


def apply_plans(run: Run) -> None:
    analysis = run.analysis
    rewriter = Rewriter(run, {value: place.type for value, place in analysis.places.items()})
    for plan in analysis.plans:
        _Applier(rewriter, plan).regions(plan.facts.root, plan.facts.root not in analysis.summaries)
    for function in analysis.summaries:
        if interface := run.interface(function):
            interface.bufferize(function, rewriter.before(function))


class _Applier:
    def __init__(self, rewriter: Rewriter, plan: Plan) -> None:
        self.rewriter = rewriter
        self.types = rewriter.types
        self.buffers = rewriter.run.buffers
        self.plan = plan

    def regions(self, op: Operation, keeps_arguments: bool) -> None:
        """With `keeps_arguments`, those of each entry block stay tensors."""
        for region in op.regions:
            if region.blocks:
                self._arguments(region, keeps_arguments)
                for block in self.plan.facts.orders.get(region, region.blocks):
                    for site in self.plan.facts.sites.get(block, ()):
                        self._site(site)

    def _arguments(self, region: Region, keeps_arguments: bool) -> None:
        for number, block in enumerate(region.blocks):
            for argument in block.args:
                if not has_buffer_type(argument.type, self.rewriter.run.options):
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
        op, rewriter = site.op, self.rewriter.before(site.op)
        for move in self.plan.moves.get(op, ()):
            self._move(move)
        if site.stays_on_tensors:
            self._stay_on_tensors(site)
            return
        if op.kind.flow or op.kind.is_terminator:
            self._cast_passed(op)
        if op.kind.flow:
            self._region_branch(op)
        elif site.has_sites:
            self.regions(op, keeps_arguments=True)
        is_exit = op.kind.is_terminator and not op.successors and op.parent and op.parent.kind.flow
        if site.interface is not None and not is_exit:
            site.interface.bufferize(op, rewriter.before(op))

    def _move(self, move: Move) -> None:
        rewriter, (op, slot) = self.rewriter, move.operands[0]
        buffer = op.operands[slot]
        if move.action is Action.REUSE_INPUT:
            buffer = op.operands[move.target]
        elif move.action is Action.COPY_TO_CARRIED:
            assert op.parent is not None
            source, buffer = buffer, op.parent.operands[move.target]
            rewriter.copy(source, buffer, move.reason)
        elif move.action is Action.COPY_TO_ARGUMENT:
            source, buffer = buffer, self.plan.facts.root.body.args[move.target]
            rewriter.at_start(self.buffers.when_apart(rewriter, source, buffer)).copy(
                source, buffer, move.reason
            )
            rewriter.before(op)
        elif move.action is Action.COPY:
            buffer = rewriter.duplicate(buffer, move.type, move.reason)
        else:
            buffer = rewriter.allocate_like(buffer, move.type, move.reason)
        rewriter.allocations[move] = buffer
        for op, slot in move.operands:
            op.set_operand(slot, buffer)

    def _cast_passed(self, op: Operation) -> None:
        """Cast each buffer that control flow passes on to the type of its first receiver."""
        wanted = {slot: self.types[value] for slot, value in reversed(passed_on(op)) if value in self.types}
        for slot in sorted(wanted):
            op.set_operand(slot, self.rewriter.cast(op.operands[slot], wanted[slot]))

    def _stay_on_tensors(self, site: Site) -> None:
        op, rewriter = site.op, self.rewriter
        holder, sites = op.parent, self.plan.facts.site_of
        assert holder is not None
        holder_stays = holder.kind.is_terminator or (holder in sites and sites[holder].stays_on_tensors)
        for use, type_ in zip(site.uses, site.operand_types, strict=True):
            if not is_tensor(operand := op.operands[use.slot]):
                # Some regions, such as a mask's, may hold no further op.
                is_captured = holder_stays and operand.block.parent is not holder
                rewriter.before(holder if is_captured else op)
                op.set_operand(use.slot, self.buffers.to_tensor(rewriter, operand, type_))
        self.regions(op, keeps_arguments=True)
        for result in op.results:
            if has_buffer_type(result.type, rewriter.run.options):
                self._to_buffer(result, rewriter.after(op))

    def _region_branch(self, op: Operation) -> None:
        """Rewrite the regions of the op. Their exits go last, when their operands are final."""
        plan = self.plan.loops.get(op)
        for slot in plan.pinned if plan else []:
            op.body.args[slot].replace_uses(op.operands[slot])
        self.regions(op, keeps_arguments=False)
        if plan and op.kind.flow.is_loop:
            self._update_carried(op, plan)
        for end in exits(op):
            if interface := self.rewriter.run.interface(end):
                interface.bufferize(end, self.rewriter.before(end))

    def _update_carried(self, loop: Operation, plan: LoopPlan) -> None:
        """Stop carrying the buffers that never change, and carry a spare for each that is double-buffered."""
        rewriter, is_while = self.rewriter.before(loop), loop.kind.flow.is_while_like
        for slot in [] if is_while else plan.pinned:
            loop.results[slot].replace_uses(loop.operands[slot])
        reason, inits = Reason(Cause.SPARE, None, loop.location), loop.operands
        spares = {slot: rewriter.allocate_like(inits[slot], inits[slot].type, reason) for slot in plan.spares}
        for slot, (origin, is_spare) in plan.ends_in.items():
            buffer, result = spares[origin] if is_spare else inits[origin], loop.results[slot]
            result.replace_uses(rewriter.cast(buffer, self.types[result]))
        back = loop.regions[-1].blocks[0].terminator
        yielded = {slot: back.operands[slot] for slot in plan.spares}
        arguments, exclusive = loop.body.args.copy(), rewriter.run.analysis.exclusive
        drop_carried(loop, plan.pinned)
        for slot, (allocations, old, always_swaps) in plan.spares.items():
            spare = add_carried(loop, spares[slot], old)
            if arguments[slot] in exclusive:
                exclusive.add(spare)
            spare = forward_carried(loop, spare) if is_while else spare
            for allocation in allocations:
                rewriter.allocations[allocation].replace_uses(spare)
            if not always_swaps:
                left_over = self.buffers.other_of(rewriter.before(back), yielded[slot], old, spare)
                back.set_operand(len(back.operands) - 1, left_over)
