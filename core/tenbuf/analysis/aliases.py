"""The alias and escape analysis: what a value may point into, and what may become of a buffer.

It does not depend on the order of ops. `Origins` looks back from a value. `reach` looks ahead, through
views, control flow, calls, raw pointers, memory that holds pointers, and the tokens of tasks.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import Any, TypeVar

from mypy_extensions import mypyc_attr

from tenbuf.analysis.call_graph import CallGraph, call_arguments, has_body
from tenbuf.analysis.liveness import is_buffer
from tenbuf.analysis.origins import Origins, holds_memrefs, is_opaque, may_be_address, may_point, starts_task
from tenbuf.analysis.reach import NOWHERE, Fate, Node, Positions, Reach, Role, UseEffect, join, join_effects
from tenbuf.ir.effects import Access, Capture, Effect, Hazard, Synchronization
from tenbuf.ir.graphs import components
from tenbuf.ir.nodes import Block, Operation, Value

Summary = TypeVar("Summary")


@lru_cache
def _reach_of(capture: Capture, access: Access, role: Role) -> Reach:
    fate = Fate.NONE if capture is Capture.NONE else Fate.CAPTURED
    fate |= Fate.KEPT if capture is Capture.KEEP else Fate.NONE
    if role is Role.POINTER:
        fate |= Fate.WRITTEN if Access.WRITE in access else Fate.NONE
        fate |= Fate.FREED if Access.FREE in access else Fate.NONE
    return Reach(fate)


def _entry_arguments(op: Operation) -> list[Value]:
    return [each for region in op.regions if region.blocks for each in region.blocks[0].args]


@mypyc_attr(allow_interpreted_subclasses=True)
class AliasAnalysis(Origins):
    """For the program as it is when each question is first asked."""

    def __init__(
        self, calls: CallGraph, shares: Callable[[Operation, int, Value], bool] | None = None
    ) -> None:
        super().__init__(calls, shares)
        self._effects: dict[Node, UseEffect] = {}
        self._reaches: dict[Node, Reach] = {}
        self._parameters: dict[Operation, dict[Node, Reach]] = {}  # of each function that is called
        self._tasks: dict[Block, tuple[Operation, ...]] = {}
        self._tagged_waits: dict[Block, dict[Operation, Operation]] = {}
        self._awaited: dict[Node, bool] = {}
        self._returned: dict[Operation, dict[Value, list[Value]]] = {}  # by a call, and by its result
        self._waiting: dict[Operation, bool] = {}
        self._takes_addresses: bool | None = None

    def returned_in(self, call: Operation, result: Value) -> list[Value]:
        if call not in self._returned:
            found: dict[Value, list[Value]] = {}
            for slot, operand in enumerate(call.operands):
                if is_buffer(operand):
                    for each, role in dict.fromkeys(self.effect_of_use(call, slot, Role.POINTER).onward):
                        if role is Role.POINTER:
                            found.setdefault(each, []).append(operand)
            self._returned[call] = found
        return self._returned[call].get(result, []).copy()

    def reach(self, value: Value, role: Role = Role.POINTER) -> Reach:
        """What may become of the buffer by way of this value."""
        return self.fold((value, role), self._reaches, lambda _, effect: effect.reach, join)

    def reach_beyond(self, effect: UseEffect) -> Reach:
        return join([effect.reach, *[self.reach(*node) for node in effect.onward]])

    def receivers(self, op: Operation, slot: int) -> list[Value]:
        """The values, in any function, that an operand is passed to or that may point to where it does."""
        effect = self.effect_of_use(op, slot, Role.POINTER)
        found = [value for value, role in effect.onward if role is Role.POINTER]
        if callees := self.calls.callees(op):
            at = slot - op.kind.is_indirect_call
            found += [callee.body.args[at] for callee in callees if has_body(callee)]
        elif effect.reach.returned and op.parent is not None:
            found += [call.results[slot] for call in self.calls.calls_of(op.parent)]
        return found

    def any_reached(self, value: Value, test: Callable[[Value, Role], bool], known: dict[Node, bool]) -> bool:
        """Whether the test holds for the value or for any that it leads to. `known` is a cache."""
        return self.fold((value, Role.POINTER), known, lambda node, _: test(*node), any)

    def fold(
        self,
        node: Node,
        known: dict[Node, Summary],
        own: Callable[[Node, UseEffect], Summary],
        combine: Callable[[list[Summary]], Summary],
    ) -> Summary:
        """Combine what `own` gives for the node and for all that it leads to. `known` is a cache."""
        if node in known:
            return known[node]
        for group in components(
            [node], lambda each: () if each in known else self.effect_of_value(each).onward
        ):
            if group[0] not in known:
                effects = [self.effect_of_value(each) for each in group]
                parts = [own(group[at], effect) for at, effect in enumerate(effects)]
                parts += [known[each] for effect in effects for each in effect.onward if each in known]
                summary = combine(parts)
                for each in group:
                    known[each] = summary
        return known[node]

    def effect_of_value(self, node: Node) -> UseEffect:
        """What all uses of a value do."""
        effect = self._effects.get(node)
        if effect is None:
            effect = self._effects[node] = self.effect_of_uses(node[0].uses(), node[1])
        return effect

    def effect_of_uses(self, uses: Sequence[tuple[Operation, int]], role: Role) -> UseEffect:
        """What some uses of one value do, with the tasks that they are in."""
        effects = [self.effect_of_use(op, slot, role) for op, slot in uses]
        around = {task: op.operands[slot] for op, slot in uses for task in self.tasks_around(op.block)}
        for task, value in around.items():
            if not value.block.parent.is_within(task):
                effects.append(self.start(task, role))
        return join_effects(effects)

    def effect_of_use(self, op: Operation, slot: int, role: Role) -> UseEffect:
        """What one use does."""
        value, kind = op.operands[slot], op.kind
        if kind.is_call or kind.is_indirect_call:
            return self._call(op, slot, role)
        if receivers := self._flow.outgoing(op, slot):
            return UseEffect(NOWHERE, [(each, role) for each in receivers], [op])
        if kind.is_terminator or op.successors or (op.next is None and not kind.is_registered):
            return self._leave(op, slot, role)
        may_capture = kind.may_capture  # Else `capture` and `synchronization` have nothing to tell.
        capture = kind.capture(op, slot) if may_capture else Capture.NONE
        if capture is Capture.STORE:
            if role is Role.CONTAINER and not holds_memrefs(value):
                return UseEffect(
                    Reach(Fate.CAPTURED | Fate.KEPT), [], [op]
                )  # No type tells it from a pointer.
            return self.store(op, op.operands[slot + 1], role)
        access = kind.access(op, slot) if value.is_memref else Access.READ
        arguments = [] if kind.flow else _entry_arguments(op)
        onward = [
            (each, role)
            for each in op.results
            if (role is not Role.TOKEN or kind.is_unknown or not is_buffer(each))
            and self._gives(op, slot, each)
        ]
        onward += [(each, role) for each in arguments if may_point(each)]
        effects = [UseEffect(_reach_of(capture, access, role), onward, [op])]
        if not is_buffer(value) and may_be_address(value.type) and not kind.flow:
            onward += [(each, role) for each in arguments if each.type is value.type]
            effects += self._store_in_outputs(op, value.type, role)
        if role is Role.TOKEN and self._is_wait(op, value):
            effects.append(UseEffect(Reach(Fate.AWAITED), [], []))
        elif may_capture and starts_task(op, on_memrefs=not value.is_tensor):
            effects.append(self.start(op, role))
        if role is not Role.POINTER and Access.READ in access and kind.effect_of(op) is not Effect.NONE:
            effects.append(self._load(op, slot, role, op.results + _entry_arguments(op)))
        return join_effects(effects)

    def start(self, op: Operation, role: Role, fate: Fate = Fate.NONE) -> UseEffect:
        """What it does to a buffer that the op is a task which uses it.

        %token = async.execute { memref.load %m[] }     // %m is in use
        async.await %token                              // until here
        """
        tokens = [(each, Role.TOKEN) for each in op.results if is_opaque(each.type)]
        if role is Role.TOKEN:
            return UseEffect(NOWHERE, tokens, [op])
        if wait := self._tagged_wait(op):
            return UseEffect(Reach(Fate.CAPTURED), tokens, [op, wait])
        if any(Fate.AWAITED in self.reach(*token).fate for token in tokens):
            fate = Fate.NONE
        elif not fate:
            fate = (
                Fate.IN_FLIGHT if op.kind.synchronization(op) is Synchronization.START else Fate.UNKNOWN_USE
            )
        if Fate.IN_FLIGHT in fate and tokens and not any(map(self._may_be_awaited, tokens)):
            fate = Fate.KEPT
        return UseEffect(Reach(fate | Fate.CAPTURED), tokens, [op])

    def _may_be_awaited(self, token: Node) -> bool:
        """Whether the token, or one that depends on it, gets to a caller or to an op that may wait."""

        def has_wait(node: Node, effect: UseEffect) -> bool:
            tasks = self.tasks_around(node[0].block)
            return any(self.may_wait(op) and self.tasks_around(op.block) == tasks for op in effect.ends)

        return self.reach(*token).escapes or self.fold(token, self._awaited, has_wait, any)

    def may_wait(self, op: Operation) -> bool:
        """Whether the op may wait for a task, or use a buffer that it does not name. Not for its regions."""
        kind = op.kind
        if kind.is_call or kind.is_indirect_call:
            return self.calls.may_run(op, self.may_wait, self._waiting)
        if kind.is_terminator or kind.is_isolated or kind.effect_of(op) is not Effect.ANY:
            return False
        if kind.synchronization(op) is Synchronization.START or (op.next is None and not op.regions):
            return False
        return kind.hazard_of(op) is Hazard.BARRIER or any(is_opaque(each.type) for each in op.operands)

    def _leave(self, op: Operation, slot: int, role: Role) -> UseEffect:
        """An operand of what ends a block, which no known edge takes."""
        parent, value = op.parent, op.operands[slot]
        assert parent is not None
        if op.successors or parent.kind.flow:
            return UseEffect(Reach(Fate.NONE if op.kind.is_registered else Fate.KEPT), [], [op])
        if parent.kind.is_isolated:
            return UseEffect(Reach(returned=Positions.of([(slot, role)])), [], [op])
        onward = [
            (each, role)
            for each in parent.results + _entry_arguments(parent)
            if each.type is value.type or (may_point(value) and is_opaque(each.type))
        ]
        own = UseEffect(Reach(Fate.NONE if op.kind.is_terminator else Fate.WRITTEN), onward, [op])
        return join_effects([own, *self._store_in_outputs(parent, value.type, role)])

    def _store_in_outputs(self, op: Operation, element: Any, role: Role) -> list[UseEffect]:
        """The op may put a pointer of type `element` into what it writes, as a fill or a copy does."""

        def may_hold(shaped: Value) -> bool:
            return is_buffer(shaped) and shaped.type.element in (element, getattr(element, "element", None))

        if any(result.is_tensor and may_hold(result) for result in op.results):
            return [UseEffect(Reach(Fate.CAPTURED | Fate.KEPT), [], [op])]  # Tensors have no place yet.
        return [
            self.store(op, each, role)
            for at, each in enumerate(op.operands)
            if each.is_memref and may_hold(each) and Access.WRITE in op.kind.access(op, at)
        ]

    def store(self, op: Operation, container: Value, role: Role) -> UseEffect:
        """Whatever points to the container's memory now holds the buffer."""
        held = Role.TOKEN if role is Role.TOKEN else Role.CONTAINER
        reaches, onward = [Reach(Fate.CAPTURED)], []
        for origin in self.origins(container):
            if self.is_local(origin):
                onward.append((origin, held))
            elif origin.op is None and origin.block.parent.kind.is_function:
                reaches.append(Reach(stored_in=Positions.of([(origin.index, role)])))
            else:
                reaches.append(Reach(Fate.KEPT))
        return UseEffect(join(reaches), onward, [op])

    def _load(self, op: Operation, slot: int, role: Role, outputs: list[Value]) -> UseEffect:
        """An op that reads a container may give what it holds, or copy that into another."""
        container = op.operands[slot].type
        if role is Role.TOKEN and not container.is_memref:
            return UseEffect(NOWHERE, [], [])
        loaded = [each for each in outputs if may_point(each) or may_be_address(each.type)]
        onward = [(each, Role.TOKEN if role is Role.TOKEN else Role.POINTER) for each in loaded]
        effects = [UseEffect(NOWHERE, onward + [(each, role) for each in loaded if holds_memrefs(each)], [])]
        if container.is_memref:
            effects += self._store_in_outputs(op, container.element, role)
        return join_effects(effects)

    def _is_wait(self, op: Operation, token: Value) -> bool:
        """Whether the op waits for the token on every path. An unknown op that gives no token is taken to."""
        waits = op.kind.synchronization(op) in (Synchronization.WAIT, Synchronization.UNKNOWN)
        return waits and op.block is token.block and not starts_task(op) and not token.is_memref

    def _tagged_wait(self, op: Operation) -> Operation | None:
        """The next op of the block that waits for the op's tag, as `dma_wait` does for `dma_start`."""
        block = op.block
        if block is None or op.kind.tag(op) is None:
            return None
        if block not in self._tagged_waits:
            found = self._tagged_waits[block] = {}
            waits: dict[object, Operation] = {}
            for each in reversed(block.ops()):
                tag = each.kind.tag(each)
                if tag is not None and each.kind.synchronization(each) is Synchronization.WAIT:
                    waits[tag] = each
                elif tag in waits:
                    found[each] = waits[tag]
        return self._tagged_waits[block].get(op)

    def tasks_around(self, block: Block | None) -> tuple[Operation, ...]:
        """The ops around the block that start it as a task, outermost first."""
        if block is None or block.parent.kind.is_isolated:
            return ()
        if block not in self._tasks:
            outer = self.tasks_around(block.parent.block)
            self._tasks[block] = (*outer, block.parent) if starts_task(block.parent) else outer
        return self._tasks[block]

    def _call(self, op: Operation, slot: int, role: Role) -> UseEffect:
        """A function with no body may write or return a buffer. By convention it keeps and frees none."""
        arguments = call_arguments(op)
        at, value = slot - (len(op.operands) - len(arguments)), op.operands[slot]
        callees = self.calls.callees(op)
        reaches = [self.parameter(each, at, role) for each in callees if has_body(each) and at >= 0]
        if len(reaches) < len(callees) or not callees:
            given = [each.index for each in op.results if may_point(each)]
            roles = [role, Role.POINTER] if role is Role.CONTAINER else [role]
            fate = Fate.WRITTEN if value.is_memref else Fate.NONE
            reaches.append(Reach(fate, Positions.of([(number, each) for number in given for each in roles])))
        fate, returned, stored_in = join(reaches)
        onward = [(op.results[number], each) for number, each in returned if number < len(op.results)]
        if value.is_tensor and self._shares is not None:  # The callee may reuse the argument's buffer.
            onward += [(each, role) for each in op.results if each.is_tensor]
        effects = [UseEffect(Reach(fate & ~(Fate.IN_FLIGHT | Fate.UNKNOWN_USE)), onward, [op])]
        effects += [self.store(op, arguments[number], each) for number, each in stored_in]
        if unfinished := fate & (Fate.IN_FLIGHT | Fate.UNKNOWN_USE):
            effects.append(self.start(op, role, unfinished))
        return join_effects(effects)

    def parameter(self, function: Operation, at: int, role: Role) -> Reach:
        """What a function with a body does with one argument."""
        if function not in self._parameters:
            pending = components([function], self._unsummarized_callees)
            for group in [[each for each in group if has_body(each)] for group in pending]:
                if group and group[0] not in self._parameters:
                    self._summarize(group)
        return self._parameters[function].get((function.body.args[at], role), NOWHERE)

    def _unsummarized_callees(self, function: Operation) -> list[Operation]:
        return [] if function in self._parameters else self.calls.called_from(function)

    def _summarize(self, group: list[Operation]) -> None:
        """A recursion starts from doing nothing, and is gone through until its summaries stop growing."""
        self._parameters.update({function: {} for function in group})
        while True:
            caches: list[dict[Any, Any]] = [self._effects, self._reaches, self._awaited, self._returned]
            sizes, has_grown = list(map(len, caches)), False
            for function in group:
                summary = self._parameters[function]
                for node in [(each, role) for each in function.body.args for role in self._roles(each)]:
                    old = summary.get(node, NOWHERE)
                    summary[node] = new = join([old, self.reach(*node)])
                    has_grown |= new != old
            if not (has_grown and self.calls.is_recursive(group)):
                return
            for cache, size in zip(caches, sizes, strict=True):
                while len(cache) > size:
                    cache.popitem()

    def _roles(self, argument: Value) -> Iterable[Role]:
        """Those that a value of its type can have."""
        type_ = argument.type
        if is_opaque(type_):
            return Role
        if is_buffer(argument):
            element = type_.element
            holds = (
                element.is_memref or is_opaque(element) or (may_be_address(element) and self._has_addresses())
            )
            return Role if holds else [Role.POINTER]
        return [Role.POINTER, Role.CONTAINER] if may_be_address(type_) and self._has_addresses() else []

    def _has_addresses(self) -> bool:
        if self._takes_addresses is None:
            capturing = [op for op in self.calls.root.walk() if op.kind.may_capture]
            self._takes_addresses = any(may_be_address(each.type) for op in capturing for each in op.results)
        return self._takes_addresses
