"""The NumPy meaning of structured ops: bit for bit what the sequential loop nest gives."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

from tenbuf.api import (
    F32,
    F64,
    I8,
    I32,
    I64,
    INDEX,
    Effect,
    Machine,
    Operation,
    Region,
    ShapedType,
    Steps,
    Value,
    memory,
    np,
)
from tenbuf_linalg.ops.loop_nests import POINT, LoopNest
from tenbuf_linalg.ops.schedules import Schedule, schedule_of

# Where a NumPy ufunc is exactly the op, `accumulate` can run the sequential loops.
_UFUNCS = {"arith.addf": "add", "arith.addi": "add", "arith.mulf": "multiply", "arith.muli": "multiply"}
_UFUNC_TYPES = (F32, F64, I8, I32, I64, INDEX)
_FEW_ELEMENTS = 256  # with more, a Python loop is faster than `accumulate`


class Body:
    """A body, split into the ops that depend on the outputs' old values and those that do not."""

    def __init__(self, region: Region, machine: Machine) -> None:
        block = region.blocks[0]
        *ops, end = block.ops()
        self.region = region
        self.arguments = block.args
        self.yielded = end.operands
        self.is_lanewise = (
            machine.is_lanewise(block)
            and not any(op.regions or _may_store(op) for op in ops)
            and not any(isinstance(argument.type, ShapedType) for argument in block.args)
        )
        self.asks_position = any(op.name == "linalg.index" for op in ops)
        used = {value: None for op in ops for value in op.operands}
        self.loaded = [value for value in used if value.type.is_memref and value.block is not block]
        self.accumulators = block.args[len(block.args) - len(self.yielded) :]
        self.independent: list[Operation] = []
        self.dependent: list[Operation] = []
        carried = set(self.accumulators)
        for op in ops:
            if carried.isdisjoint(op.operands):
                self.independent.append(op)
            else:
                self.dependent.append(op)
                carried.update(op.results)
        needed = {value: None for op in (*self.dependent, end) for value in op.operands}
        self.terms = [
            value
            for value in needed
            if value not in carried and value.block is block and not isinstance(value.type, ShapedType)
        ]
        self.ufunc = self._ufunc()

    def _ufunc(self) -> Any:
        """The ufunc `f` if all that the body carries is `out = f(out, term)`."""
        if len(self.dependent) == len(self.terms) == 1:
            op = self.dependent[0]
            combines = op.results == self.yielded and set(op.operands) == {*self.terms, *self.accumulators}
            is_exact = op.name in _UFUNCS and "roundingmode" not in op.attrs
            if combines and is_exact and op.result.type in _UFUNC_TYPES:
                return getattr(np, _UFUNCS[op.name])
        return None


def _may_store(op: Operation) -> bool:
    return op.kind.effect_of(op) is Effect.ANY and any(value.type.is_memref for value in op.operands)


def execute(nest: LoopNest, input_count: int, body: Body, args: list[Any], machine: Machine) -> Steps:
    arrays = [*map(memory.elements, args[:input_count]), *map(memory.updatable, args[input_count:])]
    shapes = tuple(
        [np.shape(array)[: len(map_.results)] for array, map_ in zip(arrays, nest.maps, strict=True)]
    )
    schedule = schedule_of(nest, shapes, input_count)
    outputs = arrays[input_count:]
    on_buffers = bool(outputs) and isinstance(args[-1], memory.MemRef)
    if not schedule.is_empty:
        outer_point = machine.notes.get(POINT)
        if not body.is_lanewise or (on_buffers and _interferes(schedule, body, args, arrays, machine)):
            yield from _step_through(schedule, [], body, arrays, machine)
        elif not schedule.accumulates:
            yield from _step_through(schedule, schedule.parallel, body, arrays, machine)
        else:
            views = [
                view(array) if isinstance(array, np.ndarray) else array
                for view, array in zip(schedule.views, arrays, strict=True)
            ]
            (_reduce if schedule.sequential else _map)(schedule, body, views, machine)
        machine.notes[POINT] = outer_point
    return () if on_buffers else outputs


def _interferes(schedule: Schedule, body: Body, args: list[Any], arrays: list[Any], machine: Machine) -> bool:
    """Whether one point may write memory that another reads or writes through a different operand."""
    loaded = [machine.values[value] for value in body.loaded]
    input_count = len(args) - len(body.yielded)
    for written in range(input_count, len(args)):
        target, allocation = arrays[written], args[written].allocation
        if any(not stride and size > 1 for size, stride in zip(target.shape, target.strides, strict=True)):
            return True
        if any(each.allocation is allocation and np.shares_memory(each.read(), target) for each in loaded):
            return True
        for other in range(written):
            if getattr(args[other], "allocation", None) is not allocation:
                continue
            if other < input_count and not body.arguments[other].users:
                continue
            if np.shares_memory(arrays[other], target):
                views = (schedule.views[operand](arrays[operand]) for operand in (other, written))
                if schedule.sequential or not memory.same_elements(*views):
                    return True
    return False


def _step_through(
    schedule: Schedule, parallel: Sequence[int], body: Body, arrays: list[Any], machine: Machine
) -> Steps:
    """Run the body once for each point of the loops other than `parallel`, in order."""
    maps = schedule.nest.maps
    input_count = len(arrays) - len(body.yielded)
    positions = [
        [schedule.point[loop]] if loop in parallel else np.arange(count, dtype=np.int64)
        for loop, count in enumerate(schedule.trips)
    ]
    for map_, array in zip(maps, arrays, strict=True):
        if map_.dims is None:
            memory.checked_index(array.shape[: len(map_.results)], map_.evaluate(schedule.point))
    for point in itertools.product(*positions):
        subscripts = [map_.evaluate(point) for map_ in maps]
        machine.notes[POINT] = point
        scalars = [
            array[subscript].copy() if isinstance(array, np.ndarray) else array
            for array, subscript in zip(arrays, subscripts, strict=True)
        ]
        yielded = yield body.region, scalars
        for operand, value in enumerate(yielded, input_count):
            arrays[operand][subscripts[operand]] = value
    return ()


def _run(ops: Sequence[Operation], machine: Machine) -> None:
    values: dict[Value, Any] = machine.values
    for op in ops:
        results: Any = machine.evaluate(op, [values[operand] for operand in op.operands])
        values.update(zip(op.results, results, strict=True))


def _packed(view: Any) -> Any:
    """NumPy may pick another routine for other strides, so a body always gets the same ones."""
    return np.ascontiguousarray(view) if view.ndim else view[()]


def _forget(body: Body, machine: Machine) -> None:
    """Free the temporaries, which are as large as the iteration space."""
    for value in body.arguments:
        machine.values.pop(value, None)
    for op in body.independent + body.dependent:
        for value in op.results:
            machine.values.pop(value, None)


def _map(schedule: Schedule, body: Body, views: list[Any], machine: Machine) -> None:
    values = machine.values
    for argument, view in zip(body.arguments, views, strict=True):
        if argument.users:
            values[argument] = _packed(view) if isinstance(view, np.ndarray) else view
    if body.asks_position:
        machine.notes[POINT] = schedule.point
    _run(body.independent + body.dependent, machine)
    _store([values[value] for value in body.yielded], views)
    _forget(body, machine)


def _store(results: list[Any], views: list[Any]) -> None:
    if len(results) > 1:  # One result may be a view of another's output.
        results = [np.array(result) for result in results]
    for operand, result in enumerate(results, len(views) - len(results)):
        views[operand][...] = result


def _part(view: Any, slices: Sequence[slice]) -> Any:
    if not isinstance(view, np.ndarray):
        return view
    subscript = [part if size > 1 else slice(None) for part, size in zip(slices, view.shape, strict=False)]
    return _packed(view[tuple(subscript)])


def _reduce(schedule: Schedule, body: Body, views: list[Any], machine: Machine) -> None:
    """Compute what does not depend on the outputs for many iterations at once, then reduce in order."""
    values = machine.values
    input_count = len(views) - len(body.yielded)
    parallel = schedule.shape[len(schedule.sequential) :]
    totals = [view.reshape(parallel) for view in views[input_count:]]
    for slices, shape in schedule.chunks():
        for argument, view in zip(body.arguments[:input_count], views, strict=False):
            if argument.users:
                values[argument] = _part(view, slices)
        if body.asks_position:
            machine.notes[POINT] = [_part(positions, slices) for positions in schedule.point]
        _run(body.independent, machine)
        count = math.prod(shape[: len(schedule.sequential)])
        terms = [_spread(values[term], shape).reshape(count, *parallel) for term in body.terms]
        if body.ufunc is not None:
            totals = [_accumulate(body.ufunc, totals[0], terms[0])]
            continue
        for step in range(count):
            values.update(zip(body.accumulators, totals, strict=True))
            values.update(zip(body.terms, [term[step] for term in terms], strict=True))
            _run(body.dependent, machine)
            totals = [values[value] for value in body.yielded]
    _store(totals, views)
    _forget(body, machine)


def _spread(value: Any, shape: tuple[int, ...]) -> Any:
    return value if value.shape == shape else np.broadcast_to(value, shape)


def _accumulate(ufunc: Any, total: Any, terms: Any) -> Any:
    """Unlike `reduce`, which sums pairwise, `accumulate` goes strictly in order."""
    if total.size <= _FEW_ELEMENTS:
        return ufunc.accumulate(np.concatenate((total[None], terms)), dtype=total.dtype)[-1]
    total = total.copy()
    for term in terms:
        ufunc(total, term, out=total)
    return total
