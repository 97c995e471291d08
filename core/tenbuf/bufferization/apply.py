"""Carries out a plan: makes its moves, retypes control flow, and calls each op's `bufferize`."""

from __future__ import annotations

from tenbuf.analysis.control_flow import passed_on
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
        _Applier(rewriter, plan).unit(plan.facts.root)
    for function in analysis.summaries:
        if interface := run.interface(function):
            interface.bufferize(function, rewriter.before(function))


class _Applier:
    def __init__(self, rewriter: Rewriter, plan: Plan) -> None:
        self.rewriter = rewriter
        self.types = rewriter.types
        self.buffers = rewriter.run.buffers
        self.plan = plan

    def unit(self, op: Operation) -> None:
        self._regions(op, stays_on_tensors=op not in self.rewriter.run.analysis.summaries)

    def _regions(self, op: Operation, *, stays_on_tensors: bool) -> None:
        for region in op.regions:
            if region.blocks:
                self._arguments(region, stays_on_tensors)
                for block in self.plan.facts.orders.get(region, region.blocks):
                    for site in self.plan.facts.sites.get(block, ()):
                        self._site(site)

    def _arguments(self, region: Region, stays_on_tensors: bool) -> None:
        for number, block in enumerate(region.blocks):
            for argument in block.args:
                if not has_buffer_type(argument.type, self.rewriter.run.options):
                    continue
                if stays_on_tensors and number == 0:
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
        if op in self.plan.moves:
            for move in self.plan.moves[op]:
                self._move(move)
        if site.stays_on_tensors:
            self._foreign(site)
        elif op in self.plan.loops:
            self._loop(site, self.plan.loops[op])
        elif op.kind.flow:
            self._cast_passed(op)
            rewriter.become(op)
            self._regions(op, stays_on_tensors=False)
        elif site.interface is None:
            self._cast_passed(op)
        else:
            if site.has_sites:
                self._regions(op, stays_on_tensors=True)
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

    def _foreign(self, site: Site) -> None:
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
        self._regions(op, stays_on_tensors=True)
        for result in op.results:
            if has_buffer_type(result.type, rewriter.run.options):
                self._to_buffer(result, rewriter.after(op))

    def _loop(self, site: Site, plan: LoopPlan) -> None:
        op, rewriter = site.op, self.rewriter
        self._cast_passed(op)
        for slot in plan.pinned:
            op.body.args[slot].replace_uses(op.operands[slot])
        is_while = op.kind.flow.is_while_like
        for slot in () if is_while else plan.pinned:
            op.results[slot].replace_uses(op.operands[slot])
        rewriter.become(op)
        self._regions(op, stays_on_tensors=False)
        rewriter.before(op)
        if op.kind.flow.is_parallel:
            assert site.interface is not None
            site.interface.bufferize(op, rewriter)
            return
        spares = {slot: self._spare_for(op, slot) for slot in plan.spares}
        for slot, (origin, is_spare) in plan.ends_in.items():
            buffer = spares[origin] if is_spare else op.operands[origin]
            op.results[slot].replace_uses(rewriter.cast(buffer, op.results[slot].type))
        drop_carried(op, plan.pinned)
        for slot, (allocated_by, holder) in plan.spares.items():
            allocation = rewriter.allocations[allocated_by]
            spare = add_carried(op, spares[slot], holder)
            allocation.replace_uses(forward_carried(op, spare) if is_while else spare)

    def _spare_for(self, loop: Operation, slot: int) -> Value:
        init = loop.operands[slot]
        return self.rewriter.allocate_like(init, init.type, Reason(Cause.SPARE, None, loop.location))
