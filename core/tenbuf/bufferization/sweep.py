"""The forward sweep: takes a function's ops in order, and gives every tensor a place."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from itertools import islice

from tenbuf.analysis.control_flow import passed_on
from tenbuf.bufferization.blocks import Edges
from tenbuf.bufferization.facts import Site, Use, is_tensor
from tenbuf.bufferization.in_place import make_writable
from tenbuf.bufferization.interface import Bufferizable, Origin, Relation
from tenbuf.bufferization.joins import Incoming, Join, add_incoming
from tenbuf.bufferization.later_reads import SkippedRange
from tenbuf.bufferization.loops import Loop
from tenbuf.bufferization.options import Layout
from tenbuf.bufferization.places import ELSEWHERE, HEAP, Place, same_memory
from tenbuf.bufferization.plan import NEW, Summary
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
MAX_BETWEEN = 64  # ops between a view and an insertion with the same stride
OnExit = Callable[[Site], object]


class Sweep:
    """`callees` has the summary for each call."""

    def __init__(self, state: AnalysisState, callees: Mapping[Operation, Summary]) -> None:
        self.state, self.facts, self.callees = state, state.facts, callees

    def region(self, region: Region, on_exit: OnExit | None, visible: list[Place], position: int) -> None:
        """`on_exit` is given each terminator that leaves the region with tensors.

        The arguments that have no place yet are read-only, and may alias any of `visible`.
        """
        state, order = self.state, self.facts.orders.get(region)
        for block in region.blocks[:1]:
            self._define_opaque([each for each in block.args if each not in state.places], visible, position)
        if order is None:
            for block in region.blocks:
                self._block(block, on_exit, None)
            return
        edges, skipped, spans = Edges(state), state.later_reads.skipped, self.facts.spans
        outer, cyclic, end = state.cycle_start, set(blocks_in_cycles(order)), spans[order[-1]][1]
        for block in order:
            state.cycle_start = spans[block][0] if block in cyclic else outer
            edges.enter(block)
            skipped.append(SkippedRange(spans[block][1], end, block, self.facts.liveness[region]))
            self._block(block, on_exit, edges)
            skipped.pop()
        state.cycle_start = outer
        edges.close()

    def _block(self, block: Block, on_exit: OnExit | None, edges: Edges | None) -> None:
        for site in self.facts.sites.get(block, ()):
            self.state.enter(site)
            op, interface = site.op, site.interface
            if op.successors and edges:
                edges.leave(site)
            elif op.kind.is_terminator and on_exit:
                if interface is not None:
                    self._place_operands(site, interface)
                on_exit(site)
            elif interface is None:
                self._stays_on_tensors(site)
            elif op in self.callees:
                self._place_call_operands(site, self.callees[op])
                self._define_call_results(site, self.callees[op])
            elif op.kind.flow:
                self._place_operands(site, interface)
                self._region_branch(site)
                self._define_results(site, interface)
            else:
                self._place_operands(site, interface)
                self._define_results(site, interface)
                if site.has_sites:
                    self._opaque_regions(site)

    def _place_operands(self, site: Site, interface: Bufferizable) -> None:
        """Give each operand that the op itself accesses a buffer that its hooks allow."""
        state, op = self.state, site.op
        uses = [use for use in site.uses if not use.is_passed]
        for use in uses:
            if not interface.accepts(op, use.slot, state.operands[use.slot].type):
                state.give_new_buffer(use.slot, Cause.LAYOUT)
            if interface.consumes(op, use.slot) and not state.operands[use.slot].is_allocation:
                state.give_new_buffer(use.slot, Cause.CONSUMED)
        for use in uses:
            if use.writes and (source := interface.inserted(op)) is not None:
                self._insert(use, source)
            elif use.writes:
                make_writable(state, use)
            if use.writes and site.materializes and interface.materializes(op):
                state.note_materialized(state.operands[use.slot])
            if interface.escapes(op, use.slot):
                state.note_escape(use.slot)

    def _insert(self, use: Use, source: int) -> None:
        """An insertion whose source is already in its window writes nothing, and so has no conflict.

        %tile = tensor.extract_slice %t[%i] [4] [1]
        %new = linalg.fill outs(%tile)                      // in place
        %r = tensor.insert_slice %new into %t[%i] [4] [1]
        """
        state, place = self.state, self.state.operands[use.slot]
        target = Place(place.buffer, state.accessed(use, place), place.type)
        if not same_memory(state.operands[source], target):
            chosen = make_writable(state, use)
            target = target if chosen is place else chosen.with_extent(state.accessed(use, chosen))
        state.plan.inserts[use.op] = state.operands[source], target

    def _define_results(self, site: Site, interface: Bufferizable) -> None:
        """Place the tensor results that no region yields, as `aliasing` or else `origin` says."""
        state, op = self.state, site.op
        aliased: dict[int, list[Use]] = {}
        for use in site.uses:
            if use.alias:
                aliased.setdefault(use.alias.result, []).append(use)
        incoming: Incoming = {}
        for result in op.results:
            if not result.type.is_tensor or result in state.places:
                continue
            uses = aliased.get(result.index)
            if uses is None:
                origin = interface.origin(op, result.index)
                place = state.origin_place(result, origin, self._stated_type(result, interface), site.start)
                state.define(result, place, undefined=origin is Origin.UNDEFINED)
            elif (alias := uses[0].alias) and alias.relation is not Relation.MAYBE:
                use, place = uses[0], state.operands[uses[0].slot]
                if alias.relation is not Relation.SAME:
                    place = self._view(result, use, alias.relation, self._stated_type(result, interface))
                is_undefined = op.operands[use.slot] in state.undefined or interface.discards(op)
                state.define(result, place, undefined=is_undefined and not use.writes)
            else:
                for use in uses:
                    add_incoming(state, incoming, result, use.slot)
        if incoming:
            Join(state, incoming, site.start).define_all(interface.picked_by(op))

    def _stated_type(self, result: Value, interface: Bufferizable) -> MemRefType | None:
        op, places = self.state.site.op, self.state.operands
        if op.kind.name not in self.state.run.overriding("buffer_type"):
            return None
        types = [places[at].type if at in places else value.type for at, value in enumerate(op.operands)]
        return interface.buffer_type(op, result.index, types)

    def _view(self, result: Value, use: Use, relation: Relation, type_: MemRefType | None) -> Place:
        """The place of a slice or a reshape. It is read-only if its elements may share memory."""
        state, source, window = self.state, self.state.operands[use.slot], use.window
        may_overlap = type_ is not None and overlaps_itself(type_)
        if type_ is None:
            if window is None:
                raise BufferizeError(f"'{use.op.name}' is a view, but gives no type for it", use.op.location)
            offsets, sizes, strides = map(static_part, window)
            type_ = subview_type(source.type, offsets, sizes, strides, result.type.shape)
        enclosing = source.enclosing
        if relation is Relation.SLICE and not source.is_whole:
            enclosing = (source.extent, *enclosing[:MAX_ENCLOSING])
        place = Place(source.buffer, state.later_reads.viewed(use, source.extent), type_, enclosing)
        if may_overlap or (window is not None and self._may_repeat(use.op, window)):
            place = Join(state, {result: [place]}, use.position).any_of(result)
            place.buffer.note_self_overlap()
        return place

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
            for window in [use.window for use in site.uses if use.writes]:
                axes = list(zip(window.sizes, window.strides, strict=True)) if window else []
                if any(step is stride and form(count) == form(size) for count, step in axes):
                    return True
        return False

    def _region_branch(self, site: Site) -> None:
        """Sweep a loop or a branch. It may access the operands that it does not pass on at any time.

        my.if %c watching(%t) {
          %r = tensor.insert %x into %t[%i]     // gets a copy
        }
        """
        state, operands, outer = self.state, self.state.operands, self.state.in_use
        own = [operands[use.slot] for use in site.uses if not use.is_passed]
        for buffer, _ in [part for place in own for part in place.alias_set]:
            buffer.live_end = max(buffer.live_end, site.end + 1)
        state.in_use = outer + own
        if site.op.kind.flow.is_branch:
            self._branch(site, own)
        else:
            self._loop(site, own)
        state.in_use = outer
        state.resume(site, operands)

    def _branch(self, site: Site, own: list[Place]) -> None:
        state, op = self.state, site.op
        incoming: Incoming = {}

        def on_exit(end: Site) -> None:
            for use in end.uses:
                if use.is_passed:
                    add_incoming(state, incoming, op.results[use.slot - len(end.op.operands)], use.slot)

        for slot, receiver in passed_on(op):
            if receiver.argument_of is not None and is_tensor(receiver):
                state.define(receiver, state.operands[slot])
            elif is_tensor(receiver):  # No region may run.
                add_incoming(state, incoming, receiver, slot)
        for region in op.regions:
            if region.blocks:
                last = self.facts.orders.get(region, region.blocks)[-1]
                state.later_reads.skipped.append(SkippedRange(self.facts.spans[last][1], site.end))
                self.region(region, on_exit, own, site.start)
                state.later_reads.skipped.pop()
        Join(state, incoming, site.end).define_all(op)

    def _loop(self, site: Site, own: list[Place]) -> None:
        state, regions, flow = self.state, site.op.regions, site.op.kind.flow
        loop = Loop(state, site)
        outer, state.loop_start = state.loop_start, site.start + 1
        if flow.is_while_like:
            self.region(regions[0], loop.visit_condition, own, site.start)
        on_exit = loop.visit_parallel_insertions if flow.is_parallel else loop.visit_yield
        self.region(regions[-1], on_exit, own, site.start)
        state.loop_start = outer
        loop.define_results()

    def _opaque_regions(self, site: Site) -> None:
        """Sweep regions that have no edges, and so may run any number of times."""
        state, operands = self.state, list(self.state.operands.values())
        outer, state.loop_start = state.loop_start, site.start + 1
        for region in site.op.regions:
            self.region(region, None, operands, site.start)
        state.loop_start = outer

    def _stays_on_tensors(self, site: Site) -> None:
        """The op keeps value semantics: it writes nothing, but its results may alias anything it sees."""
        state, visible = self.state, list(self.state.operands.values())
        self._opaque_regions(site)
        inner = [value for op in site.op.walk()[1:] for value in op.operands]
        visible += [state.places[value] for value in inner if value in state.places]
        self._define_opaque(site.op.results, visible, site.end)

    def _define_opaque(self, values: list[Value], visible: list[Place], position: int) -> None:
        """Give each tensor a read-only place that may alias any of `visible`."""
        state, incoming = self.state, {}
        for value in values:
            if is_tensor(value):
                incoming[value] = [*visible, state.origin_place(value, Origin.READ_ONLY, None, position)]
        if not incoming:
            return
        join = Join(state, incoming, position)
        for value in incoming:
            type_ = state.run.fresh_type(value.type)
            is_dynamic = state.run.options.unknown_layout is not Layout.IDENTITY
            state.define(value, join.any_of(value, any_layout_type(type_) if is_dynamic else type_))

    def _place_call_operands(self, site: Site, summary: Summary) -> None:
        state, parameters = self.state, summary.boundary.parameters
        for use in site.uses:
            wanted = parameters[use.slot].type
            if not conforms(state.operands[use.slot].type, wanted):
                type_ = identity_type(wanted) if conforms(identity_type(wanted), wanted) else wanted
                state.give_new_buffer(use.slot, Cause.LAYOUT, copy=use.reads, type=type_)
        for use in site.uses:
            if use.writes:
                wanted = parameters[use.slot].type
                make_writable(state, use, None if conforms(identity_type(wanted), wanted) else wanted)
            if use.slot in summary.materializes:
                state.note_materialized(state.operands[use.slot])
            if use.slot in summary.escapes:
                state.note_escape(use.slot)

    def _define_call_results(self, site: Site, summary: Summary) -> None:
        """Each result may be in the operands, the new memory or the other memory that the summary names."""
        state, results = self.state, site.op.results
        incoming: Incoming = {}
        new_memory: dict[int, Place] = {}  # by group
        choices: dict[tuple[frozenset[int], int], list[Place]] = {}  # by sources and group
        for number, outcome in summary.outcomes.items():
            result, key = results[number], (outcome.sources, outcome.group)
            if key not in choices:
                places = choices[key] = [state.operands[source] for source in outcome.sources if source >= 0]
                if HEAP in outcome.sources:
                    places.append(new_memory.setdefault(outcome.group, state.new_place(result, site.start)))
                if ELSEWHERE in outcome.sources:
                    places.append(state.origin_place(result, Origin.READ_ONLY, None, site.start))
            incoming[result] = choices[key]
        join = Join(state, incoming, site.start)
        group_sizes: dict[int, int] = {}
        for outcome in summary.outcomes.values():
            group_sizes[outcome.group] = group_sizes.get(outcome.group, 0) + 1
        for number, outcome in summary.outcomes.items():
            result = results[number]
            if outcome.is_argument:
                place = incoming[result][0]
                if place.type.shape != result.type.shape:
                    place = place.with_type(place.type.with_shape(result.type.shape))
            elif outcome.sources == NEW and group_sizes[outcome.group] == 1:
                place = incoming[result][0].with_type(outcome.type)
            else:
                place = join.any_of(result, outcome.type)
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
