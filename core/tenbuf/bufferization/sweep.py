"""The forward sweep: takes a function's ops in order, and gives every tensor a place."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from itertools import islice

from tenbuf.analysis.control_flow import passed_on
from tenbuf.bufferization import threads
from tenbuf.bufferization.blocks import Edges
from tenbuf.bufferization.facts import Site, Use, is_tensor
from tenbuf.bufferization.interface import Origin, Relation
from tenbuf.bufferization.joins import Incoming, Join, add_incoming
from tenbuf.bufferization.later_reads import SkippedRange
from tenbuf.bufferization.loops import Loop
from tenbuf.bufferization.options import Layout
from tenbuf.bufferization.places import ELSEWHERE, FROM_HEAP, HEAP, Place
from tenbuf.bufferization.plan import Summary, same_memory
from tenbuf.bufferization.reasons import Cause
from tenbuf.bufferization.state import AnalysisState
from tenbuf.errors import BufferizeError
from tenbuf.ir.behaviour import is_removable
from tenbuf.ir.graphs import blocks_in_cycles
from tenbuf.ir.layouts import any_layout_type, conforms, identity_type, overlaps_itself, subview_type
from tenbuf.ir.nodes import Block, Operation, Region, Value
from tenbuf.ir.types import MemRefType
from tenbuf.ir.windows import Window, static_part

MAX_ENCLOSING = 2
MAX_USERS = 16
MAX_BETWEEN = 64  # ops between a view and an insertion that vouches for its stride
OnExit = Callable[[Site], object]


class Sweep:
    """`callees` has the summary for each call."""

    def __init__(self, state: AnalysisState, callees: Mapping[Operation, Summary]) -> None:
        self.state = state
        self.facts = state.facts
        self.callees = callees
        self.choosy = state.run.overriding("accepts")
        self.leaky = state.run.overriding("escapes")
        self.consuming = state.run.overriding("consumes")
        self.stating = state.run.overriding("buffer_type")

    def region(self, region: Region, on_exit: OnExit | None = None) -> None:
        """`on_exit` is given each terminator that leaves the region with tensors."""
        order = self.facts.orders.get(region)
        if order is None:
            for block in region.blocks:
                self._block(block, on_exit, None)
            return
        edges, skipped, spans = Edges(self.state), self.state.later_reads.skipped, self.facts.spans
        outer, cyclic = self.state.cycle_start, set(blocks_in_cycles(order))
        for block in order:
            self.state.cycle_start = spans[block][0] if block in cyclic else outer
            edges.enter(block)
            skipped.append(
                SkippedRange(spans[block][1], spans[order[-1]][1], block, self.facts.liveness[region])
            )
            self._block(block, on_exit, edges)
            skipped.pop()
        self.state.cycle_start = outer
        edges.close()

    def _block(self, block: Block, on_exit: OnExit | None, edges: Edges | None) -> None:
        state = self.state
        for site in self.facts.sites.get(block, ()):
            state.enter(site)
            op = site.op
            flow = op.kind.flow
            if op.successors and edges:
                edges.leave(site)
            elif op.kind.is_terminator and on_exit:
                on_exit(site)
            elif site.stays_on_tensors:
                self._foreign(site)
            elif flow.is_branch:
                self._branch(site)
            elif flow:
                self._loop(site)
            elif op in self.callees:
                self._call(site, self.callees[op])
            else:
                self._ordinary(site)

    def _ordinary(self, site: Site) -> None:
        state, op, interface = self.state, site.op, site.interface
        assert interface is not None
        operands, source, name = state.operands, interface.inserted(op), op.kind.name
        for use in site.uses:
            if name in self.choosy and not interface.accepts(op, use.slot, operands[use.slot].type):
                state.give_new_buffer(use.slot, state.reason(Cause.LAYOUT, use.slot))
            is_consumed = name in self.consuming and interface.consumes(op, use.slot)
            if is_consumed and not operands[use.slot].is_allocation:
                state.give_new_buffer(use.slot, state.reason(Cause.CONSUMED, use.slot))
        aliased: dict[int, list[Use]] = {}
        for use in site.uses:
            if use.writes and source is not None:
                self._insert(use, source)
            elif use.writes:
                state.make_writable(use)
            if use.writes and site.materializes and interface.materializes(op):
                state.note_materialized(operands[use.slot])
            if use.alias:
                aliased.setdefault(use.alias.result, []).append(use)
            if name in self.leaky and interface.escapes(op, use.slot):
                state.note_escape(use.slot)
        incoming: Incoming = {}
        for result in op.results:
            if not result.type.is_tensor:
                continue
            uses = aliased.get(result.index)
            if uses is None:
                origin = interface.origin(op, result.index)
                place = state.origin_place(result, origin, self._stated_type(result))
                state.define(result, place, undefined=origin is Origin.UNDEFINED)
            elif uses[0].alias and uses[0].alias.relation is not Relation.MAYBE:
                self._define_alias(result, uses[0])
            else:
                for use in uses:
                    add_incoming(state, incoming, result, use.slot)
        if incoming:
            Join(state, incoming, site.start).define_all()
        if site.has_sites:
            self._repeating_regions(site)

    def _insert(self, use: Use, source: int) -> None:
        """An insertion whose source is already in its window writes nothing."""
        state = self.state
        place = state.operands[use.slot]
        target = Place(place.buffer, state.hit(use, place), place.type)
        if not same_memory(state.operands[source], target):
            chosen = state.make_writable(use)
            target = target if chosen is place else chosen.with_extent(state.hit(use, chosen))
        state.plan.inserts[use.op] = state.operands[source], target

    def _stated_type(self, result: Value) -> MemRefType | None:
        site, places = self.state.site, self.state.operands
        assert site.interface is not None
        if site.op.kind.name not in self.stating:
            return None
        types = [places[at].type if at in places else value.type for at, value in enumerate(site.op.operands)]
        return site.interface.buffer_type(site.op, result.index, types)

    def _define_alias(self, result: Value, use: Use) -> None:
        state, interface = self.state, self.state.site.interface
        assert use.alias is not None and interface is not None
        place, operand = state.operands[use.slot], use.op.operands[use.slot]
        if use.alias.relation is not Relation.SAME:
            type_, window = self._stated_type(result), state.later_reads.window(use)
            may_overlap = type_ is not None and overlaps_itself(type_)
            if type_ is None:
                if window is None:
                    raise BufferizeError(
                        f"'{use.op.name}' is a view, but gives no type for it", use.op.location
                    )
                offsets, sizes, strides = map(static_part, window)
                type_ = subview_type(place.type, offsets, sizes, strides, result.type.shape)
            enclosing = place.enclosing
            if use.alias.relation is Relation.SLICE and not place.is_whole:
                enclosing = (place.extent, *enclosing[:MAX_ENCLOSING])
            place = Place(place.buffer, state.later_reads.viewed(use, place.extent, window), type_, enclosing)
            if may_overlap or (window is not None and self._may_repeat(use.op, window)):
                place = Join(state, {result: [place]}, use.position).chosen(result)
                place.buffer.note_self_overlap()
        undefined = not use.writes and (operand in state.undefined or interface.discards(use.op))
        state.define(result, place, undefined=undefined)

    def _may_repeat(self, view: Operation, window: Window) -> bool:
        """Whether a view may take one element several times, by a stride of 0."""
        return window.strides.count(1) < len(window.strides) and any(
            self.state.geometry.may_repeat(size, stride) and not self._is_inserted_alike(view, size, stride)
            for size, stride in zip(window.sizes, window.strides, strict=True)
        )

    def _is_inserted_alike(self, view: Operation, size: int | Value, stride: int | Value) -> bool:
        """Whether an insertion with this size and stride is sure to follow the view.

        It would be undefined if it put several elements in one place, so the view does not repeat one either.

            %tile = tensor.extract_slice %t[0] [%size] [%stride]
            %r = tensor.insert_slice %new into %t[0] [%size] [%stride]
        """
        form = self.state.geometry.form
        for op in [] if isinstance(stride, int) else list(islice(stride.users, MAX_USERS)):
            site = self.facts.site_of.get(op)
            if site is None or site.interface is None or site.interface.inserted(op) is None:
                continue
            # A parallel insertion runs as part of its loop's terminator.
            if not _surely_follows(op if op.results else op.parent, view):
                continue
            for window in [self.state.later_reads.window(use) for use in site.uses if use.writes]:
                axes = list(zip(window.sizes, window.strides, strict=True)) if window else []
                if any(step is stride and form(count) == form(size) for count, step in axes):
                    return True
        return False

    def _branch(self, site: Site) -> None:
        state, op = self.state, site.op
        incoming: Incoming = {}

        def on_exit(exit_: Site) -> None:
            for use in exit_.uses:
                add_incoming(state, incoming, op.results[use.slot - len(exit_.op.operands)], use.slot)

        for slot, receiver in passed_on(op):
            if receiver.argument_of is not None and is_tensor(receiver):
                state.define(receiver, state.operands[slot])

        for region in op.regions:
            if region.blocks:
                last = self.facts.orders.get(region, region.blocks)[-1]
                state.later_reads.skipped.append(SkippedRange(self.facts.spans[last][1], site.end))
                self.region(region, on_exit)
                state.later_reads.skipped.pop()
        for result in filter(is_tensor, op.results):
            if result not in incoming:  # The region never ends.
                incoming[result] = [state.new_place(result, site.end)]
        Join(state, incoming, site.end).define_all()

    def _loop(self, site: Site) -> None:
        state, regions, flow = self.state, site.op.regions, site.op.kind.flow
        loop = Loop(state, site)
        outer, state.loop_start = state.loop_start, site.start + 1
        if flow.is_parallel:
            threads.confine(loop)
            self.region(regions[0], lambda terminator: threads.publish(loop))
        else:
            if flow.is_while_like:
                self.region(regions[0], loop.forward)
            self.region(regions[-1], loop.hand_back)
        state.loop_start = outer
        loop.finish()

    def _repeating_regions(self, site: Site) -> None:
        state, operands = self.state, list(self.state.operands.values())
        outer, state.loop_start = state.loop_start, site.start + 1
        for region in site.op.regions:
            for block in region.blocks[:1]:
                self.define_foreign(block.args, operands, site.start)
            self.region(region)
        state.loop_start = outer

    def _foreign(self, site: Site) -> None:
        """The op keeps value semantics: it writes nothing, but its results may be anything that it sees."""
        state, seen = self.state, list(self.state.operands.values())
        if site.op.regions:
            self._repeating_regions(site)
            inner = [value for op in site.op.walk()[1:] for value in op.operands]
            seen += [state.places[value] for value in inner if value in state.places]
        self.define_foreign(site.op.results, seen, site.end)

    def define_foreign(self, values: list[Value], seen: list[Place], now: int) -> None:
        state, incoming = self.state, {}
        for value in filter(is_tensor, values):
            incoming[value] = [*seen, state.origin_place(value, Origin.READ_ONLY, None, now)]
        join = Join(state, incoming, now)
        for value in incoming:
            type_ = state.run.fresh_type(value.type)
            is_dynamic = state.run.options.unknown_layout is not Layout.IDENTITY
            state.define(value, join.chosen(value, any_layout_type(type_) if is_dynamic else type_))

    def _call(self, site: Site, summary: Summary) -> None:
        state, op, operands = self.state, site.op, self.state.operands
        for use in site.uses:
            wanted = summary.boundary.parameters[use.slot].type
            contiguous = identity_type(wanted)
            type_ = contiguous if conforms(contiguous, wanted) else wanted
            if not conforms(operands[use.slot].type, wanted):
                state.give_new_buffer(
                    use.slot, state.reason(Cause.LAYOUT, use.slot), copy=use.reads, type=type_
                )
        for use in site.uses:
            if use.writes:
                wanted = summary.boundary.parameters[use.slot].type
                state.make_writable(use, None if conforms(identity_type(wanted), wanted) else wanted)
            if use.slot in summary.materializes:
                state.note_materialized(operands[use.slot])
            if use.slot in summary.escapes:
                state.note_escape(use.slot)
        incoming: Incoming = {}
        groups: dict[int, Place] = {}
        for number, outcome in summary.outcomes.items():
            result = op.results[number]
            places = incoming[result] = [operands[source] for source in outcome.sources if source >= 0]
            if HEAP in outcome.sources:
                places.append(groups.setdefault(outcome.group, state.new_place(result, site.start)))
            if ELSEWHERE in outcome.sources:
                places.append(state.origin_place(result, Origin.READ_ONLY, None))
        join = Join(state, incoming, site.start)
        sharers: dict[int, int] = {}
        for outcome in summary.outcomes.values():
            sharers[outcome.group] = sharers.get(outcome.group, 0) + 1
        for number, outcome in summary.outcomes.items():
            result = op.results[number]
            if outcome.is_argument:
                place = incoming[result][0]
                if place.type.shape != result.type.shape:
                    place = place.with_type(place.type.with_shape(result.type.shape))
            elif outcome.sources == FROM_HEAP and sharers[outcome.group] == 1:
                place = incoming[result][0].with_type(outcome.type)
            else:
                place = join.chosen(result, outcome.type)
            if outcome.overlaps_itself:
                place.buffer.note_self_overlap()
            state.define(result, place)


def _surely_follows(later: Operation | None, op: Operation) -> bool:
    """Whether `later` is close behind in the block, with nothing between that may end the program."""
    following = op.next
    for _ in range(MAX_BETWEEN):
        if following is None or following is later:
            return following is not None
        if not is_removable(following):
            return False
        following = following.next
    return False
