"""Shared outputs of a parallel loop.

A shared output holds its initial value in every thread, and only the terminator publishes anything. In one
buffer, a thread would see what others publish; so it may touch only what no other thread publishes.
"""

from __future__ import annotations

from tenbuf.bufferization.extents import Extent, Geometry
from tenbuf.bufferization.loops import Loop
from tenbuf.bufferization.matchers import is_overwritten
from tenbuf.bufferization.plan import Action, Move, Operand, PlaceSet, same_memory
from tenbuf.bufferization.reasons import Cause
from tenbuf.bufferization.run import Run
from tenbuf.errors import BufferizeError
from tenbuf.ir.behaviour import inits
from tenbuf.ir.nodes import Operation, Value


def publishers(run: Run, loop: Operation) -> list[tuple[Operation, int, int]]:
    """The ops in the terminator, each with the positions of its source and of its shared output."""
    found = []
    for op in loop.body.terminator.walk()[1:]:
        interface = run.interface(op)
        source = interface.inserted(op) if interface else None
        shared = [at for at, value in enumerate(op.operands) if value.argument_of is loop.body]
        written = [
            at for at in shared if interface and op.operands[at].type.is_tensor and interface.writes(op, at)
        ]
        if source is None or not written:
            if any(value.type.is_tensor for value in op.operands):
                raise BufferizeError(f"cannot tell what '{op.name}' publishes", op.location)
            continue
        found.append((op, source, written[0]))
    return found


class Published(dict[Value, list[Extent]]):
    """The windows that each thread publishes, by shared output."""


class Sharing:
    """What the threads of one loop publish to one shared output."""

    def __init__(
        self, run: Run, geometry: Geometry, loop: Operation, shared: Value, targets: list[Operand]
    ) -> None:
        self.run, self.geometry, self.loop = run, geometry, loop
        self.all = geometry.extent_of(shared)
        self.targets = set(targets)
        self.windows = [self.touched(op, at) for op, at in targets]
        self._private: dict[Extent, bool] = {}

    def touched(self, op: Operation, slot: int) -> Extent:
        interface = self.run.interface(op)
        window = interface.window(op, slot) if interface else None
        passes_rest_on = interface and interface.writes(op, slot) and interface.aliasing(op, slot)
        return self.all if window is None or passes_rest_on else self.geometry.window(self.all, window)

    def is_private(self, extent: Extent) -> bool:
        if extent not in self._private:
            self._private[extent] = all(
                self.geometry.is_private(extent, each, [self.loop]) for each in self.windows
            )
        return self._private[extent]

    def only_publishes(self, view: Operation, slot: int) -> bool:
        """Whether a window is overwritten at one stroke and then published there, which adds no race."""
        writer = view.results[0].sole_user if len(view.results) == 1 else None
        if writer is None or len(writer.results) != 1 or writer.block is not self.loop.body:
            return False
        if not is_overwritten(self.run, writer, writer.operands.index(view.result)):
            return False
        extent = self.touched(view, slot)
        return any(
            op is writer.result.sole_user and self.touched(op, at) == extent for op, at in self.targets
        )


def isolate_threads(run: Run, geometry: Geometry, loop: Operation) -> None:
    """Make each thread take from the shared output what is its own, and all else from the init."""
    count, targets = len(loop.operands), dict[Value, list[Operand]]()
    for op, _, at in publishers(run, loop):
        targets.setdefault(op.operands[at], []).append((op, at))
    within: list[Operation] = []
    for position in inits(loop):
        init, shared = loop.operands[position], loop.body.args[position - count]
        sharing = Sharing(run, geometry, loop, shared, targets.get(shared, []))
        run.state(Published)[shared] = sharing.windows
        for op, slot in shared.uses():
            is_safe = (op, slot) in sharing.targets or sharing.is_private(sharing.touched(op, slot))
            if not is_safe and not sharing.only_publishes(op, slot):
                op.set_operand(slot, init)
        if run.options.optimize and len(init.users) > 1:
            within = within or loop.walk()
            # Either list may be long, so the shorter is gone through.
            for op in within if len(within) < len(init.users) else list(init.users):
                if op is not loop and op in init.users and op.is_within(loop):
                    slot = op.operands.index(init)
                    extent = sharing.touched(op, slot)
                    own = any(geometry.contains(window, extent) for window in sharing.windows)
                    if own and sharing.is_private(extent):
                        op.set_operand(slot, shared)


def confine(loop: Loop) -> None:
    """Let a thread write in place only what it will publish anyway."""
    state = loop.state
    for slot, place in loop.carried.items():
        place.buffer.published = state.run.state(Published)[loop.op.body.args[slot]]


def publish(loop: Loop) -> None:
    """The terminator is a parallel move: a source that some insertion would overwrite is copied first."""
    state, sites = loop.state, loop.state.facts.site_of
    pending = []
    for op, source, shared in publishers(state.run, loop.op):
        state.enter(sites[op])
        interface, place = sites[op].interface, state.operands[shared]
        window = interface.window(op, shared) if interface else None
        target = place.with_extent(state.geometry.window(place.extent, window)) if window else place
        state.plan.inserts[op] = state.operands[source], target
        if not same_memory(state.operands[source], target):
            pending.append((op, source, target))
    targets = PlaceSet(state.geometry, [target for _, _, target in pending])
    for op, source, target in pending:
        state.enter(sites[op])
        if targets.overlaps(state.operands[source]):
            staged = state.new_place(op.operands[source], sites[op].start)
            move = Move(Action.COPY, [(op, source)], staged.type, state.reason(Cause.OVERLAP, source))
            state.add_move(loop.op.body.terminator, move)
            state.plan.inserts[op] = staged, target
