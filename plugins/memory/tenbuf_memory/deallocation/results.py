"""Who owns the memrefs that a function returns, and how its callers find out.

A memref result is returned as it is, so it may be new memory on one path and an argument or a global on
another; so may a private function's tensor result. Its caller then compares addresses. If it may also be
other memory of the program's, a private function gets one more result, an `i1` that says who owns it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from enum import Enum, auto
from functools import reduce
from typing import final

from tenbuf.api import (
    I1,
    ArrayAttr,
    DictAttr,
    FunctionType,
    Operation,
    Run,
    Value,
    address_taken,
    exits,
    is_private,
    is_pure,
)
from tenbuf.api.analysis import AliasAnalysis, Fate, has_body
from tenbuf_memory.deallocation.flags import Flag
from tenbuf_memory.deallocation.ownership import Transfer
from tenbuf_memref.build import compare_allocations


class Convention(Enum):
    """What a function's calling convention says about one memref result."""

    OWNED = auto()  # the caller's to free; it is cloned on any path where it would not be
    BORROWED = auto()  # never the caller's
    EITHER = auto()  # borrowed if it never is new memory, else owned
    AS_WRITTEN = auto()  # never cloned, since the program may rely on what it aliases


def conventions_of(
    function: Operation, convention: Callable[[Operation, int], Convention]
) -> dict[int, Convention]:
    """Those of the memref results; none if the function only lends them all."""
    types = function.attrs["function_type"].results
    found = {at: convention(function, at) for at, type_ in enumerate(types) if type_.is_memref}
    return found if any(each is not Convention.BORROWED for each in found.values()) else {}


@final
class Results:
    """What callers are told about a function's results, by number."""

    def __init__(self, conventions: dict[int, Convention]) -> None:
        self.conventions = conventions
        self.may_be_owned: set[int] = set()  # theirs to free on some path
        self.owned: set[int] = set()  # on every path
        self.comparable: set[int] = set()  # unless it is the memory of an argument, or of one of `globals`
        self.globals: list[Operation] = []
        self.flags: dict[int, int] = {}  # the added result that says whether it is theirs
        self.shared: dict[int, set[int]] = {}  # the other results that may own its memory

    def own(self, at: int) -> None:
        self.may_be_owned.add(at)
        self.owned.add(at)
        self.comparable.add(at)


def _common(candidates: Sequence[Results]) -> Results:
    """What holds whichever of several functions an indirect call reaches."""
    common = Results({})
    common.owned = set.intersection(*[each.owned for each in candidates])
    common.comparable = set.intersection(*[each.comparable for each in candidates])
    common.may_be_owned = common.comparable & set.union(*[each.may_be_owned for each in candidates])
    for each in candidates:
        common.globals += each.globals
        for at, others in each.shared.items():
            common.shared.setdefault(at, set()).update(others)
    return common


@final
class ResultOwnership:
    """`is_managed` picks the allocations that are freed; `convention` is asked about each memref result."""

    def __init__(
        self,
        run: Run,
        aliases: AliasAnalysis,
        is_managed: Callable[[Value], bool],
        convention: Callable[[Operation, int], Convention],
    ) -> None:
        self.run, self.aliases, self.is_managed, self.convention = run, aliases, is_managed, convention
        self.functions: dict[Operation, Results] = {}
        self._none_owned = Results({})
        self._address_taken: set[Operation] | None = None

    def of(self, result: Value) -> Results:
        """What is known about the results of the op that gives this one, if that is a call."""
        known = [self.functions[each] for each in self.aliases.calls.callees(result.op)] if result.op else []
        return known[0] if len(known) == 1 else _common(known) if known else self._none_owned

    def flag(self, result: Value) -> Flag:
        """Whether the caller owns a result that it may own. The ops that tell are built after the call."""
        call, results = result.op, self.of(result)
        assert call is not None
        if result.index in results.owned:
            return True
        if result.index in results.flags:
            return call.results[results.flags[result.index]]
        b = self.run.builder().after(call)
        others = [each for each in self.aliases.sources(result) if each.is_memref]
        others += [b.insert(op.clone()).result for op in results.globals]
        tests = [compare_allocations(b, result, other, equal=False) for other in others]
        return not tests or reduce(lambda x, y: b.value("arith.andi", x, y, type=I1), tests)

    def declare(self, function: Operation, *, is_recursive: bool) -> None:
        """Settle what must be known before the function's body is deallocated, or without one."""
        conventions = conventions_of(function, self.convention)
        results = self.functions[function] = Results(conventions) if conventions else self._none_owned
        is_fixed = is_recursive or not has_body(function)
        for at, convention in conventions.items():
            if convention is Convention.OWNED or (convention is Convention.EITHER and is_fixed):
                results.own(at)
            elif convention is Convention.AS_WRITTEN and has_body(function):
                origins = [each for op in exits(function) for each in self.aliases.origins(op.operands[at])]
                if not is_recursive:
                    self._try_comparing(function, at, origins)
                elif any(map(self._may_be_new, origins)) and self._add_flag(function, at):
                    results.shared.update({each: set(conventions) - {each} for each in conventions})

    def settle(self, function: Operation, at: int, returns: list[Transfer]) -> None:
        """Decide how callers learn whether they own a result that is returned as it is."""
        results, flags = self.functions[function], {each.flags[at] for each in returns}
        results.shared[at] = {other for each in returns for other in each.co_owners.get(at, ())}
        if results.shared[at]:
            results.comparable.discard(at)
        if flags == {True}:
            results.own(at)
        elif flags - {False} and (at in results.comparable or self._add_flag(function, at)):
            results.may_be_owned.add(at)

    def _may_be_new(self, origin: Value) -> bool:
        return self.is_managed(origin) or bool(origin.op and self.aliases.calls.callees(origin.op))

    def _try_comparing(self, function: Operation, at: int, origins: list[Value]) -> None:
        """Note if a result that is no argument and no global is certainly the caller's to free."""
        named = []
        for origin in origins:
            if origin.op is not None and not origin.op.operands and is_pure(origin.op):
                named.append(origin.op)
            elif origin.argument_of is not function.body:
                is_new = self.is_managed(origin) or origin.index in self.of(origin).comparable
                if not is_new or self.aliases.reach(origin).fate & (Fate.CAPTURED | Fate.FREED):
                    return
                named += self.of(origin).globals
        self.functions[function].comparable.add(at)
        self.functions[function].globals += dict.fromkeys(named)

    def _add_flag(self, function: Operation, at: int) -> bool:
        """Give the function and its calls one more result, if its signature is free to change."""
        if self._address_taken is None:
            self._address_taken = address_taken(self.run.module)
        if not is_private(function) or function in self._address_taken:
            return False
        signature, calls = function.attrs["function_type"], self.aliases.calls.calls_of(function)
        function.attrs["function_type"] = FunctionType(signature.inputs, [*signature.results, I1])
        for call in calls:
            call.add_result(I1)
        for op in (function, *calls):
            if "res_attrs" in op.attrs:
                op.attrs["res_attrs"] = ArrayAttr([*op.attrs["res_attrs"].items, DictAttr(())])
        self.functions[function].flags[at] = len(signature.results)
        self.functions[function].may_be_owned.add(at)
        return True
