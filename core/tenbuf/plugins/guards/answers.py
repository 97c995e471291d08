"""What a hook may answer. Each check takes the answer, and then the hook's own arguments."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from types import NoneType, UnionType
from typing import Any

from tenbuf.bufferization.aliasing import Alias, Origin, Relation
from tenbuf.bufferization.facts import is_tensor
from tenbuf.bufferization.interface import IterationSpace
from tenbuf.bufferization.plan import Boundary
from tenbuf.interpreter.lazy import np
from tenbuf.interpreter.machine import Jump
from tenbuf.ir.affine import AffineMap, Constant, Dim
from tenbuf.ir.behaviour import is_removable
from tenbuf.ir.definition import DataMovement
from tenbuf.ir.effects import Access, Capture, Effect, Hazard, Synchronization
from tenbuf.ir.indices import Polynomial
from tenbuf.ir.layouts import collapsed_shape
from tenbuf.ir.nodes import Operation, Value
from tenbuf.ir.types import I1, MemRefType, ShapedType, shapes_agree
from tenbuf.ir.windows import Window


class InvalidAnswer(Exception):
    """A hook's answer cannot be right."""


def _require(condition: object, complaint: str) -> None:
    if not condition:
        raise InvalidAnswer(complaint)


def _instance_of(kind: type | UnionType, wanted: str) -> Callable[..., None]:
    def check(answer: Any, *_: Any) -> None:
        if not isinstance(answer, kind):
            raise InvalidAnswer(f"it gives {answer!r:.80} instead of {wanted}")

    return check


def _are_compatible(first: Any, second: Any) -> bool:
    return first.element is second.element and first.shape_agrees(second)


def _hazard(hazard: Any, op: Operation) -> None:
    _instance_of(Hazard, "a Hazard")(hazard)
    _require(
        hazard in (Hazard.NONE, Hazard.TRAP) or op.regions or op.kind.effect_of(op) is Effect.ANY,
        f"it gives {hazard}, which needs Effect.ANY",
    )


def _aliasing(alias: Any, op: Operation, index: int) -> None:
    _instance_of(Alias | None, "an Alias or None")(alias)
    if alias is None:
        return
    _instance_of(int, "a result's position")(alias.result)
    _instance_of(Relation, "a Relation")(alias.relation)
    _require(
        alias.result in range(len(op.results)) and is_tensor(op.results[alias.result]),
        f"it puts result {alias.result} in operand {index}, but the op has no such tensor result",
    )
    result, operand = op.results[alias.result].type, op.operands[index].type
    if alias.relation is Relation.SAME and not _are_compatible(result, operand):
        raise InvalidAnswer(f"a '{result}' cannot be the same buffer as a '{operand}'")


def _window(window: Any, op: Operation, index: int) -> None:
    _instance_of(Window | None, "a Window or None")(window)
    if window is not None:
        rank = op.operands[index].type.rank
        _require(
            all(len(part) == rank for part in window), f"the window of operand {index} needs rank {rank}"
        )
        for item in (item for part in window for item in part):
            _instance_of(int | Value, "a number or a value in its window")(item)


def _thread_windows(windows: Any, op: Operation, index: int, run: Any) -> None:
    _instance_of(Sequence, "a list of windows")(windows)
    for window in windows:
        _window(window, op, index)


def _inserted(index: Any, op: Operation) -> None:
    _instance_of(int | None, "an operand's position or None")(index)
    _require(index is None or index in range(len(op.operands)), f"the op has no operand {index!r}")
    _require(index is None or is_tensor(op.operands[index]), f"operand {index} is no tensor")


def _is_fill(answer: Any, op: Operation) -> None:
    _instance_of(int, "True or False")(answer)
    tensors = [value.type for value in op.operands if is_tensor(value)]
    _require(
        not answer or (len(tensors) == 1 and tensors == [result.type for result in op.results]),
        "a fill has one tensor operand, and one result of that type",
    )


def _rearranges(answer: Any, op: Operation) -> None:
    if answer is None:
        return
    is_pair = type(answer) is tuple and len(answer) == 2 and all(map(isinstance, answer, (Value, AffineMap)))
    _require(is_pair, f"it gives {answer!r:.80} instead of a value and an AffineMap, or None")
    source, map_, result = answer[0].type, answer[1], op.result.type
    shape, element = (source.shape, source.element) if source.is_tensor else ((), source)
    dims = [expr for expr in map_.results if expr is not Constant(0)]
    _require(
        element is result.element
        and map_.dim_count == result.rank
        and len({expr for expr in dims if isinstance(expr, Dim)}) == len(dims)
        and shapes_agree(
            tuple([result.shape[expr.position] if expr in dims else 1 for expr in map_.results]), shape
        ),
        f"{map_} does not make a '{result}' of a '{source}'",
    )


def _data_movement(answer: Any, op: Operation) -> None:
    _instance_of(DataMovement | None, "a DataMovement or None")(answer, op)
    if answer is not None:
        ranks = {at: each.type.rank for at, each in enumerate(op.operands) if each.type.is_memref}
        if answer.target not in ranks or any(
            axis not in range(ranks.get(at, 0)) for at, axis in answer.loops
        ):
            raise InvalidAnswer("it names an operand that is no memref, or an axis that there is not")


def _picked_by(condition: Any, op: Operation) -> None:
    _instance_of(Value | None, "a value or None")(condition)
    _require(condition is None or condition.type is I1, "the condition must be an i1")


def _reassociation(groups: Any, op: Operation) -> None:
    _instance_of(Sequence | None, "a list of groups or None")(groups)
    if groups is not None:
        source, result = op.operands[0].type, op.result.type
        low, high = sorted((source, result), key=lambda type_: type_.rank)
        _require(
            source.element is result.element
            and [axis for group in groups for axis in group] == list(range(high.rank if groups else 0))
            and shapes_agree(collapsed_shape(high, groups), low.shape),
            f"the groups {groups!r:.80} do not make a '{result}' of a '{source}'",
        )


def _iteration_space(space: Any, op: Operation) -> None:
    _instance_of(IterationSpace | None, "an IterationSpace or None")(space)
    if space is None:
        return
    maps, ranks = list(space.maps), [value.type.rank if is_tensor(value) else 0 for value in op.operands]
    _require(
        all(isinstance(each, AffineMap) and not each.symbol_count for each in maps)
        and [len(each.results) for each in maps] == ranks
        and len({each.dim_count for each in maps}) == 1,
        "it needs one map for each operand, of that rank, all from the same loops and with no symbol",
    )
    _require(
        set(space.sliceable) <= set(range(maps[0].dim_count)), "`sliceable` names a loop that is not there"
    )
    _require(isinstance(space.work, int) and space.work >= 0, "`work` must be a count")


def _build_tile(values: Any, op: Operation, operands: Any, *_: Any) -> None:
    _instance_of(Sequence, "a list of values")(values)
    types = [getattr(value, "type", None) for value in values]
    _require(
        len(types) == len(op.results) and set(types) <= {each.type for each in operands},
        "it needs one value for each result, of the type of the slice that it updates",
    )


def _buffer_type(type_: Any, op: Operation, result: int, operands: Any) -> None:
    _instance_of(MemRefType | None, "a MemRefType or None")(type_)
    tensor = op.results[result].type
    if type_ is not None and not _are_compatible(type_, tensor):
        raise InvalidAnswer(f"a '{type_}' cannot hold a '{tensor}'")


def _replacements(values: Any, op: Operation, builder: Any) -> None:
    _instance_of(Sequence | None, "a list of values or None")(values)
    if values is not None:
        types = [getattr(value, "type", None) for value in values]
        _require(types == [each.type for each in op.results], "its values lack the types of the op's results")


def _or_axis(kind: type | UnionType, wanted: str) -> Callable[..., None]:
    def check(answer: Any, *_: Any) -> None:
        if type(answer) is not tuple or len(answer) != 2 or not all(map(isinstance, answer, (Value, int))):
            _instance_of(kind, wanted)(answer)

    return check


_PREDICATES = ("reads", "writes", "elementwise", "discards", "escapes", "consumes", "materializes", "accepts")
# The compiled core takes exactly the declared type, where Python would take any that behaves alike.
CONVERSIONS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys((*_PREDICATES, "is_fill", "fits_custom_form", "has_no_signed_wrap"), bool),
    **dict.fromkeys(
        ("parse", "complete", "drop_implied", "verify", "verify_symbols", "set_successor_operands"),
        lambda answer: None,
    ),
}
CHECKS: dict[str, Callable[..., None]] = {
    **dict.fromkeys(_PREDICATES, _instance_of(int, "True or False")),
    **dict.fromkeys(("print", "name_hint"), _instance_of(str, "text")),
    "callee": _instance_of(str | None, "a name or None"),
    "successor_operands": _instance_of(range, "a range"),
    "boundary": _instance_of(Boundary, "a Boundary"),
    "index_value": _instance_of(int | Polynomial | None, "an Index or None"),
    "integer_formula": _instance_of(int | Polynomial | None, "an Index or None"),
    "size_formula": _instance_of(int | Polynomial | None, "an Index or None"),
    "region_condition": _instance_of(int | Polynomial | None, "an Index or None"),
    "data_movement": _data_movement,
    "induction_formulas": _instance_of(list | tuple, "a list of variables with their bounds"),
    "measured": _or_axis(NoneType, "a value and its axis, or None"),
    "origin": _instance_of(Origin, "an Origin"),
    "hazard_of": _hazard,
    "effect_of": _instance_of(Effect, "an Effect"),
    "access": _instance_of(Access, "an Access"),
    "capture": _instance_of(Capture, "a Capture"),
    "synchronization": _instance_of(Synchronization, "a Synchronization"),
    "dimension": _or_axis(int | Value | None, "a size or None"),
    "aliasing": _aliasing,
    "window": _window,
    "thread_windows": _thread_windows,
    "inserted": _inserted,
    "is_fill": _is_fill,
    "rearranges": _rearranges,
    "can_reindex": _instance_of(int, "True or False"),
    "picked_by": _picked_by,
    "reassociation": _reassociation,
    "iteration_space": _iteration_space,
    "build_tile": _build_tile,
    "buffer_type": _buffer_type,
    "expand": _replacements,
    "fold": _replacements,
}


def check_buffer_form(op: Operation, results: list[Value], created: list[Operation]) -> None:
    """After `bufferize`. `results` are those that the op had before."""
    built = [each for each in created if each.block is not None]
    for each in built if op.block is None else [op, *built]:
        if any(map(is_tensor, each.operands + each.results)):
            raise InvalidAnswer(f"it leaves tensors behind, in '{each.name}'")
    dropped = [result for result in results if op.block is None or result not in op.results]
    _require(not any(result.users for result in dropped), "it erases a result that is still used")
    _require(
        op.block is None or op.results or not results or not is_removable(op),
        "the op on memrefs has no result and declares no effect, so it would be removed; see `effect_of`",
    )
    for each in built:
        each.kind.signature.check(each)
        each.kind.verify(each)


def check_outcome(outcome: Any, op: Operation) -> None:
    """After `evaluate`."""
    if isinstance(outcome, Jump):
        return
    _instance_of(list | tuple, "a list of results")(outcome)
    _require(len(outcome) == len(op.results), f"it gives {len(outcome)} results, not {len(op.results)}")
    for value, result in zip(outcome, op.results, strict=True):
        if is_tensor(result):
            _instance_of(np.ndarray | np.generic, "an array")(value)
        if isinstance(result.type, ShapedType) and result.type.ranked:
            shape = value.shape[: result.type.rank]
            _require(
                shapes_agree(shape, result.type.shape), f"it gives shape {list(shape)} for a '{result.type}'"
            )
