"""The alias and escape analysis: what a value may point into, and what may become of a buffer.

It does not depend on the order of ops. `sources` and `origins` look back from a value. `reach` looks ahead,
through views, control flow, calls, raw pointers, memory that holds pointers, and the tokens of tasks.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from enum import Enum, Flag, auto
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from tenbuf.analysis.call_graph import CallGraph, call_arguments, has_body
from tenbuf.analysis.control_flow import ValueFlow
from tenbuf.analysis.liveness import BufferUses, is_buffer
from tenbuf.ir.effects import Access, Capture, Effect, Hazard, Synchronization
from tenbuf.ir.graphs import components, merged
from tenbuf.ir.nodes import Block, Operation, Value
from tenbuf.ir.types import INDEX, IntegerType, OpaqueType, TupleType, VectorType


class Role(Enum):
    """How a value keeps a buffer in use."""

    POINTER = auto()  # it may point into the buffer: a memref, a tensor, a raw pointer or an address
    CONTAINER = auto()  # it points to memory that may hold such a pointer
    TOKEN = auto()  # it stands for a task that may be using the buffer


class Fate(Flag):
    """What may become of a buffer."""

    NONE = 0
    WRITTEN = auto()
    FREED = auto()
    CAPTURED = auto()  # a raw pointer, a container or a task has it, so ops that do not name it may use it
    KEPT = auto()  # it gets to where it cannot be followed
    IN_FLIGHT = auto()  # a task uses it, and no op is known to wait for that task
    UNKNOWN_USE = auto()  # likewise for an unknown op, which may not be a task at all
    AWAITED = auto()  # of a token: an op waits for it


Node = tuple[Value, Role]
Summary = TypeVar("Summary")


class Reach(NamedTuple):
    """How far a buffer gets. `returned` has result numbers of its function, `stored_in` argument numbers."""

    fate: Fate = Fate.NONE
    returned: tuple[tuple[int, Role], ...] = ()
    stored_in: tuple[tuple[int, Role], ...] = ()

    @property
    def escapes(self) -> bool:
        """Whether it may be used after its function has returned."""
        return bool(Fate.KEPT in self.fate or self.returned or self.stored_in)


class Step(NamedTuple):
    """What some uses do to a buffer, the values that they pass it to, and the ops at which they end."""

    reach: Reach
    onward: list[Node]
    ends: list[Operation]


def join(reaches: Sequence[Reach]) -> Reach:
    fate = Fate.NONE
    for each in reaches:
        fate |= each.fate
    return Reach(fate, merged([each.returned for each in reaches]), merged([e.stored_in for e in reaches]))


def is_opaque(type: Any) -> bool:
    """Whether the type may be that of a raw pointer or a token."""
    return isinstance(type, TupleType) or (isinstance(type, OpaqueType) and type.storage is None)


def _may_be_address(type: Any) -> bool:
    scalar = type.element if isinstance(type, VectorType) else type
    return scalar is INDEX or (isinstance(scalar, IntegerType) and scalar.width >= 32)


def _holds_memrefs(value: Value) -> bool:
    return bool(value.type.is_memref and value.type.element.is_memref)


def _is_scalar(value: Value) -> bool:
    return not is_buffer(value)


def _may_point(value: Value) -> bool:
    return is_buffer(value) or is_opaque(value.type)


def viewed(buffer: Value) -> Value:
    """The buffer that a chain of views starts from."""
    while buffer.op is not None and buffer.op.kind.is_view:
        buffer = buffer.op.operands[0]
    return buffer


def starts_task(op: Operation, *, on_memrefs: bool = False) -> bool:
    """Whether the op may still be using its operands and what its regions use after control has left it.

    An unknown op that gives a token may. So may one that has regions but no results, or that takes memrefs.
    """
    synchronization = op.kind.synchronization(op)
    if synchronization is not Synchronization.UNKNOWN:
        return synchronization is Synchronization.START
    if op.kind.is_terminator or op.successors:
        return False
    return on_memrefs or bool(op.regions and not op.results) or any(is_opaque(r.type) for r in op.results)


class AliasAnalysis:
    """For the program as it is when each question is first asked.

    `shares(op, slot, result)` says whether a tensor op's result may get an operand's buffer; by default any
    may.
    """

    def __init__(
        self, calls: CallGraph, shares: Callable[[Operation, int, Value], bool] | None = None
    ) -> None:
        self.calls = calls
        self.uses = BufferUses()
        self._shares = shares
        self._flow = ValueFlow()
        self._origins: dict[Value, tuple[Value, ...]] = {}
        self._steps: dict[Node, Step] = {}
        self._reaches: dict[Node, Reach] = {}
        self._parameters: dict[Operation, dict[Node, Reach]] = {}  # of each function that is called
        self._tasks: dict[Block, tuple[Operation, ...]] = {}
        self._tagged_waits: dict[Block, dict[Operation, Operation]] = {}
        self._waiting: dict[Operation, bool] = {}

    def sources(self, value: Value) -> Sequence[Value]:
        """The values that a memref or a tensor may be, or be a view of."""
        incoming = self._flow.incoming(value)
        if incoming is not None:
            return incoming
        op = value.op or value.block.parent
        if value.op is None:
            return () if op.kind.is_isolated or value.block is not _entry(value) else self.uses.of(op)
        if op.kind.is_view and value.index == 0:
            return op.operands[:1]
        if self.calls.callees(op):
            return [
                operand
                for slot, operand in enumerate(op.operands)
                if is_buffer(operand) and (value, Role.POINTER) in self.step(op, slot, Role.POINTER).onward
            ]
        direct = [
            each for at, each in enumerate(op.operands) if is_buffer(each) and self._gives(op, at, value)
        ]
        return direct + self.uses.captured(op) if op.regions and self._shares_any(op, value) else direct

    def trace(self, values: Iterable[Value], goes_on: Callable[[Value], bool]) -> list[Value]:
        """The values and all their sources, looking no further behind one for which `goes_on` is false."""
        found = list(dict.fromkeys(values))
        seen = set(found)
        for value in found:
            if goes_on(value):
                new = {source: None for source in self.sources(value) if source not in seen}
                seen.update(new)
                found += new
        return found

    def origins(self, value: Value) -> tuple[Value, ...]:
        """The values at which the memory of this one may first appear: allocations, arguments and so on."""
        known = self._origins
        for group in components([value], lambda each: () if each in known else self._earlier(each)):
            if group[0] not in known:
                parts = [known[old] for each in group for old in self._earlier(each) if old in known]
                parts += [(each,) for each in group if not self._is_passed_on(each)]
                known.update(dict.fromkeys(group, merged(parts)))
        return known[value]

    def is_local(self, origin: Value) -> bool:
        """Whether an origin is new memory: an allocation, or the buffer of a tensor."""
        op = origin.op
        if op is None:
            return False
        return op.kind.effect_of(op) in (Effect.ALLOCATE, Effect.STACK) or self._is_of_tensor(origin)

    def reach(self, value: Value, role: Role = Role.POINTER) -> Reach:
        """What may become of the buffer by way of this value."""
        return self.fold((value, role), self._reaches, lambda _, step: step.reach, join)

    def reach_beyond(self, step: Step) -> Reach:
        return join([step.reach, *[self.reach(*node) for node in step.onward]])

    def receivers(self, op: Operation, slot: int) -> list[Value]:
        """The values, in any function, that an operand is passed to or that may point to where it does."""
        reach, onward, _ = self.step(op, slot, Role.POINTER)
        found = [value for value, role in onward if role is Role.POINTER]
        if callees := self.calls.callees(op):
            at = slot - op.kind.is_indirect_call
            found += [callee.body.args[at] for callee in callees if has_body(callee)]
        elif reach.returned and op.parent is not None:
            found += [call.results[slot] for call in self.calls.calls_of(op.parent)]
        return found

    def any_reached(self, value: Value, test: Callable[[Value, Role], bool], known: dict[Node, bool]) -> bool:
        """Whether the test holds for the value or for any that it leads to. `known` is a cache."""
        return self.fold((value, Role.POINTER), known, lambda node, _: test(*node), any)

    def fold(
        self,
        node: Node,
        known: dict[Node, Summary],
        own: Callable[[Node, Step], Summary],
        combine: Callable[[list[Summary]], Summary],
    ) -> Summary:
        """Combine what `own` gives for the node and for all that it leads to. `known` is a cache."""
        for group in components([node], lambda each: () if each in known else self.steps(each).onward):
            if group[0] not in known:
                steps = [self.steps(each) for each in group]
                later = [known[each] for step in steps for each in step.onward if each in known]
                known.update(dict.fromkeys(group, combine([*map(own, group, steps), *later])))
        return known[node]

    def steps(self, node: Node) -> Step:
        """What all uses of a value do."""
        if node not in self._steps:
            self._steps[node] = self.steps_of(node[0].uses(), node[1])
        return self._steps[node]

    def steps_of(self, uses: Sequence[tuple[Operation, int]], role: Role) -> Step:
        """What some uses of one value do, with the tasks that they are in."""
        steps = [self.step(op, slot, role) for op, slot in uses]
        around = {task: op.operands[slot] for op, slot in uses for task in self._tasks_around(op.block)}
        tasks = [task for task, value in around.items() if not value.block.parent.is_within(task)]
        return _joined(steps + [self.start(task, role) for task in tasks])

    def step(self, op: Operation, slot: int, role: Role) -> Step:
        """What one use does."""
        value, kind = op.operands[slot], op.kind
        if kind.is_call or kind.is_indirect_call:
            return self._call(op, slot, role)
        if receivers := self._flow.outgoing(op, slot):
            return Step(Reach(), [(each, role) for each in receivers], [op])
        if kind.is_terminator or op.successors or (op.next is None and not kind.is_registered):
            return self._leave(op, slot, role)
        capture = kind.capture(op, slot)
        if capture is Capture.STORE:
            if role is Role.CONTAINER and not _holds_memrefs(value):
                return Step(Reach(Fate.CAPTURED | Fate.KEPT), [], [op])  # No type tells it from a pointer.
            return self.store(op, op.operands[slot + 1], role)
        access = kind.access(op, slot) if value.type.is_memref else Access.READ
        fate = Fate.NONE if capture is Capture.NONE else Fate.CAPTURED
        fate |= Fate.KEPT if capture is Capture.KEEP else Fate.NONE
        if role is Role.POINTER:
            fate |= Fate.WRITTEN if Access.WRITE in access else Fate.NONE
            fate |= Fate.FREED if Access.FREE in access else Fate.NONE
        arguments = [each for region in op.regions for block in region.blocks[:1] for each in block.args]
        results = op.results if role is not Role.TOKEN or kind.is_unknown else filter(_is_scalar, op.results)
        onward = [(each, role) for each in results if self._gives(op, slot, each)]
        onward += [(each, role) for each in arguments if _may_point(each) and not kind.flow]
        steps = [Step(Reach(fate), onward, [op])]
        if _may_be_address(value.type) and not kind.flow:
            steps += [Step(Reach(), [(each, role) for each in arguments if each.type is value.type], [])]
            steps += self._store_in_outputs(op, value.type, role)
        if role is Role.TOKEN and self._is_wait(op, value):
            steps.append(Step(Reach(Fate.AWAITED), [], []))
        elif starts_task(op, on_memrefs=not value.type.is_tensor):
            steps.append(self.start(op, role))
        if role is not Role.POINTER and Access.READ in access and kind.effect_of(op) is not Effect.NONE:
            steps.append(self._load(op, slot, role, op.results + arguments))
        return _joined(steps)

    def start(self, op: Operation, role: Role, fate: Fate = Fate.NONE) -> Step:
        """What it does to a buffer that the op is a task which uses it.

        %token = async.execute { memref.load %m[] }     // %m is in use
        async.await %token                              // until here
        """
        tokens = [(each, Role.TOKEN) for each in op.results if is_opaque(each.type)]
        if role is Role.TOKEN:
            return Step(Reach(), tokens, [op])
        if wait := self._tagged_wait(op):
            return Step(Reach(Fate.CAPTURED), tokens, [op, wait])
        if any(Fate.AWAITED in self.reach(*token).fate for token in tokens):
            fate = Fate.NONE
        elif not fate:
            fate = (
                Fate.IN_FLIGHT if op.kind.synchronization(op) is Synchronization.START else Fate.UNKNOWN_USE
            )
        return Step(Reach(fate | Fate.CAPTURED), tokens, [op])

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

    def _gives(self, op: Operation, slot: int, result: Value) -> bool:
        """Whether a result may point to where the operand does."""
        kind, operand = op.kind, op.operands[slot]
        if kind.is_view:
            return slot == result.index == 0
        effect = kind.effect_of(op)
        if effect in (Effect.ALLOCATE, Effect.STACK) or kind.flow:
            return False
        if not is_buffer(operand):
            if is_opaque(operand.type) and kind.synchronization(op) is not Synchronization.NONE:
                return is_buffer(result) or (_may_point(result) and not starts_task(op))
            is_scalar = is_opaque(result.type) or _may_be_address(result.type)
            return effect is Effect.NONE and (is_scalar or (is_buffer(result) and is_opaque(operand.type)))
        if result.type is operand.type.element:
            return False
        if is_buffer(result):
            is_tensor_op = operand.type.is_tensor or result.type.is_tensor
            return self._shares is None or not is_tensor_op or self._shares(op, slot, result)
        if kind.capture(op, slot) is Capture.ADDRESS:
            return True
        return is_opaque(result.type) and not starts_task(op)

    def _shares_any(self, op: Operation, result: Value) -> bool:
        """Whether a result may be a buffer that the op's regions use; a known tensor op's is not."""
        return self._shares is None or not op.kind.is_registered or not result.type.is_tensor

    def _is_of_tensor(self, value: Value) -> bool:
        op = value.op
        is_bridge = op is not None and op.kind.is_registered and op.kind.effect_of(op) is Effect.READ
        return bool(op and is_bridge and value.type.is_memref and op.operands[0].type.is_tensor)

    def _earlier(self, value: Value) -> Sequence[Value]:
        if is_buffer(value):
            return () if self._is_of_tensor(value) else self.sources(value)
        op = value.op
        if op is not None and not op.kind.flow:
            return [
                each for at, each in enumerate(op.operands) if _may_point(each) and self._gives(op, at, value)
            ]
        return self._flow.incoming(value) or ()

    def _is_passed_on(self, value: Value) -> bool:
        """Whether the value is always one of its sources, or a view of one."""
        op = value.op
        if op is None or op.kind.flow:
            return self._flow.incoming(value) is not None
        return op.kind.is_view or (op.kind.effect_of(op) is Effect.NONE and bool(self._earlier(value)))

    def _leave(self, op: Operation, slot: int, role: Role) -> Step:
        """An operand of what ends a block, which no known edge takes."""
        parent, value = op.parent, op.operands[slot]
        assert parent is not None
        if op.successors or parent.kind.flow:
            return Step(Reach(Fate.NONE if op.kind.is_registered else Fate.KEPT), [], [op])
        if parent.kind.is_isolated:
            return Step(Reach(returned=((slot, role),)), [], [op])
        arguments = [each for region in parent.regions for block in region.blocks[:1] for each in block.args]
        onward = [
            (each, role)
            for each in parent.results + arguments
            if each.type is value.type or (_may_point(value) and is_opaque(each.type))
        ]
        own = Step(Reach(Fate.NONE if op.kind.is_terminator else Fate.WRITTEN), onward, [op])
        return _joined([own, *self._store_in_outputs(parent, value.type, role)])

    def _store_in_outputs(self, op: Operation, element: Any, role: Role) -> list[Step]:
        """The op may put a pointer of type `element` into what it writes, as a fill or a copy does."""

        def may_hold(shaped: Value) -> bool:
            return is_buffer(shaped) and shaped.type.element in (element, getattr(element, "element", None))

        if any(result.type.is_tensor and may_hold(result) for result in op.results):
            return [Step(Reach(Fate.CAPTURED | Fate.KEPT), [], [op])]  # Tensors have no place yet.
        return [
            self.store(op, each, role)
            for at, each in enumerate(op.operands)
            if each.type.is_memref and may_hold(each) and Access.WRITE in op.kind.access(op, at)
        ]

    def store(self, op: Operation, container: Value, role: Role) -> Step:
        """Whatever points to the container's memory now holds the buffer."""
        held = Role.TOKEN if role is Role.TOKEN else Role.CONTAINER
        reaches, onward = [Reach(Fate.CAPTURED)], []
        for origin in self.origins(container):
            if self.is_local(origin):
                onward.append((origin, held))
            elif origin.op is None and origin.block.parent.kind.is_function:
                reaches.append(Reach(stored_in=((origin.index, role),)))
            else:
                reaches.append(Reach(Fate.KEPT))
        return Step(join(reaches), onward, [op])

    def _load(self, op: Operation, slot: int, role: Role, outputs: list[Value]) -> Step:
        """An op that reads a container may give what it holds, or copy that into another."""
        container = op.operands[slot].type
        if role is Role.TOKEN and not container.is_memref:
            return Step(Reach(), [], [])
        loaded = [each for each in outputs if _may_point(each) or _may_be_address(each.type)]
        onward = [(each, Role.TOKEN if role is Role.TOKEN else Role.POINTER) for each in loaded]
        steps = [Step(Reach(), onward + [(each, role) for each in loaded if _holds_memrefs(each)], [])]
        if container.is_memref:
            steps += self._store_in_outputs(op, container.element, role)
        return _joined(steps)

    def _is_wait(self, op: Operation, token: Value) -> bool:
        """Whether the op waits for the token on every path. An unknown op that gives no token is taken to."""
        waits = op.kind.synchronization(op) in (Synchronization.WAIT, Synchronization.UNKNOWN)
        return waits and op.block is token.block and not starts_task(op) and not token.type.is_memref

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

    def _tasks_around(self, block: Block | None) -> tuple[Operation, ...]:
        if block is None or block.parent.kind.is_isolated:
            return ()
        if block not in self._tasks:
            outer = self._tasks_around(block.parent.block)
            self._tasks[block] = (*outer, block.parent) if starts_task(block.parent) else outer
        return self._tasks[block]

    def _call(self, op: Operation, slot: int, role: Role) -> Step:
        """A function with no body may write or return a buffer. By convention it keeps and frees none."""
        arguments = call_arguments(op)
        at, value = slot - (len(op.operands) - len(arguments)), op.operands[slot]
        callees = self.calls.callees(op)
        reaches = [self.parameter(each, at, role) for each in callees if has_body(each) and at >= 0]
        if len(reaches) < len(callees) or not callees:
            given = [each.index for each in op.results if _may_point(each)]
            roles = [role, Role.POINTER] if role is Role.CONTAINER else [role]
            fate = Fate.WRITTEN if value.type.is_memref else Fate.NONE
            reaches.append(Reach(fate, tuple([(number, each) for number in given for each in roles])))
        fate, returned, stored_in = join(reaches)
        onward = [(op.results[number], each) for number, each in returned if number < len(op.results)]
        if value.type.is_tensor and self._shares is not None:  # The callee may reuse the argument's buffer.
            onward += [(each, role) for each in op.results if each.type.is_tensor]
        steps = [Step(Reach(fate & ~(Fate.IN_FLIGHT | Fate.UNKNOWN_USE)), onward, [op])]
        steps += [self.store(op, arguments[number], each) for number, each in stored_in]
        if unfinished := fate & (Fate.IN_FLIGHT | Fate.UNKNOWN_USE):
            steps.append(self.start(op, role, unfinished))
        return _joined(steps)

    def parameter(self, function: Operation, at: int, role: Role) -> Reach:
        """What a function with a body does with one argument."""
        if function not in self._parameters:
            pending = components([function], self._unsummarized_callees)
            for group in [[each for each in group if has_body(each)] for group in pending]:
                if group and group[0] not in self._parameters:
                    self._summarize(group)
        return self._parameters[function].get((function.body.args[at], role), Reach())

    def _unsummarized_callees(self, function: Operation) -> list[Operation]:
        return [] if function in self._parameters else self.calls.called_from(function)

    def _summarize(self, group: list[Operation]) -> None:
        """A recursion starts from doing nothing, and is gone through until its summaries stop growing."""
        self._parameters.update({function: {} for function in group})
        while True:
            caches: list[dict[Node, Any]] = [self._steps, self._reaches]
            sizes, has_grown = list(map(len, caches)), False
            for function in group:
                summary = self._parameters[function]
                for node in [(each, role) for each in function.body.args for role in self._roles(each)]:
                    old = summary.get(node, Reach())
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
                element.is_memref or is_opaque(element) or (_may_be_address(element) and self._has_addresses)
            )
            return Role if holds else [Role.POINTER]
        return [Role.POINTER, Role.CONTAINER] if _may_be_address(type_) and self._has_addresses else []

    @cached_property
    def _has_addresses(self) -> bool:
        return any(
            op.kind.may_capture and _may_be_address(r.type)
            for op in self.calls.root.walk()
            for r in op.results
        )


def _entry(value: Value) -> Block:
    region = value.block.region
    assert region is not None
    return region.blocks[0]


def _joined(steps: list[Step]) -> Step:
    if len(steps) == 1:
        return steps[0]
    onward = [node for step in steps for node in step.onward]
    return Step(join([step.reach for step in steps]), onward, [op for step in steps for op in step.ends])
