"""Puts private functions in destination-passing style, so that each caller chooses where a result lives.

    func.func private @f(%x) {                      // becomes @f(%x, %out); each call passes a tensor.empty
      %u = linalg.exp ins(%x) outs(%empty)          // gets outs(%out)
      %v = linalg.negf ins(%u) outs(%empty)         // gets outs(%u)
      return %v
    }

The buffer then exists from the start of the call. So that the peak does not rise, a result is left alone if
the function frees anything before it first writes the result's buffer.
"""

from __future__ import annotations

from collections.abc import Sequence

from tenbuf.api import (
    UNCHANGED,
    Bufferizable,
    DictAttr,
    IntegerAttr,
    Operation,
    Relation,
    Run,
    Value,
    enclosing_scope,
    inits,
    is_overwritten,
    is_private,
    is_pure,
    is_undefined,
)
from tenbuf.api.analysis import Motion
from tenbuf_func.ops.slots import slot_attribute
from tenbuf_func.transforms.conventions import LAYOUT
from tenbuf_func.transforms.signatures import declare_arguments, pass_argument
from tenbuf_func.transforms.symbol_uses import changeable_functions

DESTINATIONS = (
    "tenbuf.destinations"  # on a call: by the number of each added operand, the result that it is for
)
MAX_SIZE_OPS = 16  # that compute a destination's sizes, and are repeated in each caller


def result_in(call: Operation, index: int) -> int | None:
    """The result for which this operand of the call is the destination, if any."""
    found = call.attrs[DESTINATIONS].get(f"arg{index}") if DESTINATIONS in call.attrs else None
    return None if found is None else int(found.value)


def pass_destinations(run: Run) -> object:
    for op in run.ops(lambda kind: kind.name == "func.call"):
        op.attrs.pop(DESTINATIONS, None)
    makers = run.overriding("origin")
    if not any(_is_private_empty(run, op) for op in run.ops(lambda kind: kind.name in makers)):
        return UNCHANGED
    motion = Motion()
    for function, calls in changeable_functions(run):
        end = function.body.terminator
        if end.name != "func.return":
            continue
        tensors = [at for at, value in enumerate(end.operands) if value.type.is_tensor and value.type.ranked]
        tensors = [at for at in tensors if slot_attribute(function, "res_attrs", at, LAYOUT) is None]
        if tensors:
            callee = _Callee(run, motion, function, calls)
            marks = [(f"arg{added.index}", IntegerAttr(at)) for at in tensors if (added := callee.add(at))]
            if marks:
                declare_arguments(function, calls)
                for call in calls:
                    call.attrs[DESTINATIONS] = DictAttr(marks)
    return None if run.has_built else UNCHANGED


def _is_private_empty(run: Run, op: Operation) -> bool:
    """Whether the op makes an empty tensor in a private function. A destination takes the place of one."""
    has_empty = any(each.type.is_tensor and is_undefined(run, each) for each in op.results)
    return has_empty and is_private(enclosing_scope(op))


class _Callee:
    def __init__(self, run: Run, motion: Motion, function: Operation, calls: Sequence[Operation]) -> None:
        self.run, self.motion, self.function, self.calls = run, motion, function, calls
        self.body = function.body
        self.positions = {op: position for position, op in enumerate(self.body)}
        self.last_users: dict[Value, Operation] = {}  # among the ops of the body itself
        self.borrowed = set(self.body.args)  # the tensors that are in no buffer of the function's own
        for op in self.body:
            for inner in op.walk():
                for value in inner.operands:
                    self.last_users[value] = op
            self.borrowed.update(self._borrowed_results(op))
        self.first_free = next(at for op, at in self.positions.items() if self._may_free(op))
        self.dying_in_calls = {
            (op, value.type)
            for value, op in self.last_users.items()
            if op.kind.is_call and self._is_temporary(value)
        }
        self.updated: dict[Operation, dict[int, int]] = {}  # for each result of an op, the operand in it
        self.claimed: set[Value] = set()  # by an earlier result

    def add(self, number: int) -> Value | None:
        """The new argument in which this result is computed, if it gets one."""
        user, reuses = self.body.terminator, []
        value = user.operands[number]
        while self._is_temporary(value) and value not in self.claimed and self._dies_in(value, user):
            self.claimed.add(value)
            op, slot = value.op, self._updated_operand(value)
            if op is None or slot is None:
                return None
            user, value = op, op.operands[slot]
            if not is_undefined(self.run, value):
                continue
            if (dying := self._reusable_input(op, slot)) is not None:
                reuses.append((op, slot, dying))
                value = dying
            elif (argument := self._take_from_callers(op, value)) is None:
                return None
            else:
                for each, at, destination in [*reuses, (op, slot, argument)]:
                    each.set_operand(at, destination)
                return argument
        return None

    def _take_from_callers(self, writer: Operation, empty: Value) -> Value | None:
        """A new argument, for which each caller makes the empty tensor; None if that could cost anything."""
        makers = self._makers(empty)
        if makers is None or self.positions[writer] > self.first_free:
            return None
        if (writer, empty.type) in self.dying_in_calls:
            return None  # That call may compute its result in the input.
        passed, b = {}, self.run.builder()
        arguments = [value for op in makers for value in op.operands if value.op is None]
        for call in self.calls:
            mapping = {each: call.operands[each.index] for each in arguments}
            for op in makers:
                clone = b.before(call).insert(op.clone(mapping))
                mapping.update(zip(op.results, clone.results, strict=True))
            passed[call] = mapping[empty]
        argument = pass_argument(self.function, empty.type, passed)
        self.borrowed.add(argument)
        return argument

    def _makers(self, empty: Value) -> list[Operation] | None:
        """The ops that make the empty tensor from the arguments, in order, if a caller may run them."""
        maker, first = empty.op, self.body.first
        assert maker is not None
        assert first is not None
        if maker.attrs or any(each.type.is_tensor for each in maker.operands):
            return None  # It may choose its own memory.
        ops = [maker]
        for op in ops:
            if len(ops) > MAX_SIZE_OPS or (op is not first and not self.motion.may_move(op, first)):
                return None
            for value in op.operands:
                if value.op is None or value.op in ops:
                    continue
                if not value.type.is_tensor and self._is_repeatable(value.op):
                    ops.append(value.op)
                else:
                    return None
        return sorted(ops, key=self.positions.__getitem__)

    def _is_repeatable(self, op: Operation) -> bool:
        """Whether callers may run a copy of the op. In an affine loop, not every index may be a symbol."""
        if op.name == "affine.apply" and op.attrs["map"].symbol_count:
            return not any(map(_is_in_affine_loop, self.calls))
        return not op.regions and is_pure(op)

    def _updated_operand(self, value: Value) -> int | None:
        """The position of the operand that the value's op updates in place to give it."""
        op = value.op
        if op is None or (interface := self.run.interface(op)) is None:
            return None
        if op.kind.flow:
            return inits(op)[value.index] if self._is_updated_by_loop(op, value) else None
        if op not in self.updated:
            self.updated[op] = _updated_operands(op, interface)
        slot = self.updated[op].get(value.index)
        return None if slot is None or interface.materializes(op) or interface.consumes(op, slot) else slot

    def _is_updated_by_loop(self, loop: Operation, result: Value) -> bool:
        flow, slot = loop.kind.flow, result.index - len(loop.results)
        if not (flow.is_for_like or flow.is_parallel) or len(loop.results) != len(inits(loop)):
            return False
        if flow.is_parallel:
            return True
        value = loop.body.terminator.operands[slot]
        while value.op and value.block is loop.body and (at := self._updated_operand(value)) is not None:
            value = value.op.operands[at]
        return value is loop.body.args[slot]

    def _reusable_input(self, op: Operation, slot: int) -> Value | None:
        """The earliest temporary that dies in the op, and whose buffer can be the operand's."""
        interface = self.run.interface(op)
        if interface is None or not is_overwritten(self.run, op, slot):
            return None
        found = [
            each
            for each in op.operands
            if each.type is op.operands[slot].type
            and self._is_temporary(each)
            and self.last_users[each] is op
            and all(interface.elementwise(op, at, slot) for at in op.positions_of(each))
        ]
        return min(found, key=lambda each: self.positions[each.op or op], default=None)

    def _is_temporary(self, value: Value) -> bool:
        return value.type.is_tensor and value not in self.borrowed and not is_undefined(self.run, value)

    def _borrowed_results(self, op: Operation) -> list[Value]:
        interface = self.run.interface(op)
        if interface is None or op.kind.flow:
            return []
        is_view = any(
            each in self.borrowed and not interface.writes(op, slot) and interface.aliasing(op, slot)
            for slot, each in enumerate(op.operands)
            if each.is_tensor
        )
        return [each for each in op.results if each.is_tensor and (is_view or self.run.is_read_only(each))]

    def _dies_in(self, value: Value, user: Operation) -> bool:
        """Whether `user` is the last op to use the value, and those before it only read it."""
        if self.last_users[value] is not user or (user.kind.is_terminator and value.use_count(user) > 1):
            return False
        for op, slot in value.uses():
            interface = self.run.interface(op)
            if op is not user and (
                interface is None
                or op.kind.flow
                or op.kind.is_terminator
                or op.kind.is_call
                or op.is_within(user)
                or interface.aliasing(op, slot)
            ):
                return False
        return True

    def _may_free(self, op: Operation) -> bool:
        """Whether a buffer may end its life in the op."""
        interface = self.run.interface(op)
        if op.kind.flow or op.kind.is_call or op.kind.is_indirect_call or op.kind.is_terminator:
            return True
        if any(value.type.is_memref for value in op.operands):
            return True
        dying = {each for each in op.operands if self._is_temporary(each) and self.last_users[each] is op}
        for slot, each in enumerate(op.operands):
            if interface is not None and each.type.is_tensor and interface.aliasing(op, slot):
                is_empty = is_undefined(self.run, each)
                dying -= {self._reusable_input(op, slot) if is_empty else each}
        return bool(dying)


def _updated_operands(op: Operation, interface: Bufferizable) -> dict[int, int]:
    """For each result that is an operand of its type, updated in place: the first such operand."""
    found: dict[int, int] = {}
    for slot, operand in enumerate(op.operands):
        alias = interface.aliasing(op, slot) if operand.is_tensor and interface.writes(op, slot) else None
        if alias and alias.relation is Relation.SAME and op.results[alias.result].type is operand.type:
            found.setdefault(alias.result, slot)
    return found


def _is_in_affine_loop(op: Operation | None) -> bool:
    while op is not None and op.name not in ("affine.for", "affine.parallel"):
        op = op.parent
    return op is not None
