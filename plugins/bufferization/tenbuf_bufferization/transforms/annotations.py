"""Writes the analysis's decisions on a tensor program, in the attributes that mlir-opt uses."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import count

from tenbuf.api import (
    UNIT,
    ArrayAttr,
    Cause,
    IntegerAttr,
    Location,
    Module,
    Operation,
    Options,
    Printer,
    Reason,
    Run,
    StringAttr,
    Value,
    decide,
    is_undefined,
)
from tenbuf_func.ops.functions import ACCESS
from tenbuf_func.ops.slots import update_slot_attributes
from tenbuf_func.transforms.conventions import ACCESSES

ACCESS_NAMES = {effects: StringAttr(name) for name, effects in ACCESSES.items()}


def annotate(module: Module, options: Options, *, conflicts: bool, alias_sets: bool) -> None:
    annotator = Annotator(module, options)
    annotator.mark_operands(conflicts)
    for function in module.functions():
        annotator.mark_boundary(function)
        if alias_sets and function.regions[0].blocks:
            annotator.mark_alias_sets(function)


class Annotator:
    """The analysis rewrites what it works on, so it gets a copy. `twins` leads from our values to that."""

    def __init__(self, module: Module, options: Options) -> None:
        self.ops = module.op.walk()
        self.twins: dict[Value, Value] = {}
        copy = Module(module.context, module.op.clone(self.twins))
        self.twin_ops = dict(zip(self.ops, copy.op.walk(), strict=True))
        self.run = Run(copy, options)
        decide(self.run)
        self.op_at = {op.location: op for op in self.ops}
        self.numbers = {"C": count(), "W": count()}
        # What an op expands to has that op's location.
        self.moved: dict[tuple[Location | None, Value], Reason] = {
            (op.location, op.operands[slot]): move.reason
            for (op, slot), move in self.run.analysis.moves.items()
        }

    def mark_operands(self, conflicts: bool) -> None:
        for op in self.ops:
            marks = ["none"] * len(op.operands)
            for slot, value in enumerate(op.operands):
                if value.type.is_tensor:
                    reason = self.why_not_in_place(op, slot)
                    marks[slot] = "false" if reason else "true"
                    if reason and conflicts:
                        self._mark_conflict(op, slot, reason)
            if set(marks) - {"none"}:
                op.attrs["__inplace_operands_attr__"] = _strings(marks)

    def why_not_in_place(self, op: Operation, slot: int) -> Reason | None:
        twin, value = self.twin_ops[op], op.operands[slot]
        if is_undefined(self.run, value) and value.sole_user:
            return None  # It gets its buffer only at the op that writes it.
        if twin.block is None:
            return self.moved.get((op.location, self.twins[value]))
        return self.run.analysis.why_not_in_place(twin, slot)

    def _mark_conflict(self, op: Operation, slot: int, reason: Reason) -> None:
        value = op.operands[slot]
        owner = value.op or value.block.parent
        definition = f"{'result' if value.op else 'bbArg'} {value.index}"
        if reason.cause in (Cause.ARGUMENT, Cause.READ_ONLY):
            owner.attrs[f"W_{next(self.numbers['W'])}[NOT-WRITABLE: {definition}]"] = UNIT
            return
        label = f"C_{next(self.numbers['C'])}"
        owner.attrs[f"{label}[DEF: {definition}]"] = UNIT
        op.attrs[f"{label}[CONFL-WRITE: {slot}]"] = UNIT
        if reason.read and (reader := self.op_at.get(reason.read)):
            aliases = [
                at for at, other in enumerate(reader.operands) if self._buffer(other) is self._buffer(value)
            ]
            if aliases:
                reader.attrs[f"{label}[READ: {aliases[0]}]"] = UNIT

    def _buffer(self, value: Value) -> object:
        place = self.run.analysis.places.get(self.twins[value])
        return place.buffer if place else value

    def mark_boundary(self, function: Operation) -> None:
        summary = self.run.analysis.summaries.get(self.twin_ops[function])
        if summary is None:
            return
        accesses = {
            at: ACCESS_NAMES[summary.reads.has(at), summary.writes.has(at)]
            for at in summary.boundary.parameters
        }
        update_slot_attributes(function, "arg_attrs", ACCESS, accesses)
        homes = {at: outcome.argument or 0 for at, outcome in summary.outcomes.items() if outcome.is_argument}
        for block in function.regions[0].blocks if homes else ():
            if not block.successors:
                numbers = (IntegerAttr(homes.get(at, -1)) for at in range(len(block.terminator.operands)))
                block.terminator.attrs["__equivalent_func_args__"] = ArrayAttr(numbers)

    def mark_alias_sets(self, function: Operation) -> None:
        printer = Printer()  # Printing gives the values the names that they will have in the output.
        printer.values(function.body.args)
        printer.region(function.regions[0], entry_arguments=False)
        sharers: dict[object, list[str]] = {}
        for value in printer.names:
            sharers.setdefault(self._buffer(value), []).append(printer.value(value))
        sets = {buffer: _strings(names) for buffer, names in sharers.items()}

        def sets_of(values: list[Value]) -> ArrayAttr:
            return ArrayAttr(sets[self._buffer(value)] for value in values if value.type.is_tensor)

        for op in function.walk():
            if (results := sets_of(op.results)).items:
                op.attrs["__opresult_alias_set_attr__"] = results
            arguments = [[sets_of(block.args) for block in region.blocks] for region in op.regions]
            if any(block.items for region in arguments for block in region):
                op.attrs["__bbarg_alias_set_attr__"] = ArrayAttr(map(ArrayAttr, arguments))


def _strings(words: Iterable[str]) -> ArrayAttr:
    return ArrayAttr(map(StringAttr, words))
