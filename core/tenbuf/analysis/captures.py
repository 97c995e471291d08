"""How long buffers must live for the uses that do not name them: raw pointers, containers and tasks."""

from __future__ import annotations

from collections.abc import Iterable

from mypy_extensions import mypyc_attr

from tenbuf.analysis.aliases import AliasAnalysis
from tenbuf.analysis.live_ranges import LiveRanges, hull
from tenbuf.analysis.liveness import has_buffers, is_buffer
from tenbuf.analysis.origins import is_opaque, starts_task
from tenbuf.analysis.reach import Fate, Reach, Role, UseEffect
from tenbuf.ir.definition import OpKind
from tenbuf.ir.effects import Effect
from tenbuf.ir.nodes import Block, Operation, Value
from tenbuf.ir.symbols import enclosing_scope


@mypyc_attr(allow_interpreted_subclasses=True)
class Captures:
    """Finds the ops that capture or free a buffer, and follows what they give.

        %p = memref.extract_aligned_pointer_as_index %m
        call @read(%p)      // becomes a use of %m, in `aliases.uses`

    A buffer that is used after its block has ended is among the `long_lived` instead. `escaping` has, for
    each op, those that it frees, or hands to where they may be used after the function has returned;
    `escaping_within` has those of the ops in its regions.
    """

    def __init__(self, aliases: AliasAnalysis, ops: Iterable[Operation]) -> None:
        self.aliases = aliases
        self.escaping: dict[Operation, list[Value]] = {}
        self.escaping_within: dict[Operation, list[Value]] = {}
        self.long_lived: dict[Value, None] = {}
        self._ranges: dict[Operation, LiveRanges] = {}
        self._implied: list[tuple[Operation, Value]] = []
        calls, others = list[Operation](), list[Operation]()
        for op in ops:
            (calls if op.kind.is_call or op.kind.is_indirect_call else others).append(op)
        # A callee can only do what some op does, so most programs need no summary of any function.
        found = [self._follow(op) for op in others]
        has_tokens = any(is_opaque(result.type) for call in calls for result in call.results)
        for call in calls if has_tokens or any(found) else ():
            self._follow(call)
        for op, buffer in self._implied:
            aliases.uses.add(op, buffer)

    @staticmethod
    def concerns(kind: OpKind) -> bool:
        """Whether the ops of a kind may capture or free a buffer, and so must be among `ops`."""
        if kind.is_view or kind.flow or kind.is_terminator or kind.is_destination_style or kind.is_isolated:
            return False
        return kind.may_capture or not kind.is_lanewise

    def _follow(self, op: Operation) -> bool:
        """Whether the op captures or frees any buffer."""
        aliases, kind = self.aliases, op.kind
        if not op.regions and not has_buffers(op.operands):
            return False
        only_reads = not kind.may_capture and kind.effect_of(op) in (Effect.NONE, Effect.READ)
        if only_reads and not any(is_opaque(result.type) for result in op.results):
            return False
        found = False
        for at, each in enumerate(op.operands):
            if is_buffer(each):
                found |= self._note(op, each, aliases.effect_of_use(op, at, Role.POINTER))
        if op.regions and starts_task(op):
            for each in aliases.uses.captured(op):
                found |= self._note(op, each, aliases.start(op, Role.POINTER))
        return found

    def _note(self, op: Operation, buffer: Value, effect: UseEffect) -> bool:
        """Whether a use captures or frees. Views and other memrefs are followed through `aliases.sources`."""
        hidden = [node for node in effect.onward if node[1] is not Role.POINTER or not is_buffer(node[0])]
        fate = effect.reach.fate
        if not hidden and (fate is Fate.NONE or fate is Fate.WRITTEN) and not effect.reach.stored_in:
            return False
        self._hold(op, buffer, UseEffect(effect.reach, hidden, effect.ends))
        return True

    def _hold(self, op: Operation, buffer: Value, effect: UseEffect) -> None:
        reach = self.aliases.reach_beyond(effect)
        live = None if reach.escapes or Fate.FREED in reach.fate else self._live_range(op, effect, reach)
        if live is None:
            self.escaping.setdefault(op, []).append(buffer)
            outer = op
            while outer.parent is not None and not outer.kind.is_isolated:
                outer = outer.parent
                self.escaping_within.setdefault(outer, []).append(buffer)
            return
        ranges, user = self.live_ranges(enclosing_scope(op)), op
        while user.block is not None and user.block.region is not buffer.block.region:
            user = user.block.parent
        if user.block is not None and self._extend(ranges, buffer, user.block, live):
            return
        pending, seen = [buffer], {buffer}
        for value in pending:
            if self._extend(ranges, value, value.block, live):
                continue
            sources = self.aliases.sources(value)
            if value.op is not None and not (value.op.kind.is_view or value.op.kind.flow):
                self.long_lived[value] = None
            pending += [each for each in sources if each not in seen]
            seen.update(sources)

    def _live_range(self, op: Operation, effect: UseEffect, reach: Reach) -> range | None:
        """From the op to the last use of what it has captured. None if that may be in a caller."""
        ranges = self.live_ranges(enclosing_scope(op))
        if op not in ranges.spans:
            return range(0)
        parts = [ranges.spans[each] for each in effect.ends] + [ranges.of(*node) for node in effect.onward]
        if reach.fate & (Fate.IN_FLIGHT | Fate.UNKNOWN_USE):
            if wait := ranges.last_wait_after(op):
                parts.append(wait)
            elif Fate.IN_FLIGHT in reach.fate or self._caller_may_wait(ranges.scope):
                return None
        if op.kind.is_unknown:  # Its token may have been handed on in a way that only looks like a wait.
            assert op.block is not None
            last = ranges.last_wait_after(op)
            parts += (
                [range(ranges.spans[op].start, min(last.stop, ranges.spans[op.block].stop))] if last else []
            )
        return hull(parts)

    def _caller_may_wait(self, function: Operation) -> bool:
        pending, seen = [function], {function}
        for callee in pending:
            for call in self.aliases.calls.calls_of(callee):
                ranges = self.live_ranges(enclosing_scope(call))
                if call in ranges.spans and ranges.last_wait_after(call):
                    return True
                pending += [] if ranges.scope in seen else [ranges.scope]
                seen.add(ranges.scope)
        return False

    def _extend(self, ranges: LiveRanges, buffer: Value, block: Block, live: range) -> bool:
        """Give the buffer a use at the end of `live`, if that is in a block which sees it, or follows on."""
        if not live or block not in ranges.spans:
            return True
        region, span = block.region, ranges.spans[block]
        assert region is not None
        if live.start < span.start:
            return False
        if live.stop <= span.stop:
            last = ranges.op_at(live.stop - 1, block)
            assert last is not None
            self._implied.append((last, buffer))
            return True
        blocks = [each for each in region.blocks if each in ranges.spans] if block is region.blocks[0] else []
        if live.stop > max([ranges.spans[each].stop for each in blocks], default=0):
            return False
        self._implied += [(each.terminator, buffer) for each in blocks if not each.successors]
        return True

    def task_range(self, task: Operation) -> range | None:
        """From an op that starts a task to the last wait for it. None if that may be in a caller."""
        effect = self.aliases.start(task, Role.POINTER)
        reach = self.aliases.reach_beyond(effect)
        return None if reach.escapes else self._live_range(task, effect, reach)

    def live_ranges(self, scope: Operation) -> LiveRanges:
        if scope not in self._ranges:
            self._ranges[scope] = LiveRanges(self.aliases, scope)
        return self._ranges[scope]
