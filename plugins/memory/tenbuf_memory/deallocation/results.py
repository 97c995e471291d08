"""Who owns the memrefs that a function returns, and how its callers find out."""

from __future__ import annotations

from collections.abc import Sequence
from enum import Enum, auto
from functools import reduce

from tenbuf.api import I1, ArrayAttr, Builder, DictAttr, FunctionType, Operation, Value
from tenbuf_memref.build import compare_allocations


class Promise(Enum):
    """What a function's convention says about one memref result."""

    OWNED = auto()  # the caller's to free; it is cloned on any path where it would not be
    BORROWED = auto()  # never the caller's
    EITHER = auto()  # borrowed if it never is new memory, else owned
    AS_WRITTEN = auto()  # never cloned, since the program may rely on what it aliases


class Contract:
    """What callers are told about a function's results, by number."""

    def __init__(self) -> None:
        self.owned: set[int] = set()  # always theirs to free
        self.new_or_argument: set[int] = set()  # theirs unless it is the memory of an argument
        self.may_be_new: set[int] = set()  # theirs on some path
        self.flags: dict[int, int] = {}  # the added `i1` result that says whether it is theirs
        self.shared: dict[int, set[int]] = {}  # the other results that may own its memory

    def own(self, at: int) -> None:
        for results in (self.owned, self.new_or_argument, self.may_be_new):
            results.add(at)


def common_contract(contracts: Sequence[Contract]) -> Contract:
    """What holds whichever of several functions an indirect call reaches."""
    if len(contracts) == 1:
        return contracts[0]
    common = Contract()
    common.owned = set.intersection(*[each.owned for each in contracts])
    common.new_or_argument = set.intersection(*[each.new_or_argument for each in contracts])
    common.may_be_new = common.new_or_argument & set.union(*[each.may_be_new for each in contracts])
    for each in contracts:
        for at, others in each.shared.items():
            common.shared.setdefault(at, set()).update(others)
    return common


def add_flag_result(function: Operation, calls: Sequence[Operation]) -> int:
    """Give a function and its calls one more result, an `i1`, and return its number."""
    signature = function.attrs["function_type"]
    function.attrs["function_type"] = FunctionType(signature.inputs, [*signature.results, I1])
    for call in calls:
        call.add_result(I1)
    for op in (function, *calls):
        if "res_attrs" in op.attrs:
            op.attrs["res_attrs"] = ArrayAttr([*op.attrs["res_attrs"].items, DictAttr(())])
    return len(signature.results)


def differs_from_all(b: Builder, buffer: Value, others: Sequence[Value]) -> Value:
    tests = [compare_allocations(b, buffer, other, equal=False) for other in others]
    return reduce(lambda first, second: b.value("arith.andi", first, second, type=I1), tests)
