"""What is known about a program's index values and dynamic sizes."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from mypy_extensions import mypyc_attr

from tenbuf.bufferization.interface import Relation
from tenbuf.bufferization.run import Run
from tenbuf.ir.behaviour import Induction, inits, integer_of
from tenbuf.ir.definition import OpDef
from tenbuf.ir.indices import Call, Index, is_tractable, terms_of, unknown
from tenbuf.ir.nodes import Operation, Value
from tenbuf.ir.types import INDEX

Size = int | Value | tuple[Value, int]
PROOF_STEPS = 64
MAX_COMPARISONS = 3  # of sizes, one within another


@mypyc_attr(allow_interpreted_subclasses=True)
class Arithmetic:
    def __init__(self, run: Run) -> None:
        self.run = run
        self._forms: dict[Value, Index] = {}
        self._sizes: dict[tuple[Value, int], Size] = {}
        self._inductions: dict[Operation, Sequence[Induction]] = {}
        self._loops: dict[Hashable, Induction] = {}
        self._steps_left = self._comparing = 0

    def form(self, value: int | Value) -> Index:
        if isinstance(value, int):
            return value
        forms, pending = self._forms, [value]
        while value not in forms:
            missing: list[Value] = []
            found = self._try_form(pending[-1], missing)
            if missing:
                pending += missing
            else:
                current = pending.pop()
                forms[current] = found if found is not None and is_tractable(found) else unknown(current)
        return forms[value]

    def _try_form(self, value: Value, missing: list[Value]) -> Index | None:
        """The form, unless it needs those of other values first; they are added to `missing`."""

        def known(operand: int | Value) -> Index:
            if isinstance(operand, int):
                return operand
            if operand not in self._forms:
                missing.append(operand)
                return unknown(operand)
            return self._forms[operand]

        op = value.op
        if value.type is not INDEX:
            return None
        if op is None:
            loop = value.block.parent
            for induction in self.inductions(loop):
                if induction.variable is value:
                    lower, upper, step = map(known, induction[1:])
                    self._loops[value] = induction
                    return lower if _trips(lower, upper, step) == 1 else None
            return None
        if (number := integer_of(value)) is not None:
            return number
        if (measured := op.kind.measured(op)) is not None:
            size = self.size(*measured)
            return unknown(Call("dim", size)) if isinstance(size, tuple) else known(size)
        return op.kind.index_value(op, known) if len(op.results) == 1 else None

    def shape(self, tensor: Value) -> tuple[Index, ...]:
        if tensor.type.is_static:
            return tensor.type.shape  # type: ignore[no-any-return]
        sizes = [self.size(tensor, axis) for axis in range(tensor.type.rank)]
        return tuple([unknown(Call("dim", s)) if isinstance(s, tuple) else self.form(s) for s in sizes])

    def size(self, shaped: Value, axis: int) -> Size:
        """A number, an index value, or the axis of the earliest value that is known to have this size."""
        size: Size = (shaped, axis)
        passed = []
        while isinstance(size, tuple) and size not in self._sizes:
            passed.append(size)
            earlier = self._earlier_size(*size)
            if earlier is None:
                self._sizes[size] = size
            else:
                size = earlier
        size = self._sizes[size] if isinstance(size, tuple) else size
        self._sizes.update(dict.fromkeys(passed, size))
        return size

    def _earlier_size(self, shaped: Value, axis: int) -> Size | None:
        if not shaped.type.ranked or not 0 <= axis < shaped.type.rank:
            return None
        if shaped.type.shape[axis] is not None:
            return int(shaped.type.shape[axis])
        op = shaped.op or shaped.block.parent
        if op.kind.flow.is_for_like or op.kind.flow.is_parallel:
            slot = shaped.index - len(op.results if shaped.op else op.body.args)
            if op.kind.flow.is_parallel or self._keeps_size(op, slot, axis):
                return op.operands[inits(op)[slot]], axis
            return None
        if shaped.op is None:
            return None
        if type(op.kind).dimension is not OpDef.dimension:
            return op.kind.dimension(op, shaped.index, axis)
        if interface := self.run.interface(op):
            for index, operand in enumerate(op.operands):
                if operand.type.is_tensor and interface.aliasing(op, index) == (shaped.index, Relation.SAME):
                    return operand, axis
        return None

    def _keeps_size(self, loop: Operation, slot: int, axis: int) -> bool:
        body = loop.body
        size: Size | None = (body.terminator.operands[slot], axis)
        while size is not None and size != (body.args[slot], axis):
            if isinstance(size, Value) and size.op and (measured := size.op.kind.measured(size.op)):
                size = measured
            elif isinstance(size, tuple) and size[0].op is not None and size[0].op.block is body:
                size = self._earlier_size(*size)
            elif isinstance(size, tuple) and size[0].block is body:
                return False
            else:
                return self._are_equal(size, (loop.operands[slot], axis))
        return size is not None

    def _are_equal(self, first: Size, second: Size) -> bool:
        """Either may lead back to the loop in question, or through any number of others."""
        if self._comparing >= MAX_COMPARISONS:
            return False
        self._comparing += 1
        equal = self._as_measured(first) == self._as_measured(second)
        self._comparing -= 1
        return equal

    def _as_measured(self, size: Size) -> Size:
        size = self.size(*size) if isinstance(size, tuple) else size
        measured = size.op.kind.measured(size.op) if isinstance(size, Value) and size.op else None
        return self.size(*measured) if measured else size

    def inductions(self, loop: Operation) -> Sequence[Induction]:
        if loop not in self._inductions:
            self._inductions[loop] = loop.kind.inductions(loop)
        return self._inductions[loop]

    def trips(self, induction: Induction) -> int | None:
        return _trips(*map(self.form, induction[1:]))

    def trip_count(self, loop: Operation) -> int | None:
        """How often the body runs, if that is a known number."""
        inductions, total = self.inductions(loop), 1
        for induction in inductions:
            trips = self.trips(induction)
            if trips is None:
                return None
            total *= trips
        return total if inductions else None

    def at_most(self, low: Index, high: Index) -> bool:
        """Whether low <= high is proven."""
        gap = high - low
        if isinstance(gap, int):
            return gap >= 0
        self._steps_left = PROOF_STEPS
        return self._not_negative(gap)

    def _not_negative(self, index: Index) -> bool:
        """Replaces one atom after another by its bounds, the most derived first."""
        if isinstance(index, int):
            return index >= 0
        self._steps_left -= 1
        if self._steps_left < 0:
            return False
        monomial = max(filter(None, index.terms), key=lambda monomial: max(map(self._derivation, monomial)))
        factor = index.terms[monomial]
        term: Index = factor
        for atom in monomial:
            term *= unknown(atom)
        rest, atom = index - term, monomial[0]
        if len(monomial) > 1:
            return factor > 0 and all(self._not_negative(each) for each in (*map(unknown, monomial), rest))
        if isinstance(atom, Call):
            return self._call_not_negative(rest, factor, atom)
        if atom not in self._loops:
            return False
        lower, upper, step = map(self.form, self._loops[atom][1:])
        trips = _trips(lower, upper, step)
        last = upper - 1 if trips is None else lower + (trips - 1) * step
        return self._not_negative(rest + factor * (lower if factor > 0 else last))

    def _call_not_negative(self, rest: Index, factor: int, call: Call) -> bool:
        if call.function in ("min", "max"):
            needed = all if (call.function == "min") == (factor > 0) else any
            return needed([self._not_negative(rest + factor * each) for each in call.arguments])
        if call.function == "dim":
            return factor > 0 and self._not_negative(rest)
        dividend, divisor = call.arguments
        if not isinstance(divisor, int) or divisor <= 0:
            return False
        if call.function == "mod":
            return self._not_negative(rest if factor > 0 else rest + factor * (divisor - 1))
        bound = dividend - (divisor - 1) if factor > 0 else dividend
        return self._not_negative(divisor * rest + factor * bound + divisor - 1)

    def _derivation(self, atom: Hashable) -> int:
        """An atom's bounds mention only atoms of a lower number."""
        if isinstance(atom, Call):
            return 0 if atom.function == "dim" else 1000 + atom.depth
        depth, op = 0, self._loops[atom].variable.block.parent if atom in self._loops else None
        while op is not None:
            depth, op = depth + 1, op.parent
        return depth


def _trips(lower: Index, upper: Index, step: Index) -> int | None:
    span = upper - lower
    if isinstance(span, int) and isinstance(step, int) and step > 0:
        return max(0, -(-span // step))
    return None


def coefficient(index: Index, atom: Hashable) -> Index:
    """What `atom` is multiplied by, over all the terms of `index` that have it as a factor."""
    total: Index = 0
    for monomial, factor in terms_of(index).items():
        if atom in monomial:
            term: Index = factor
            at = monomial.index(atom)
            for other in monomial[:at] + monomial[at + 1 :]:
                term *= unknown(other)
            total += term
    return total
