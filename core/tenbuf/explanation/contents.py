"""Which values use each buffer in turn. They are read off the output: each write begins a value.

%a = linalg.exp ins(%x) outs(%m)        // %m holds %a from here,
%b = linalg.add ins(%a, %y) outs(%m)    // and %b from here
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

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

    def __init__(self, source: Module) -> None:
        self._source = source
        self._ops: dict[int, Operation] = {}  # by their offsets in the text, once one is asked for

    def of(self, part: Content) -> Content | None:
        """The whole, from the step after its last part is written."""
        if not self._ops:
            self._ops = {op.location.offset: op for op in self._source.op.walk() if op.location}
        op = self._ops.get(part.location.offset) if part.location else None
        for user in [op, *[user for result in op.results for user in result.users]] if op else ():
            for value in user.results:
                if value.type.is_tensor and spell_shape(value) == part.part_of:
                    return Content(name_of(value), part.part_of, part.start + 1, part.end, user.location)
        return None

    def added_to(self, values: list[Content]) -> Iterator[Content]:
        for value, following in zip(values, [*values[1:], None], strict=True):
            is_last = following is None or following.part_of != value.part_of
            if value.part_of and is_last and value.end > value.start + 1 and (whole := self.of(value)):
                yield from (replace(value, end=whole.start), whole)
            else:
                yield value


class _Write:
    """An op that begins a value in `buffer`. The value is last used just before `end`."""

    def __init__(self, name: str, buffer: Value, op: Operation, step: int) -> None:
        self.name, self.buffer, self.location, self.start, self.end = (
            name,
            buffer,
            op.location,
            step,
            step + 1,
        )

    def content(self) -> Content:
        shape = spell_shape(self.buffer)
        return Content(self.name, shape, self.start, self.end, self.location, _whole_type(self.buffer))


def contents_of(
    usage: FunctionUsage, homes: Homes, copy_names: Mapping[Operation, str], wholes: Wholes
) -> dict[Value, list[Content]]:
    """The values of each home, in order. `copy_names` names what a copy into a new buffer writes."""
    found: dict[Value, list[_Write]] = {}
    for step, op in enumerate(usage.schedule.ops):
        kind = op.kind
        if kind.is_view:
            continue
        written: list[tuple[int, Value]] = []  # each with the number of the input's result that it stands for
        for at, each in enumerate(op.operands):
            if each.type.is_memref:
                access = kind.access(op, at)
                if (writes := found.get(homes.of(each))) and (
                    kind.is_terminator or Access.READ in access or Access.WRITE in access
                ):
                    writes[-1].end = step + 1
                if _call_writes(usage, op, at) if kind.is_call else Access.WRITE in access and not kind.flow:
                    written.append((len(written), each))
        if kind.is_call or op in copy_names:
            written += [(each.index, each) for each in op.results if each.type.is_memref]
        for number, each in written:
            if name := copy_names.get(op) or name_at(op.location, number):
                _begin(found.setdefault(homes.of(each), []), _Write(name, each, op, step))
    return {
        home: list(wholes.added_to([each.content() for each in writes])) for home, writes in found.items()
    }


def _call_writes(usage: FunctionUsage, call: Operation, at: int) -> bool:
    return Fate.WRITTEN in usage.aliases.effect_of_use(call, at, Role.POINTER).reach.fate


def _begin(writes: list[_Write], new: _Write) -> None:
    if writes:
        last = writes[-1]
        if last.start == new.start or (last.name == new.name and last.location == new.location):
            return
        last.end = min(last.end, new.start)
    writes.append(new)


def _whole_type(window: Value) -> str | None:
    """The shape that a view with a layout is a window of."""
    whole = window
    for _ in range(MAX_VIEWS):
        if whole.op is None or not whole.op.kind.is_view or whole.type.layout is None:
            break
        whole = whole.op.operands[0]
    return None if whole is window or spell_shape(whole) == spell_shape(window) else spell_shape(whole)
