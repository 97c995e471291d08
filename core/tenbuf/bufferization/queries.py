"""The analysis alone, for a caller who keeps the module.

Deciding rewrites tensor ops, so it is done on a clone, and each question is translated to that.
"""

from __future__ import annotations

from copy import copy

from tenbuf.bufferization.options import Options
from tenbuf.bufferization.pipeline import decide
from tenbuf.bufferization.plan import Move
from tenbuf.bufferization.reasons import Cause, Reason
from tenbuf.bufferization.run import Run
from tenbuf.errors import OptionError, TenbufError
from tenbuf.ir.nodes import Operation, Value
from tenbuf.limits import bulk_work
from tenbuf.locations import Location, Source
from tenbuf.module import Module

_NOWHERE = Source("<built>", "")


class Decisions:
    """What `bufferize` would do with `module`, as it was then. Ask with that module's own ops and values."""

    @bulk_work
    def __init__(self, module: Module, options: Options) -> None:
        self.module = module
        self._values: dict[Value, Value] = {}
        clone = module.clone(self._values)
        self._ops = dict(zip(module.op.walk(), clone.op.walk(), strict=True))
        self._operands = {op: twin.operands.copy() for op, twin in self._ops.items()}
        # A new op takes the very location object of the op that it is built for, which so tells its origin.
        for twin in self._ops.values():
            twin.location = copy(twin.location or Location(_NOWHERE, 0))
        run = Run(clone, options)
        try:
            decide(run)
        except TenbufError as error:
            error.location = _real(error.location)
            raise
        self.warnings = [each._replace(location=_real(each.location)) for each in clone.warnings]
        self._analysis = run.analysis
        self._derived: dict[int, list[Operation]] = {}
        for op in clone.op.walk():
            self._derived.setdefault(id(op.location), []).append(op)
        self._moves = {
            operand: move
            for move in run.analysis.all_moves
            for operand in [(move.op, move.slot), *move.others]
        }
        self._originals = {twin.latest: value for value, twin in reversed(self._values.items())}

    def is_in_place(self, op: Operation, index: int) -> bool:
        """Whether the op works on the buffer of its tensor operand `index`, and not on another."""
        return self.why_not_in_place(op, index) is None

    def is_copied(self, op: Operation, index: int) -> bool:
        """Whether the op gets a copy of the operand. One that it only overwrites needs none."""
        move = self._move(op, index)
        return move is not None and move.copies

    def why_not_in_place(self, op: Operation, index: int) -> Reason | None:
        if move := self._move(op, index):
            reason = move.reason
            return reason._replace(
                value=self._originals.get(reason.value) if reason.value else None,
                defined=_real(reason.defined),
                written=_real(reason.written),
                read=_real(reason.read),
                obstacle=reason.obstacle
                and reason.obstacle._replace(location=_real(reason.obstacle.location)),
            )
        twin, old = self._ops[op], self._operands[op][index].latest
        if twin.block is not None and len(twin.operands) == len(self._operands[op]):
            new = twin.operands[index]
            if new is not old and self._is_written(twin, index) and not self._may_alias(old, new):
                return Reason(Cause.NEW_VALUE, op.operands[index], op.location)  # refilled, or placed
        return None

    def may_alias(self, first: Value, second: Value) -> bool:
        """Whether two tensors may get memory in common. One that is optimized away gets none."""
        for value in (first, second):
            if value not in self._values or not value.type.is_tensor:
                raise OptionError(f"{value!r} is no tensor of the analyzed module")
        return self._may_alias(self._values[first].latest, self._values[second].latest)

    def is_removed(self, op: Operation) -> bool:
        """Whether nothing is left of the op, since it was unused or folded away."""
        return id(self._twin(op).location) not in self._derived

    def _twin(self, op: Operation) -> Operation:
        if op not in self._ops:
            raise OptionError(f"{op!r} is no op of the analyzed module")
        return self._ops[op]

    def _move(self, op: Operation, index: int) -> Move | None:
        twin, operands = self._twin(op), self._operands[op]
        if index not in range(len(operands)) or not operands[index].type.is_tensor:
            raise OptionError(f"'{op.name}' has no tensor operand {index}", op.location)
        value = operands[index].latest
        for derived in self._derived.get(id(twin.location), ()):
            if derived is twin and len(twin.operands) == len(operands):
                slots = [index]
            else:
                slots = [at for at, operand in enumerate(derived.operands) if operand is value]
            for slot in slots:
                if (derived, slot) in self._moves:
                    return self._moves[derived, slot]
        return None

    def _is_written(self, twin: Operation, index: int) -> bool:
        interface = self.module.context.interfaces.get(twin.name)
        return bool(twin.kind.flow or (interface and interface.writes(twin, index)))

    def _may_alias(self, first: Value, second: Value) -> bool:
        places = self._analysis.places
        return first in places and second in places and self._analysis.may_alias(first, second)


def _real(location: Location | None) -> Location | None:
    return None if location is None or location.source is _NOWHERE else location
