"""Which values use each buffer in turn. They are read off the output: each write begins a value.

%a = linalg.exp ins(%x) outs(%m)        // %m holds %a from here,
%b = linalg.add ins(%a, %y) outs(%m)    // and %b from here
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from functools import cached_property

from tenbuf.analysis.reach import Fate, Role
from tenbuf.explanation.heap_usage import FunctionUsage
from tenbuf.explanation.model import Content
from tenbuf.explanation.names import name_at, name_of, spell_shape
from tenbuf.ir.effects import Access
from tenbuf.ir.nodes import Operation, Value
from tenbuf.module import Module

MAX_VIEWS = 16


class Homes:
    """For each view, the nearest of `buffers` that it is a view of, or else the start of its chain."""

    def __init__(self, buffers: Collection[Value]) -> None:
        self._homes = {each: each for each in buffers}

    def of(self, view: Value) -> Value:
        passed = []
        while view not in self._homes and view.op is not None and view.op.kind.is_view:
            passed.append(view)
            view = view.op.operands[0]
        home = self._homes.get(view, view)
        self._homes.update(dict.fromkeys(passed, home))
        return home


class Wholes:
    """Finds the value that a part was computed for. The op that inserted it is only in the input."""

    def __init__(self, read_input: Callable[[], Module]) -> None:
        self._read_input = read_input

    @cached_property
    def _ops(self) -> dict[int, Operation]:
        return {op.location.offset: op for op in self._read_input().op.walk() if op.location}

    def of(self, part: Content) -> Content | None:
        """The whole, from the step after its last part is written."""
        op = self._ops.get(part.location.offset) if part.location and part.part_of else None
        for user in [op, *(user for result in op.results for user in result.users)] if op else ():
            for value in user.results:
                if value.type.is_tensor and spell_shape(value) == part.part_of:
                    return Content(name_of(value), part.part_of, part.start + 1, part.end, user.location)
        return None

    def added_to(self, values: list[Content]) -> Iterator[Content]:
        for value, following in zip(values, [*values[1:], None], strict=True):
            is_last = following is None or following.part_of != value.part_of
            if is_last and value.end > value.start + 1 and (whole := self.of(value)):
                yield from (replace(value, end=whole.start), whole)
            else:
                yield value


def contents_of(
    usage: FunctionUsage, homes: Homes, copy_names: Mapping[Operation, str], wholes: Wholes
) -> dict[Value, list[Content]]:
    """The values of each home, in order. `copy_names` names what a copy into a new buffer writes."""
    found: dict[Value, list[Content]] = {}
    for step, op in enumerate(usage.schedule.ops):
        buffers = [(at, each) for at, each in enumerate(op.operands) if each.type.is_memref]
        if op.kind.is_view or not (buffers or op.kind.is_call or op in copy_names):
            continue
        written = [each for at, each in buffers if _writes(usage, op, at)]
        for at, each in buffers:
            values = found.get(homes.of(each))
            if values and (op.kind.is_terminator or op.kind.access(op, at) & (Access.READ | Access.WRITE)):
                values[-1] = replace(values[-1], end=step + 1)
        results = [each for each in op.results if each.type.is_memref]
        for number, each in [*enumerate(written), *((each.index, each) for each in results)]:
            is_new = each.op is not op or op.kind.is_call or op in copy_names
            if is_new and (name := copy_names.get(op) or name_at(op.location, number)):
                _begin(found.setdefault(homes.of(each), []), name, each, op, step)
    return {home: list(wholes.added_to(values)) for home, values in found.items()}


def _writes(usage: FunctionUsage, op: Operation, at: int) -> bool:
    if op.kind.is_call:
        return Fate.WRITTEN in usage.aliases.effect_of_use(op, at, Role.POINTER).reach.fate
    return not op.kind.flow and Access.WRITE in op.kind.access(op, at)


def _begin(values: list[Content], name: str, buffer: Value, op: Operation, step: int) -> None:
    if values and (values[-1].start == step or (values[-1].name, values[-1].location) == (name, op.location)):
        return
    if values and values[-1].end > step:
        values[-1] = replace(values[-1], end=step)
    values.append(Content(name, spell_shape(buffer), step, step + 1, op.location, _whole_type(buffer)))


def _whole_type(window: Value) -> str | None:
    """The shape that a view with a layout is a window of."""
    whole = window
    for _ in range(MAX_VIEWS):
        if whole.op is None or not whole.op.kind.is_view or whole.type.layout is None:
            break
        whole = whole.op.operands[0]
    return None if spell_shape(whole) == spell_shape(window) else spell_shape(whole)
