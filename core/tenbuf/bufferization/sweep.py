"""The forward sweep: takes a function's ops in order, and gives every tensor a place."""

from __future__ import annotations

from itertools import islice
from typing import Final, final

from tenbuf.analysis.control_flow import passed_on
from tenbuf.bufferization.aliasing import Origin, Relation
from tenbuf.bufferization.blocks import Edges
from tenbuf.bufferization.calls import sweep_call
from tenbuf.bufferization.in_place import make_writable
from tenbuf.bufferization.joins import Incoming, Join, add_incoming
from tenbuf.bufferization.later_reads import SkippedRange
from tenbuf.bufferization.loops import Loop
from tenbuf.bufferization.options import Layout
from tenbuf.bufferization.places import Place, same_memory
from tenbuf.bufferization.reasons import Cause
from tenbuf.bufferization.returns import Returns
from tenbuf.bufferization.sites import NO_SLOT, Site, Tensor, Use
from tenbuf.bufferization.state import AnalysisState
from tenbuf.errors import BufferizeError
from tenbuf.ir.behaviour import is_removable
from tenbuf.ir.layouts import any_layout_type, overlaps_itself, subview_type
from tenbuf.ir.nodes import Block, Operation, Region, Value
from tenbuf.ir.types import MemRefType
from tenbuf.ir.windows import Window, static_part

MAX_ENCLOSING: Final = 2
MAX_USERS: Final = 16
MAX_BETWEEN: Final = 64  # ops between a view and an insertion with the same stride

# Who is given the terminators that leave a region with tensors; for a branch, what its results may be.
Owner = Loop | Returns | Incoming | None


@final
class Sweep:
    def __init__(self, state: AnalysisState) -> None:
        self.state, self.facts = state, state.facts

    def region(self, region: Region, owner: Owner, visible: list[Place], position: int) -> None:
        """The arguments that have no place yet are read-only, and may alias any of `visible`."""
        state, order = self.state, self.facts.orders.get(region)
        if not region.blocks:
            return
        self._define_opaque(region.blocks[0].args, visible, position)
        if order is None:
            self._block(region.blocks[0], owner, None)
            return
        edges, skipped, spans = Edges(state), state.later_reads.skipped, self.facts.spans
        outer, end, liveness = state.cycle_start, spans[order[-1]].end, self.facts.liveness[region]
        for block in order:
            state.cycle_start = spans[block].start if block in self.facts.cyclic else outer
            edges.enter(block)
            skipped.append(SkippedRange(spans[block].end, end, block, liveness))
            self._block(block, owner, edges)
            skipped.pop()
        state.cycle_start = outer
        edges.close()

    def _block(self, block: Block, owner: Owner, edges: Edges | None) -> None:
        sites = self.facts.sites(block)
        for at, site in enumerate(sites):
            assert isinstance(site, Site)
            self.state.enter(site)
            op, hooks = site.op, site.hooks
            if edges is not None and op.successors:
                if edges.add(site):
                    continue
            elif hooks.is_terminator and owner is not None:
                self._place_operands(site)
                if isinstance(owner, Returns):
                    owner.exits.append(site)
                    continue  # Returns are checked last, as back edges are, so their uses stay.
                self._exit(site, owner)
            elif not hooks.has_interface:
                self._stays_on_tensors(site)
            elif hooks.is_call and op in self.facts.calls:
                sweep_call(self.state, site, self.facts.calls[op])
            elif hooks.has_flow:
                self._place_operands(site)
                self._region_branch(site)
                self._define_results(site)
            else:
                self._place_operands(site)
                self._define_results(site)
                if site.has_sites:
                    self._opaque_regions(site)
            self.state.leave(site)
            if self.state.may_forget and site.is_plain:
                sites[at] = op

    def _exit(self, site: Site, owner: Loop | Incoming) -> None:
        if isinstance(owner, Loop):
            owner.visit_exit(site)
        else:
            branch = site.op.parent
            assert branch is not None
            for use in site.uses:
                if use.is_passed:
                    add_incoming(self.state, owner, branch.results[use.slot - len(site.op.operands)], use)

    def _place_operands(self, site: Site) -> None:
        """Give each operand that the op itself accesses a buffer that its hooks allow."""
        state, op, hooks = self.state, site.op, site.hooks
        for use in site.uses:
            if use.is_passed:
                continue
            if hooks.accepts is not None and not hooks.accepts(op, use.slot, use.place.type):
                state.give_new_buffer(use, Cause.LAYOUT)
            if hooks.consumes is not None and hooks.consumes(op, use.slot) and not self._may_give_up(use):
                state.give_new_buffer(use, Cause.CONSUMED)
        for use in site.uses:
            if use.is_passed:
                continue
            if use.writes and site.inserted != NO_SLOT:
                self._insert(use, site.use(site.inserted))
            elif use.writes:
                make_writable(state, use)
            if use.writes and site.materializes and hooks.interface.materializes(op):
                state.note_materialized(use.place)
            if hooks.escapes is not None and hooks.escapes(op, use.slot):
                state.note_escape(use)

    def _may_give_up(self, use: Use) -> bool:
        """Whether the operand is a whole allocation from the op's own region, which no later op names.

        %t = tensor.splat %x
        scf.if %c {
          %m = bufferization.to_buffer %t       // gets a copy, or nothing would free %t where %c is false
          func.call @free(%m)
        }
        """
        block, buffer = use.site.op.block, use.place.buffer
        assert block is not None and block.region is not None
        start = self.facts.spans[block.region.blocks[0]].start
        is_last = not buffer.is_visible_after(use.site.start)  # Even an empty slice needs its buffer.
        return use.place.is_allocation and buffer.oldest_definition >= start and is_last

    def _insert(self, use: Use, source: Use) -> None:
        """An insertion whose source is already in its window writes nothing, and so has no conflict.

        %tile = tensor.extract_slice %t[%i] [4] [1]
        %new = linalg.fill outs(%tile)                      // in place
        %r = tensor.insert_slice %new into %t[%i] [4] [1]
        """
        state, place = self.state, use.place
        target = Place(place.buffer, state.accessed(use, place), place.type)
        if not same_memory(source.place, target) and (chosen := make_writable(state, use)) is not place:
            target = chosen.with_extent(state.accessed(use, chosen))
        state.plan.inserts[use.site.op] = None if same_memory(source.place, target) else source.place

    def _define_results(self, site: Site) -> None:
        """Place the tensor results that no region yields, as `aliasing` or else `origin` says."""
        state, op, hooks = self.state, site.op, site.hooks
        incoming: Incoming | None = None
        for use in site.uses:
            result = use.result
            if result is None or result.is_placed:
                continue
            if use.relation is Relation.MAYBE or (incoming is not None and result.value in incoming):
                incoming = {} if incoming is None else incoming
                add_incoming(state, incoming, result.value, use)
                continue
            place = use.place if use.relation is Relation.SAME else self._view(result, use)
            is_undefined = not use.writes and (use.tensor.is_undefined or not use.lives_on)
            state.define(result, place, undefined=is_undefined)
        for value in op.results:
            if (
                value.is_tensor
                and not state.tensors[value].is_placed
                and not (incoming and value in incoming)
            ):
                origin = hooks.interface.origin(op, value.index)
                place = state.origin_place(value, origin, _stated_type(site, value), site.start)
                state.define(state.tensors[value], place, undefined=origin is Origin.UNDEFINED)
        if incoming is not None:
            Join(state, incoming, site.start).define_all(hooks.interface.picked_by(op))

    def _view(self, result: Tensor, use: Use) -> Place:
        """The place of a slice or a reshape. It is read-only if its elements may share memory."""
        state, op, value, source, window = self.state, use.site.op, result.value, use.place, use.window
        type_ = _stated_type(use.site, value)
        may_overlap = type_ is not None and overlaps_itself(type_)
        if type_ is None:
            if window is None:
                raise BufferizeError(f"'{op.name}' is a view, but gives no type for it", op.location)
            offsets, sizes, strides = window
            type_ = subview_type(
                source.type, static_part(offsets), static_part(sizes), static_part(strides), value.type.shape
            )
        enclosing = source.enclosing
        if use.relation is Relation.SLICE and not source.is_whole:
            enclosing = (source.extent, *enclosing[:MAX_ENCLOSING])
        place = Place(source.buffer, state.later_reads.viewed(use, source.extent), type_, enclosing)
        if may_overlap or (window is not None and self._may_repeat(op, window)):
            place = Join(state, {value: [place]}, use.site.start).any_of(value)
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
            site = self.facts.site_of(op)
            if site is None or site.inserted == NO_SLOT:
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
        state, outer = self.state, self.state.in_use
        own = [use.place for use in site.uses if not use.is_passed]
        for place in own:
            for part in place.alias_set:
                part.buffer.live_end = max(part.buffer.live_end, site.end + 1)
        state.in_use = outer + own if own else outer
        if site.hooks.is_branch:
            self._branch(site, own)
        else:
            self._loop(site, own)
        state.in_use = outer

    def _branch(self, site: Site, own: list[Place]) -> None:
        state, op, skipped = self.state, site.op, self.state.later_reads.skipped
        incoming: Incoming = {}
        for slot, receiver in passed_on(op) if site.receivers else []:
            if receiver.argument_of is not None and receiver.is_tensor:
                state.define(state.tensors[receiver], site.use(slot).place)
            elif receiver.is_tensor:  # No region may run.
                add_incoming(state, incoming, receiver, site.use(slot))
        for region in op.regions:
            blocks = self.facts.orders.get(region, region.blocks)
            last = self.facts.spans.get(blocks[-1]) if blocks else None  # None if there is nothing to sweep
            skipped.append(SkippedRange(site.end if last is None else last.end, site.end))
            self.region(region, incoming, own, site.start)
            skipped.pop()
        Join(state, incoming, site.end).define_all(op)

    def _loop(self, site: Site, own: list[Place]) -> None:
        state, loop = self.state, Loop(self.state, site)
        outer, state.loop_start = state.loop_start, site.start + 1
        if site.hooks.is_while_like:
            self.region(site.op.regions[0], loop, own, site.start)
        self.region(site.op.regions[-1], loop, own, site.start)
        state.loop_start = outer
        loop.define_results()

    def _opaque_regions(self, site: Site) -> None:
        """Sweep regions that have no edges, and so may run any number of times."""
        state, operands = self.state, [use.place for use in site.uses]
        outer, state.loop_start = state.loop_start, site.start + 1
        for region in site.op.regions:
            self.region(region, None, operands, site.start)
        state.loop_start = outer

    def _stays_on_tensors(self, site: Site) -> None:
        """The op keeps value semantics: it writes nothing, but its results may alias anything it sees."""
        state, tensors, visible = self.state, self.state.tensors, [use.place for use in site.uses]
        outer, state.may_forget = state.may_forget, False
        self._opaque_regions(site)
        state.may_forget = outer
        inner = [tensors.get(value) for op in site.op.walk()[1:] for value in op.operands]
        visible += [tensor.place for tensor in inner if tensor is not None and tensor.is_placed]
        self._define_opaque(site.op.results, visible, site.end)

    def _define_opaque(self, values: list[Value], visible: list[Place], position: int) -> None:
        """Give each tensor that has no place yet a read-only one, which may alias any of `visible`."""
        state = self.state
        unplaced = [value for value in values if value.is_tensor and not state.tensors[value].is_placed]
        if not unplaced:
            return
        incoming = {
            value: [*visible, state.origin_place(value, Origin.READ_ONLY, None, position)]
            for value in unplaced
        }
        join = Join(state, incoming, position)
        for value in unplaced:
            type_ = state.run.fresh_type(value.type)
            is_dynamic = state.run.options.unknown_layout is not Layout.IDENTITY
            place = join.any_of(value, any_layout_type(type_) if is_dynamic else type_)
            state.define(state.tensors[value], place)


def _stated_type(site: Site, result: Value) -> MemRefType | None:
    """The answer of the hook `buffer_type`."""
    if site.hooks.buffer_type is None:
        return None
    types = [value.type for value in site.op.operands]
    for use in site.uses:
        types[use.slot] = use.place.type
    found: MemRefType | None = site.hooks.buffer_type(site.op, result.index, types)
    return found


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
