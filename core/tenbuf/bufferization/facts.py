"""Numbers a function's ops in the order of the sweep, and records how each uses its tensor operands."""

from __future__ import annotations

from collections.abc import Container
from typing import TYPE_CHECKING, final

from tenbuf.analysis.control_flow import passed_on
from tenbuf.analysis.liveness import BlockLiveness
from tenbuf.bufferization.extents import Geometry
from tenbuf.bufferization.hooks import HookTable
from tenbuf.bufferization.sites import EMPTY, Site, Span, Tensor, Use, appended
from tenbuf.errors import BufferizeError
from tenbuf.ir.behaviour import inits
from tenbuf.ir.graphs import blocks_in_cycles, latches, short_paths_first
from tenbuf.ir.nodes import Block, Operation, Region, Value

if TYPE_CHECKING:
    from tenbuf.bufferization.plan import Summary


def is_tensor(value: Value) -> bool:
    return value.is_tensor


def has_tensors(values: list[Value]) -> bool:
    for value in values:  # noqa: SIM110 (in plain Python, `any` takes three times as long)
        if value.is_tensor:
            return True
    return False


@final
class Facts:
    """`calls` has the callee's summary for each call."""

    def __init__(
        self, geometry: Geometry, hooks: HookTable, root: Operation, calls: dict[Operation, Summary]
    ) -> None:
        self.run, self.geometry, self.hooks, self.root, self.calls = (
            geometry.run,
            geometry,
            hooks,
            root,
            calls,
        )
        self.tensors: dict[Value, Tensor] = {}  # each ahead of the results that live in its buffer
        self.spans: dict[Block, Span] = {}  # of the blocks that have sites, and of those in `orders`
        self.orders: dict[Region, list[Block]] = {}  # of the regions that have tensors and several blocks
        self.liveness: dict[Region, BlockLiveness] = {}
        self.headers: set[Block] = set()  # blocks that an edge leads back to
        self.cyclic: set[Block] = set()  # all blocks that control may come back to
        self._site_index: dict[Block, dict[Operation, Site]] = {}  # filled by `site_of`
        self._clock = self._last_materialized = 0
        self._regions(root)
        self._note_indirect_reads()

    def sites(self, block: Block) -> list[Site | Operation]:
        span = self.spans.get(block)
        return EMPTY if span is None else span.sites

    def site_of(self, op: Operation) -> Site | None:
        """None if it touches no tensors, and perhaps if the sweep has passed it."""
        block = op.block
        assert block is not None
        if block not in self._site_index:
            self._site_index[block] = {site.op: site for site in self.sites(block) if isinstance(site, Site)}
        return self._site_index[block].get(op)

    def forget_uses(self) -> None:
        """Cut the cycles that uses form with sites and tensors."""
        for span in self.spans.values():
            for site in span.sites:
                if isinstance(site, Site):
                    site.uses = ()
        for tensor in self.tensors.values():
            tensor.uses = EMPTY

    def _note_indirect_reads(self) -> None:
        """Mark as read each tensor whose elements live on in one that is read, which comes later."""
        for tensor in reversed(list(self.tensors.values())):
            tensor.is_read = any(use.leads_to_read for use in tensor.uses)

    def _tensor(self, value: Value) -> Tensor:
        found = self.tensors.get(value)
        if found is None:
            found = self.tensors[value] = Tensor(value)
        return found

    def _define(self, values: list[Value]) -> bool:
        """Record the tensors among the values, and tell whether there are any."""
        found = False
        for value in values:
            if value.is_tensor:
                self._tensor(value)
                found = True
        return found

    def _regions(self, parent: Operation) -> bool:
        """Number the blocks of `parent`, and tell whether they touch tensors."""
        found = False
        for region in parent.regions:
            if len(region.blocks) == 1:
                found |= self._block(region.blocks[0], is_alone=True)
            elif region.blocks:
                found |= self._graph(region)
        return found

    def _graph(self, region: Region) -> bool:
        """The same for a region of several blocks."""
        order, found = short_paths_first(region), False
        headers = latches(order)
        self.headers.update(headers)
        for block in order:
            found |= self._block(block, is_alone=False)
        if found and len(order) > 1:
            self.orders[region] = order
            self.liveness[region] = liveness = BlockLiveness(order, is_tensor)
            if headers:  # Only a back edge keeps a value live past its last use.
                self.cyclic.update(blocks_in_cycles(order))
                for value, block in liveness.last_blocks():
                    tensor = self._tensor(value)
                    tensor.live_end = max(tensor.live_end, self.spans[block].end)
        return found

    def _block(self, block: Block, is_alone: bool) -> bool:
        self._clock = start = self._clock + 1
        has_arguments = self._define(block.args)
        sites: list[Site | Operation] = EMPTY
        op = block.first
        while op is not None:
            site = None
            if has_tensors(op.operands) or has_tensors(op.results):
                self._clock += 1
                site = self._site(op, self._clock)
                if op.regions:
                    self._close(site, self._regions(op))
                self._define(op.results)
            elif op.regions and not self.hooks.of(op).is_scope:
                self._clock = position = self._clock + 1
                if self._regions(op):
                    site = self._site(op, position)
                    self._close(site, has_sites=True)
            if site is not None:
                sites = appended(sites, site)
            op = op.next
        self._clock += 1
        if sites or not is_alone:
            self.spans[block] = Span(start, self._clock, sites)
        return has_arguments or bool(sites)

    def _close(self, site: Site, has_sites: bool) -> None:
        """Note what was found in the op's regions."""
        site.end, site.has_sites = self._clock, has_sites
        site.materializes |= self._last_materialized > site.start

    def _site(self, op: Operation, position: int) -> Site:
        """Record the op's uses. Edges decide for the operands that they pass on, and hooks for the others."""
        site = self._new_site(op, position)
        hooks, callee = site.hooks, self.calls.get(op) if site.hooks.is_call else None
        if hooks.materializes is not None and hooks.materializes(op):
            site.materializes = True
        if callee is not None:
            site.materializes |= not callee.materializes.is_empty
            site.destinations = {each.argument: each for each in callee.destinations}
        if site.materializes:
            self._last_materialized = max(self._last_materialized, position)
        if hooks.inserted is not None and (source := hooks.inserted(op)) is not None:
            site.inserted = source
        site.uses = tuple(
            [Use(site, at, self._tensor(each)) for at, each in enumerate(op.operands) if each.is_tensor]
        )
        if site.uses and (hooks.has_flow or hooks.is_terminator):
            self._follow_edges(site)
        has_write = False
        for use in site.uses:
            if not hooks.has_interface or use.is_passed:
                if hooks.has_interface and hooks.is_parallel:
                    use.reads = bool(hooks.reads(op, use.slot))
            elif callee is not None:
                use.reads, use.writes = callee.reads.has(use.slot), callee.writes.has(use.slot)
                if site.destinations and use.slot in site.destinations:
                    use.result = self._tensor(op.results[site.destinations[use.slot].result])
            else:
                self._ask(use)
            use.tensor.uses = appended(use.tensor.uses, use)
            use.tensor.live_end = max(use.tensor.live_end, position)
            site.has_several_writes |= has_write and use.writes
            has_write |= use.writes
        return site

    def _ask(self, use: Use) -> None:
        op, hooks, slot = use.site.op, use.site.hooks, use.slot
        use.reads, use.writes = bool(hooks.reads(op, slot)), bool(hooks.writes(op, slot))
        if hooks.window is not None:
            use.window = hooks.window(op, slot)
        if (alias := hooks.aliasing(op, slot)) is not None:
            use.result, use.relation = self._tensor(op.results[alias.result]), alias.relation
            if use.writes:
                use.lives_on = use.window is not None
            else:
                use.lives_on = hooks.discards is None or not hooks.discards(op)

    def _new_site(self, op: Operation, position: int) -> Site:
        """With no interface, the op stays on tensors, unless it only passes values along an edge."""
        hooks, is_edge = self.hooks.of(op), bool(op.successors) and bool(op.kind.is_registered)
        parent = (
            op.parent if hooks.is_terminator and not (op.results or op.regions or op.successors) else None
        )
        if parent is not None and (around := self.hooks.of(parent)).has_flow:
            is_edge = around.has_interface
            hooks = hooks if is_edge else self.hooks.without_interface(op)
        site = Site(op, position, hooks)
        if not hooks.has_interface and not is_edge:
            site.stays_on_tensors, site.operand_types = True, op.operand_types()
            self._check_may_stay(op)
        return site

    def _follow_edges(self, site: Site) -> None:
        """Mark the operands that control flow passes on, and as written those that a loop carries."""
        op, pairs = site.op, passed_on(site.op)
        if not pairs:
            return
        site.receivers = [None] * len(op.operands)
        for slot, receiver in reversed(pairs):
            site.receivers[slot] = receiver
        carried = self._carried(site)
        for use in site.uses:
            use.is_passed = site.receivers[use.slot] is not None
            use.writes = use.is_passed and use.slot in carried

    def _carried(self, site: Site) -> Container[int]:
        """The operands that become loop-carried values."""
        op = site.op
        if op.successors and op.successors[0] in self.headers:
            return range(len(op.operands))
        return (
            inits(op) if site.hooks.has_flow and not (site.stays_on_tensors or site.hooks.is_branch) else ()
        )

    def _check_may_stay(self, op: Operation) -> None:
        arguments = [value for region in op.regions for block in region.blocks[:1] for value in block.args]
        if not has_tensors(op.operands + op.results + arguments):
            return
        if op.successors:
            raise BufferizeError(
                f"'{op.name}' passes tensors to blocks in a way that is not known", op.location
            )
        allowed = self.run.options.op_filter
        if not self.run.options.allow_unknown_ops and (allowed is None or allowed(op)):
            raise BufferizeError(
                f"no plugin bufferizes '{op.name}'; install one that does (`tenbuf plugins` lists them), "
                "write one (`tenbuf new-plugin`), or pass --allow-unknown-ops to leave it on tensors",
                op.location,
            )
