"""Asks each op's interface once, and numbers a function's ops in the order that the sweep takes them."""

from __future__ import annotations

from collections.abc import Container, Mapping, Sequence
from typing import Protocol

from tenbuf.analysis.liveness import BlockLiveness
from tenbuf.bufferization.arithmetic import Arithmetic
from tenbuf.bufferization.interface import Alias, Bufferizable
from tenbuf.bufferization.read_only_slots import ReadOnlySlots, read_only_slots
from tenbuf.bufferization.run import Run
from tenbuf.errors import BufferizeError
from tenbuf.ir.behaviour import inits
from tenbuf.ir.graphs import latches, short_paths_first
from tenbuf.ir.nodes import Block, Operation, Region, Value
from tenbuf.ir.types import Type
from tenbuf.ir.windows import Window


class Use:
    """A tensor operand. A value's uses are sorted by `position`."""

    __slots__ = ("alias", "is_window_known", "op", "position", "reads", "slot", "window", "writes")

    def __init__(
        self, position: int, op: Operation, slot: int, reads: bool, writes: bool, alias: Alias | None
    ) -> None:
        self.position = position
        self.op = op
        self.slot = slot
        self.reads = reads
        self.writes = writes
        self.alias = alias
        self.window: Window | None = None  # for `Needs.window` to remember
        self.is_window_known = False


class Site:
    """An op that touches tensors, itself or in its regions; it spans the positions `start` to `end`."""

    __slots__ = (
        "end",
        "has_sites",
        "interface",
        "materializes",
        "op",
        "operand_types",
        "start",
        "stays_on_tensors",
        "uses",
        "write_count",
    )

    def __init__(self, op: Operation, start: int) -> None:
        self.op = op
        self.start = self.end = start
        self.interface: Bufferizable | None = None
        self.has_sites = False  # in its regions
        self.stays_on_tensors = False  # it stays on tensors
        self.materializes = False  # itself, in its regions or in its callee
        self.uses: list[Use] = []
        self.write_count = 0
        self.operand_types: Sequence[Type] = ()  # of a foreign op's uses, for after the rewrite


class CallEffects(Protocol):
    """The operands that a call reads, writes and materializes a value in."""

    @property
    def reads(self) -> Container[int]: ...

    @property
    def writes(self) -> Container[int]: ...

    @property
    def materializes(self) -> Container[int]: ...


def is_tensor(value: Value) -> bool:
    return bool(value.type.is_tensor)


def has_tensors(values: list[Value]) -> bool:
    for value in values:  # noqa: SIM110 (in plain Python, `any` takes three times as long)
        if value.type.is_tensor:
            return True
    return False


class Facts:
    def __init__(
        self, run: Run, geometry: Arithmetic, root: Operation, calls: Mapping[Operation, CallEffects]
    ) -> None:
        self.run = run
        self.geometry = geometry
        self.root = root
        self.read_only: dict[Operation, ReadOnlySlots] = {}
        self.calls = calls
        self.sites: dict[Block, list[Site]] = {}
        self.site_of: dict[Operation, Site] = {}
        self.spans: dict[Block, tuple[int, int]] = {}
        self.orders: dict[Region, list[Block]] = {}
        self.liveness: dict[Region, BlockLiveness] = {}
        self.headers: set[Block] = set()  # blocks that an edge leads back to
        self.uses: dict[Value, list[Use]] = {}
        self.live_until: dict[Value, int] = {}  # for values that stay live past their last use, round a loop
        self._clock = self._last_materialized = 0
        self._materializing = run.overriding("materializes")
        self._regions(root)

    def live_end(self, value: Value) -> int:
        """No use of the value can follow this position."""
        uses = self.uses.get(value)
        last = uses[-1].position if uses else 0
        return max(last, self.live_until.get(value, 0)) if self.live_until else last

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
                    self.live_until[value] = max(self.live_until.get(value, 0), self.spans[block][1])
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
        op, position = site.op, site.start
        site.interface = interface = self.run.interface(op)
        flow = op.kind.flow
        if interface is None and not self._is_control_flow(op):
            site.stays_on_tensors = True
            site.operand_types = [value.type for value in op.operands if value.type.is_tensor]
            self._allow_foreign(op)
        carried: Sequence[int] = (
            inits(op) if flow and not flow.is_branch and not site.stays_on_tensors else ()
        )
        if carried and flow.is_loop and (read_only := read_only_slots(self.geometry, op)).slots:
            self.read_only[op] = read_only
            carried = [slot for slot in carried if slot - len(op.operands) not in read_only.slots]
        if op.successors and op.successors[0] in self.headers:
            carried = range(len(op.operands))
        only_passes, effects = flow or op.kind.is_terminator, self.calls.get(op)
        if (effects is not None and effects.materializes) or (
            interface is not None and op.kind.name in self._materializing and interface.materializes(op)
        ):
            site.materializes, self._last_materialized = True, position
        for slot, value in enumerate(op.operands):
            if not value.type.is_tensor:
                continue
            if interface is None or only_passes:
                use = Use(position, op, slot, True, slot in carried, None)
            elif effects is not None:
                use = Use(position, op, slot, slot in effects.reads, slot in effects.writes, None)
            else:
                alias = interface.aliasing(op, slot)
                use = Use(position, op, slot, interface.reads(op, slot), interface.writes(op, slot), alias)
            site.uses.append(use)
            site.write_count += use.writes
            self.uses.setdefault(value, []).append(use)

    def _is_control_flow(self, op: Operation) -> bool:
        """Whether the op only moves values along a flow that the core follows."""
        kind, allowed = op.kind, self.run.options.op_filter
        if op.successors:
            return kind.is_registered
        if kind.is_terminator and not op.results and not op.regions:
            parent = op.parent
            return bool(parent and parent.kind.flow and (allowed is None or allowed(parent)))
        return bool(kind.flow and (allowed is None or allowed(op)))

    def _allow_foreign(self, op: Operation) -> None:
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
