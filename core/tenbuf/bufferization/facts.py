"""Numbers a function's ops in the order of the sweep, and records how each uses its tensor operands."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from tenbuf.analysis.control_flow import passed_on
from tenbuf.analysis.liveness import BlockLiveness
from tenbuf.bufferization.extents import Geometry
from tenbuf.bufferization.interface import Alias, Bufferizable
from tenbuf.bufferization.read_only_slots import ReadOnlySlots, read_only_slots
from tenbuf.bufferization.run import Run
from tenbuf.errors import BufferizeError
from tenbuf.ir.behaviour import inits
from tenbuf.ir.graphs import latches, short_paths_first
from tenbuf.ir.nodes import Block, Operation, Region, Value
from tenbuf.ir.types import MemRefType, Type
from tenbuf.ir.windows import Window

if TYPE_CHECKING:
    from tenbuf.bufferization.plan import Summary


class Use:
    """A tensor operand. A value's uses are sorted by `position`."""

    def __init__(self, position: int, op: Operation, slot: int, is_passed: bool) -> None:
        self.position, self.op, self.slot = position, op, slot
        self.is_passed = is_passed  # by control flow, to a block argument or a result
        self.reads, self.writes = True, False
        self.alias: Alias | None = None
        self.window: Window | None = None


class Destination(NamedTuple):
    """An argument that a function overwrites without reading it, and returns."""

    argument: int
    result: int
    type: MemRefType
    may_be: frozenset[int]  # the other arguments that may be the very same buffer


class Site:
    """An op that touches tensors, itself or in its regions; it spans the positions `start` to `end`."""

    def __init__(self, op: Operation, start: int) -> None:
        self.op = op
        self.start = self.end = start
        self.interface: Bufferizable | None = None  # None for a plain terminator, too
        self.has_sites = False  # in its regions
        self.stays_on_tensors = False
        self.materializes = False  # itself, in its regions or in its callee
        self.uses: list[Use] = []
        self.write_count = 0
        self.operand_types: Sequence[Type] = ()  # of its uses, if it stays on tensors
        self.destinations: dict[int, Destination] | None = None  # of a call, by operand

    def elementwise(self, slot: int, written: int) -> bool:
        """Whether an operand and a written one may be the very same buffer."""
        if self.destinations is not None:
            return written in self.destinations and slot in self.destinations[written].may_be
        return self.interface is not None and self.interface.elementwise(self.op, slot, written)


def is_tensor(value: Value) -> bool:
    return bool(value.type.is_tensor)


def has_tensors(values: list[Value]) -> bool:
    for value in values:  # noqa: SIM110 (in plain Python, `any` takes three times as long)
        if value.type.is_tensor:
            return True
    return False


class Facts:
    def __init__(
        self, run: Run, geometry: Geometry, root: Operation, calls: Mapping[Operation, Summary]
    ) -> None:
        self.run = run
        self.geometry = geometry
        self.root = root
        self.read_only: dict[Operation, ReadOnlySlots] = {}
        self.calls = calls
        self.sites: dict[Block, list[Site]] = {}
        self.site_of: dict[Operation, Site] = {}
        self.spans: dict[Block, tuple[int, int]] = {}  # first and last position
        self.orders: dict[Region, list[Block]] = {}  # of the regions that have several blocks
        self.liveness: dict[Region, BlockLiveness] = {}
        self.headers: set[Block] = set()  # blocks that an edge leads back to
        self.uses: dict[Value, list[Use]] = {}
        self._live_out_until: dict[Value, int] = {}  # for values that a back edge keeps live
        self._clock = self._last_materialized = 0
        self._regions(root)

    def live_end(self, value: Value) -> int:
        """The end of the value's live range: no use can follow this position."""
        uses = self.uses.get(value)
        last = uses[-1].position if uses else 0
        return max(last, self._live_out_until.get(value, 0)) if self._live_out_until else last

    def _regions(self, parent: Operation) -> bool:
        """Number the blocks of `parent`, and tell whether they touch tensors."""
        found = False
        for region in parent.regions:
            if len(region.blocks) == 1:
                found |= self._block(region.blocks[0])
                continue
            order = short_paths_first(region)
            self.headers.update(latches(order))
            for block in order:
                found |= self._block(block)
            if len(order) > 1:
                self.orders[region] = order
                self.liveness[region] = liveness = BlockLiveness(order, is_tensor)
                for value, block in liveness.last_blocks():
                    self._live_out_until[value] = max(
                        self._live_out_until.get(value, 0), self.spans[block][1]
                    )
        return found

    def _block(self, block: Block) -> bool:
        self._clock = start = self._clock + 1
        sites = []
        op = block.first
        while op is not None:
            touches = has_tensors(op.operands) or has_tensors(op.results)
            if touches or (op.regions and not (op.kind.is_function or op.kind.is_symbol_table)):
                self._clock += 1
                site = Site(op, self._clock)
                if touches:
                    self._ask(site)
                if op.regions:
                    site.has_sites = self._regions(op)
                    site.materializes |= self._last_materialized > site.start
                if touches or site.has_sites:
                    if not touches:
                        self._ask(site)
                    site.end = self._clock
                    sites.append(site)
                    self.site_of[op] = site
            op = op.next
        self._clock += 1
        self.spans[block] = start, self._clock
        if sites:
            self.sites[block] = sites
            return True
        return has_tensors(block.args)

    def _ask(self, site: Site) -> None:
        """Record the op's uses. Edges decide for the operands that they pass on, and hooks for the others."""
        op, effects = site.op, self.calls.get(site.op)
        interface = self._find_interface(site)
        if (effects is not None and effects.materializes) or (interface and interface.materializes(op)):
            site.materializes, self._last_materialized = True, site.start
        if effects is not None:
            site.destinations = {each.argument: each for each in effects.destinations}
        passed = {slot for slot, _ in passed_on(op)} if op.kind.flow or op.kind.is_terminator else set()
        carried = self._written_by_loop(site) if passed else set()
        for slot, value in enumerate(op.operands):
            if not value.type.is_tensor:
                continue
            use = Use(site.start, op, slot, slot in passed)
            if interface is None or use.is_passed:
                use.writes = slot in carried
                if interface is not None and op.kind.flow.is_parallel:
                    use.reads = interface.reads(op, slot)
            elif effects is not None:
                use.reads, use.writes = slot in effects.reads, slot in effects.writes
                if site.destinations and slot in site.destinations:
                    use.alias = Alias(site.destinations[slot].result)
            else:
                use.reads, use.writes = interface.reads(op, slot), interface.writes(op, slot)
                use.alias, use.window = interface.aliasing(op, slot), interface.window(op, slot)
            site.uses.append(use)
            site.write_count += use.writes
            self.uses.setdefault(value, []).append(use)

    def _find_interface(self, site: Site) -> Bufferizable | None:
        """The op's interface. With none, it stays on tensors, unless it only passes values along an edge."""
        op, parent = site.op, site.op.parent
        site.interface, is_edge = self.run.interface(op), bool(op.successors) and op.kind.is_registered
        if (
            op.kind.is_terminator
            and not (op.results or op.regions or op.successors)
            and parent
            and parent.kind.flow
        ):
            is_edge = self.run.interface(parent) is not None
            site.interface = site.interface if is_edge else None
        if site.interface is None and not is_edge:
            site.stays_on_tensors = True
            site.operand_types = [value.type for value in op.operands if value.type.is_tensor]
            self._check_may_stay(op)
        return site.interface

    def _written_by_loop(self, site: Site) -> set[int]:
        """The operands that become loop-carried values which the loop may write."""
        op = site.op
        if op.successors and op.successors[0] in self.headers:
            return set(range(len(op.operands)))
        if site.stays_on_tensors or op.kind.flow.is_branch:
            return set()
        if op.kind.flow.is_loop and (found := read_only_slots(self.geometry, op)).slots:
            self.read_only[op] = found
            return {slot for slot in inits(op) if slot - len(op.operands) not in found.slots}
        return set(inits(op))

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
