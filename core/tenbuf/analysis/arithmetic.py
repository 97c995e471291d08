"""What is known about a program's index values and dynamic sizes."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from mypy_extensions import mypyc_attr

from tenbuf.analysis.index_ranges import Bounds, IndexRanges
from tenbuf.ir.behaviour import inits, integer_of, is_pure
from tenbuf.ir.definition import Induction, OpKind
from tenbuf.ir.indices import Call, Index, is_tractable, residue, terms_of, unknown
from tenbuf.ir.nodes import Operation, Value
from tenbuf.ir.types import INDEX

Size = int | Value | tuple[Value, int]
MAX_COMPARISONS = 3  # of sizes, one within another
MAX_NUMBERED = 16  # ops in a row that are compared to tell that two indices are equal


@mypyc_attr(allow_interpreted_subclasses=True)
class Arithmetic:
    def __init__(self) -> None:
        self._forms: dict[Value, Index] = {}
        self._sizes: dict[tuple[Value, int], Size] = {}
        self._inductions: dict[Operation, Sequence[Induction]] = {}
        self._leaders: dict[Value, Value] = {}
        self._expressions: dict[Hashable, Value] = {}
        self._comparing = 0
        self.ranges = IndexRanges()

    def form(self, value: int | Value) -> Index:
        """The number that an index value holds, with `wrap` around any arithmetic that may overflow."""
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
                forms[current] = unknown(self._leader(current)) if found is None else found
        return forms[value]

    def _leader(self, value: Value, depth: int = 0) -> Value:
        """The first value that was seen to be computed in the same way, as in value numbering.

        %a = arith.index_cast %start : i32 to index
        %b = arith.index_cast %start : i32 to index     // %a
        """
        op = value.op
        if op is None or op.regions or value.type.is_tensor or depth >= MAX_NUMBERED:
            return value
        if value not in self._leaders:
            leader = value
            is_function_of_operands = is_pure(op) and not op.kind.is_call and not value.type.is_memref
            if is_function_of_operands and (op.operands or integer_of(value) is not None):
                operands = tuple([self._leader(each, depth + 1) for each in op.operands])
                key = op.kind, operands, frozenset(op.attrs.items()), value.index, value.type
                leader = self._expressions.setdefault(key, value)
            self._leaders[value] = leader
        return self._leaders[value]

    def _try_form(self, value: Value, missing: list[Value]) -> Index | None:
        """The form, unless it needs those of other values first; they are added to `missing`."""

        def known(operand: Value | Index) -> Index:
            if not isinstance(operand, Value):
                return operand if missing else self.ranges.wrapped(operand)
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
                    if missing or (trips := _trips(lower, upper, step)) == 1:
                        return lower
                    last = upper - 1 if trips is None else lower + (trips - 1) * step
                    self.ranges.bound(value, Bounds(lower, last, _depth(loop)))
            return None
        if (number := integer_of(value)) is not None:
            return number
        if (measured := op.kind.measured(op)) is not None:
            size = self.size(*measured)
            return unknown(Call("dim", size)) if isinstance(size, tuple) else known(size)
        exact = op.kind.index_value(op, known) if len(op.results) == 1 else None
        if exact is None or missing or not is_tractable(residue(exact)):
            return None
        is_exact = not isinstance(exact, int) and op.kind.has_no_signed_wrap(op)
        found = exact if is_exact else self.ranges.wrapped(exact)
        return found if is_tractable(found) else None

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
            if -slot <= len(inits(op)):
                is_kept = op.kind.flow.is_parallel or self._keeps_size(op, slot, axis)
                return (op.operands[slot], axis) if is_kept else None
        if shaped.op is None:
            return None
        if type(op.kind).dimension is not OpKind.dimension:
            return op.kind.dimension(op, shaped.index, axis)
        operand = self._same_shape(op, shaped.index)
        return None if operand is None else (operand, axis)

    def _same_shape(self, op: Operation, result: int) -> Value | None:
        """An operand that has the shape of the result, for an op with no `dimension` hook."""
        return None

    def _keeps_size(self, loop: Operation, slot: int, axis: int) -> bool:
        """Whether each iteration yields a value with the size that it got, or with the init's."""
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
        """Whether two sizes are proven equal. The depth is bounded, since either may lead to more loops."""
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

    def number(self, value: int | Value) -> int | None:
        form = self.form(value)
        return form if isinstance(form, int) else None

    def may_repeat(self, size: int | Value, stride: int | Value) -> bool:
        """Whether an axis of a window may take one element several times, by a stride of 0."""
        step = self.form(stride)
        return not (self.at_most(1, step) or self.at_most(step, -1) or self.at_most(self.form(size), 1))

    def at_most(self, low: Index, high: Index) -> bool:
        """Whether low <= high is proven. Arithmetic on forms is exact: `form(a) + 1` never wraps."""
        return self.ranges.at_most(low, high)


def _depth(loop: Operation) -> int:
    depth, parent = 1, loop.parent
    while parent is not None:
        depth, parent = depth + 1, parent.parent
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
