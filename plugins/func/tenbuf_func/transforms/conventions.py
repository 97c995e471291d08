"""How a function takes and gives tensors, as its marks and the options say."""

from __future__ import annotations

from functools import partial
from typing import Any, Final

from tenbuf.api import (
    FALSE,
    TRUE,
    UNCHANGED,
    AffineMap,
    Boundary,
    BufferizeError,
    Layout,
    MemRefType,
    Operation,
    OptionError,
    Parameter,
    Run,
    StridedLayout,
    StringAttr,
    any_layout_type,
    as_strided,
    has_buffer_type,
    is_private,
    symbol_name,
)
from tenbuf_func.ops.functions import ACCESS, WRITABLE
from tenbuf_func.ops.slots import slot_attribute, slot_attrs
from tenbuf_func.transforms.callers import Callers, gains_from_alias

LAYOUT: Final = "bufferization.buffer_layout"
ACCESSES = {"none": (False, False), "read": (True, False), "write": (False, True), "read-write": (True, True)}
SPELLED: Final = ("function_type", "sym_visibility", "arg_attrs", "res_attrs")  # all that a boundary rests on


class _Known:
    """Dialect state. Functions that are alike share their parameters and results, which nothing changes."""

    def __init__(self) -> None:
        self.slots: dict[object, tuple[dict[int, Parameter], dict[int, MemRefType]]] = {}


def boundary_of(op: Operation, run: Run) -> Boundary:
    """The memref types of a function's tensors, and who owns them. A result that is left out is inferred.

    func.func @f(%t: tensor<4xf32>) -> tensor<4xf32>            // only reads %t; the caller owns the result
    func.func private @g(%t: tensor<4xf32>) -> tensor<4xf32>    // may write %t, and return its buffer
    """
    callers = run.state(Callers)
    if op in callers.indirectly_called:
        return plain_boundary(op, run)
    options, attrs, has_body = run.options, op.attrs, bool(op.regions[0].blocks)
    has_unknown_callers = not is_private(op) or (has_body and op in callers.address_taken)
    owns_results = has_unknown_callers and not options.upstream_convention
    slices = [callers.slices.get(each) for each in op.body.args] if has_body and callers.slices else []
    spelled = [attrs.get(name) for name in SPELLED]
    key, known = (has_body, has_unknown_callers, *spelled, *slices), run.state(_Known).slots
    if key not in known:
        known[key] = _parameters(op, run, owns_results), _results(op, run, has_unknown_callers)
    parameters, results = known[key]
    is_free = has_body and not (has_unknown_callers or options.upstream_convention)
    may_return = (
        partial(gains_from_alias, run, op) if is_free and options.optimize and not options.workspace else None
    )
    return Boundary(parameters, results, owns_results, may_return)


def _parameters(op: Operation, run: Run, owns_results: bool) -> dict[int, Parameter]:
    types, donate, slices = op.attrs["function_type"].inputs, run.options.donate, run.state(Callers).slices
    marks, arguments = slot_attrs(op, "arg_attrs", types), op.body.args if op.regions[0].blocks else []
    parameters: dict[int, Parameter] = {}
    alike: dict[object, Parameter | None] = {}  # Most arguments are like many others.
    for at, type_ in enumerate(types):
        is_listed = donate if isinstance(donate, bool) else at in donate
        key: object = type_, marks[at], is_listed, slices.get(arguments[at]) if arguments else None
        if key not in alike:
            is_buffer = has_buffer_type(type_, run.options)
            alike[key] = _parameter(op, at, run, owns_results, is_listed) if is_buffer else None
        if (parameter := alike[key]) is not None:
            parameters[at] = parameter
    return parameters


def _results(op: Operation, run: Run, has_unknown_callers: bool) -> dict[int, MemRefType]:
    options, signature, has_body = run.options, op.attrs["function_type"], bool(op.regions[0].blocks)
    is_identity, results = options.boundary_layout is Layout.IDENTITY, {}
    for at, type_ in enumerate(signature.results):
        if not type_.is_tensor:
            continue
        plain = run.fresh_type(type_)
        if (annotated := _annotated_type(op, "res_attrs", at, plain)) is not None:
            results[at] = annotated
        elif is_identity:
            if has_unknown_callers or options.upstream_convention or not has_body:
                results[at] = plain
        elif options.boundary_layout is Layout.DYNAMIC or not has_body:
            results[at] = any_layout_type(plain)
    return results


def _argument_type(op: Operation, at: int, run: Run, is_public: bool) -> MemRefType:
    plain = run.fresh_type(op.attrs["function_type"].inputs[at])
    if (annotated := _annotated_type(op, "arg_attrs", at, plain)) is not None:
        return annotated
    if run.options.boundary_layout is not Layout.IDENTITY:
        return any_layout_type(plain)
    return (
        run.state(Callers).argument_type(op, at, plain) if op.regions[0].blocks and not is_public else plain
    )


def _parameter(op: Operation, at: int, run: Run, is_public: bool, is_listed: bool) -> Parameter:
    """`is_listed` says that the option `donate` covers the argument."""
    type_ = _argument_type(op, at, run, is_public)
    writable = slot_attribute(op, "arg_attrs", at, WRITABLE)
    if writable is not None and writable is not TRUE and writable is not FALSE:
        raise BufferizeError(f"'{WRITABLE}' must be true or false", op.location)
    if not op.regions[0].blocks:
        access = slot_attribute(op, "arg_attrs", at, ACCESS) or StringAttr(
            "read" if writable is FALSE else "read-write"
        )
        if not isinstance(access, StringAttr) or access.value not in ACCESSES:
            raise BufferizeError(f"'{ACCESS}' must be one of {', '.join(ACCESSES)}", op.location)
        return Parameter(type_, True, False, *ACCESSES[access.value])
    if not is_public:
        return Parameter(type_, writable is not FALSE)
    is_donated = writable is TRUE or (writable is None and is_listed and not is_private(op))
    return Parameter(type_, is_donated, is_donated)


def _annotated_type(op: Operation, key: str, at: int, plain: MemRefType) -> MemRefType | None:
    """The type that a `bufferization.buffer_layout` on the argument or result asks for, if it has one."""
    layout = slot_attribute(op, key, at, LAYOUT)
    if layout is None:
        return None
    rank = layout.dim_count if isinstance(layout, AffineMap) else len(getattr(layout, "strides", ()))
    if isinstance(layout, AffineMap | StridedLayout) and plain.ranked and rank == plain.rank:
        annotated = MemRefType(plain.shape, plain.element, layout, plain.space)
        if as_strided(annotated).strides_and_offset() is not None:
            return annotated
    raise BufferizeError(
        f"'{LAYOUT}' must be a strided layout or a permutation of rank {plain.rank}", op.location
    )


def plain_boundary(op: Operation, run: Run) -> Boundary:
    """The one convention of all functions that are called indirectly, since the call cannot know its callee.

    Arguments are read-only, results are new allocations, and all have the identity layout.
    """
    signature = op.attrs["function_type"]
    for at in () if op.regions[0].blocks else tensors_among(signature.inputs):
        if slot_attribute(op, "arg_attrs", at, ACCESS) is not StringAttr("read"):
            message = f'@{symbol_name(op)} is called indirectly, so mark its tensors {{{ACCESS} = "read"}}'
            raise BufferizeError(message, op.location)
    inputs = {
        at: Parameter(run.fresh_type(type_), False, writes=False)
        for at, type_ in tensors_among(signature.inputs).items()
    }
    return Boundary(
        inputs, {at: run.fresh_type(type_) for at, type_ in tensors_among(signature.results).items()}, True
    )


def tensors_among(types: Any) -> dict[int, Any]:
    return {at: type_ for at, type_ in enumerate(types) if type_.is_tensor}


def check_donations(run: Run) -> object:
    if not isinstance(run.options.donate, bool) and run.options.donate:
        public = [function for function in run.module.functions() if not is_private(function)]
        tensors = {at for function in public for at in tensors_among(function.attrs["function_type"].inputs)}
        for at in sorted(set(run.options.donate) - tensors):
            raise OptionError(f"cannot donate argument {at}: no public function has a tensor there")
    return UNCHANGED
