"""Gives integers and dynamic sizes as formulas over the arguments of their function.

    func.func @f(%t: tensor<?x8xf32>, %n: index) {
      %rows = tensor.dim %t, %c0
      %a = tensor.empty(%rows, %n)                  // (dim(%t, 0), %n)
      scf.for %i = %c0 to %rows step %c48 {
        %tile = affine.min (48, %rows - %i)         // min(48, dim(%t, 0) - %i); at most min(48, dim(%t, 0))

An atom of a formula is an integer value, or `dim` of a shaped value. It is one of:

- a *parameter*: an integer argument of the function, or a size of an argument;
- *bounded*: an induction variable, or what control flow chooses. Formulas bound it from both sides;
- *data*: anything else, such as a loaded number.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence

from tenbuf.analysis.arithmetic import Arithmetic
from tenbuf.analysis.call_graph import call_arguments, has_body
from tenbuf.analysis.control_flow import ValueFlow, exits
from tenbuf.analysis.symbolic_bounds import SymbolicBounds, atom_value, is_parameter, is_small, leaves
from tenbuf.ir.behaviour import integer_of
from tenbuf.ir.definition import Induction
from tenbuf.ir.effects import Capture
from tenbuf.ir.indices import Call, Index, maximum, minimum, select, substitute, unknown
from tenbuf.ir.nodes import Operation, Value
from tenbuf.ir.symbols import Symbols
from tenbuf.ir.types import I1, INDEX, IntegerType, byte_size

Quantity = Value | tuple[Value, int]  # an integer value, or the size of an axis of a shaped value
MAX_REVISITS = 4  # of a value in a nest of loops; after that, it keeps the weaker formula that it has


def atom_of(quantity: Quantity) -> Hashable:
    return quantity if isinstance(quantity, Value) else Call("dim", quantity)


class SizeFormulas(Arithmetic):
    """Formulas for tensors and memrefs alike. Answers are kept, so make a new one after changing the IR.

    `limits` gives the greatest value of parameters that have one, and `values` the value of those that are
    fixed. With `wraps=False`, arithmetic of 32 bits or more is taken not to overflow, for plainer formulas.
    """

    def __init__(
        self,
        limits: Mapping[Hashable, int] | None = None,
        values: Mapping[Hashable, Index] | None = None,
        *,
        wraps: bool = True,
    ) -> None:
        super().__init__()
        self.bounds = SymbolicBounds(self.ranges, wraps)
        for atom, limit in (limits or {}).items():
            self.ranges.limit(atom, 0, limit)
        self._formulas: dict[Quantity, Index] = {}
        for atom, number in (values or {}).items():
            if isinstance(atom, Call):
                self._formulas[atom.arguments] = number
            else:
                self._formulas[atom_value(atom)] = self.bounds.wrapped(number, atom_value(atom).type.width)
        self._flow, self._symbols = ValueFlow(), Symbols()
        # A join is open while its own formula is worked out. What a cycle computes from it is provisional.
        self._assumed: set[Quantity] = set()
        self._provisional: dict[Quantity, None] = {}
        self._open: dict[Quantity, int] = {}  # with how many were provisional before it
        self._revisits: Counter[Quantity] = Counter()
        self._of_addresses: set[Value] = set()  # conditions that compare them
        self._missing: list[Quantity] = []
        self._is_provisional = False

    def form(self, value: Index | Quantity) -> Index:
        """The formula of an integer value, read as signed (an `i1` is 0 or 1), or of `(shaped, axis)`."""
        if not isinstance(value, Value | tuple):
            return value
        if value in self._formulas:
            return self._formulas[value]
        pending = [value]
        while pending:
            current = pending[-1]
            if current not in self._formulas:
                self._missing, self._is_provisional = [], False
                found = self._derive(current)
                if self._missing:
                    pending += self._missing
                    continue
                self._settle(current, unknown(atom_of(current)) if found is None else found)
            pending.pop()
        return self._formulas[value]

    def shape(self, tensor: Value) -> tuple[Index, ...]:
        """The formula of each size of a ranked tensor or memref."""
        sizes = enumerate(tensor.type.shape)
        return tuple([self.form((tensor, axis)) if size is None else size for axis, size in sizes])

    def byte_size(self, shaped: Value) -> Index | None:
        """The bytes of its elements; None if it is unranked, or its elements have no known size."""
        element = byte_size(shaped.type.element)
        return math.prod(self.shape(shaped), start=element) if shaped.type.ranked and element else None

    def greatest(self, index: Index) -> Index | None:
        """A formula over parameters alone that is never below `index`; None if data can make it any size."""
        return self.bounds.extreme(index, True)

    def depends_on_data(self, index: Index) -> bool:
        """Whether no formula over parameters bounds it."""
        return self.greatest(index) is None

    def take_as_given(self, value: Value) -> None:
        """Have an integer count as a parameter from now on. The caller computes it in some other way."""
        self._formulas[value] = unknown(value)
        self.bounds.invariants.add(value)

    def trips_of(self, induction: Induction) -> Index:
        """How many values an induction variable takes."""
        return self.trips_between(*map(self.form, induction[1:]))

    def trips_between(self, lower: Index, upper: Index, step: Index) -> Index:
        return self.bounds.simplified(maximum([0, (upper - lower + step - 1) // maximum([step, 1])]))

    def _known(self, quantity: Quantity | Index) -> Index:
        """The formula if it is there already. If not, the quantity is added to `_missing`."""
        if not isinstance(quantity, Value | tuple):
            return quantity if self._missing else self.bounds.wrapped(quantity, 64)
        if quantity in self._formulas:
            self._is_provisional |= quantity in self._provisional
            return self._formulas[quantity]
        if quantity in self._open:
            self._assumed.add(quantity)
            self.bounds.assumed.add(atom_of(quantity))
            self._is_provisional = True
        else:
            self._missing.append(quantity)
        return unknown(atom_of(quantity))

    def _settle(self, quantity: Quantity, formula: Index) -> None:
        earlier = self._open.pop(quantity, 0)
        if quantity in self._assumed:
            self._assumed.remove(quantity)
            self.bounds.assumed.remove(atom_of(quantity))
            while len(self._provisional) > earlier:
                stale = self._provisional.popitem()[0]
                self._revisits[stale] += 1
                if self._revisits[stale] <= MAX_REVISITS:
                    del self._formulas[stale]
        if self._is_provisional and self._assumed:
            self._provisional[quantity] = None
        self._formulas[quantity] = formula

    def _derive(self, quantity: Quantity) -> Index | None:
        value, axis = (quantity, None) if isinstance(quantity, Value) else quantity
        op = value.op
        if value.latest is not value:  # An edge that was followed earlier names the old one.
            return self._known(_alike(quantity, value.latest))
        if axis is not None:
            if (size := self.size(value, axis)) != quantity:
                return self._known(size)
        elif value.type is not INDEX and not (isinstance(value.type, IntegerType) and value.type.width <= 64):
            return None
        elif (number := integer_of(value)) is not None:
            return self.bounds.wrapped(number, value.type.width)
        elif op is not None and (measured := op.kind.measured(op)) is not None:
            return self._known(measured)
        else:
            self.bounds.note_width(value)
        if op is None:
            loop = value.block.parent
            for variable, lower, upper, step in loop.kind.induction_formulas(loop, self._known):
                if variable is quantity:
                    return self._induction(variable, lower, upper, step)
        elif op.kind.is_call:
            return self._returned(quantity, op)
        elif (found := self._by_hook(quantity, op)) is not None or (
            op.kind.flow.is_branch and (found := self._by_conditions(quantity, op)) is not None
        ):
            return found
        incoming = self._flow.incoming(value)
        return self._join(quantity, incoming) if incoming else None

    def _by_hook(self, quantity: Quantity, op: Operation) -> Index | None:
        if isinstance(quantity, Value) and quantity.type is I1 and any(map(self._is_of_address, op.operands)):
            self._of_addresses.add(quantity)  # as the flags that say who owns a buffer are
            return None
        try:
            if isinstance(quantity, Value):
                exact = op.kind.integer_formula(op, quantity.index, self._known)
            else:
                exact = op.kind.size_formula(op, quantity[0].index, quantity[1], self._known)
        except ZeroDivisionError:
            return None
        if exact is None or self._missing:
            return exact
        found = self.bounds.simplified(exact)
        if isinstance(quantity, Value) and (isinstance(found, int) or not op.kind.has_no_signed_wrap(op)):
            found = self.bounds.wrapped(found, quantity.type.width)
        return self._shortened(quantity, found)

    def _is_of_address(self, value: Value) -> bool:
        """Whether the integer is computed from where a buffer lies, so that no formula would decide it."""
        op = value.op
        is_address = op is not None and len(op.operands) == 1 and op.kind.capture(op, 0) is Capture.ADDRESS
        return is_address or value in self._of_addresses

    def _by_conditions(self, quantity: Quantity, branch: Operation) -> Index | None:
        """The result of a branch of two arms, as a `select` between what they yield."""
        ends = exits(branch)
        if len(branch.regions) != 2 or [end.block for end in ends] != [r.blocks[0] for r in branch.regions]:
            return None
        if (test := branch.kind.region_condition(branch, 0, self._known)) is None:
            return None
        at = atom_value(atom_of(quantity)).index - len(branch.results)
        first, second = [self._known(_alike(quantity, end.operands[at])) for end in ends]
        if self._missing:
            return test
        return self._shortened(quantity, self.bounds.simplified(select(test, first, second)))

    def _shortened(self, quantity: Quantity, formula: Index) -> Index:
        """The formula, or if it has grown too long, an atom with its bounds."""
        return formula if is_small(formula) else self.bounds.choice(atom_of(quantity), [formula])

    def _induction(self, variable: Value, lower: Index, upper: Index, step: Index) -> Index:
        if self._missing or (trips := self.trips_between(lower, upper, step)) == 1:
            return lower
        last = lower + (trips - 1) * step if isinstance(trips, int) else upper - 1
        return self.bounds.between(variable, lower, last)

    def _join(self, quantity: Quantity, incoming: Sequence[Value]) -> Index | None:
        """The formula of a value that control flow passes one of `incoming` to."""
        if len(incoming) == 1:
            return self._known(_alike(quantity, incoming[0]))
        self._open.setdefault(quantity, len(self._provisional))
        options = [self._known(_alike(quantity, each)) for each in incoming]
        atom, repeats = atom_of(quantity), self._repeats(quantity)
        if self._missing:
            return None
        distinct = [each for each in dict.fromkeys(options) if each != unknown(atom)]
        if len(distinct) == 1 and not any(self._is_over(each, quantity) for each in leaves(distinct[0])):
            return distinct[0]
        return self.bounds.choice(atom, distinct, repeats)

    def _is_over(self, leaf: Hashable, join: Quantity) -> bool:
        """Whether the leaf is the open join, or may have bounds that are over it."""
        quantity = leaf.arguments if isinstance(leaf, Call) else leaf
        return quantity == join or (join in self._assumed and quantity in self._provisional)

    def _repeats(self, quantity: Quantity) -> Index | None:
        """For what a counted loop carries: how many iterations can have come before this one."""
        block = atom_value(atom_of(quantity)).argument_of
        if block is None or not block.parent.kind.flow.is_for_like or block is not block.parent.body:
            return None
        inductions = block.parent.kind.induction_formulas(block.parent, self._known)
        return self.trips_between(*inductions[0][1:]) - 1 if len(inductions) == 1 else None

    def _returned(self, quantity: Quantity, call: Operation) -> Index | None:
        """The callee's formula for a result, with the call's operands in place of its parameters."""
        callee = self._symbols.called_by(call)
        if callee is None or not has_body(callee):
            return None
        self._open.setdefault(quantity, len(self._provisional))
        at, atom = atom_value(atom_of(quantity)).index, atom_of(quantity)
        options = list({self._known(_alike(quantity, end.operands[at])): None for end in exits(callee)})
        if self._missing or not options:
            return None

        def in_caller(formula: Index | None) -> Index | None:
            if formula is None or not all(is_parameter(each, callee) for each in leaves(formula)):
                return None
            passed = {each: self._known(passed_for(each, call)) for each in leaves(formula)}
            return self.bounds.simplified(substitute(formula, passed))

        if len(options) == 1 and (exact := in_caller(options[0])) is not None:
            return None if self._missing else self._shortened(quantity, exact)
        least = in_caller(self.bounds.extreme(minimum(options), False))
        greatest = in_caller(self.bounds.extreme(maximum(options), True))
        return None if self._missing else self.bounds.between(atom, least, greatest)


def passed_for(parameter: Hashable, call: Operation) -> Quantity:
    """What a call passes for a parameter of its callee."""
    operand = call_arguments(call)[atom_value(parameter).index]
    return (operand, parameter.arguments[1]) if isinstance(parameter, Call) else operand


def _alike(quantity: Quantity, other: Value) -> Quantity:
    """The other value, or the same axis of it."""
    return other if isinstance(quantity, Value) else (other, quantity[1])
