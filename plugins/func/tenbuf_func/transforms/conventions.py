"""How a function takes and gives tensors, as its marks and the options say."""

from __future__ import annotations

from typing import Any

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
    has_buffer_type,
    is_private,
    symbol_name,
)
from tenbuf_func.ops.functions import ACCESS, WRITABLE
from tenbuf_func.ops.slots import slot_attribute
from tenbuf_func.transforms.callers import Callers

LAYOUT = "bufferization.buffer_layout"
ACCESSES = {"none": (False, False), "read": (True, False), "write": (False, True), "read-write": (True, True)}


def boundary_of(op: Operation, run: Run) -> Boundary:
    callers = run.state(Callers)
    if op in callers.indirectly_called:
        return _plain_boundary(op, run)
    options, signature = run.options, op.attrs["function_type"]
    has_body = bool(op.regions[0].blocks)
    is_exposed = not is_private(op) or (has_body and op in callers.address_taken)
    owns_results = is_exposed and not options.upstream_convention
    parameters = {
        at: _parameter(op, at, run, owns_results)
        for at, type_ in enumerate(signature.inputs)
        if has_buffer_type(type_, options)
    }
    results = {}
    for at, type_ in enumerate(signature.results):
        if not type_.is_tensor:
            continue
        if (stated := _stated_type(op, "res_attrs", at, run.fresh_type(type_))) is not None:
            results[at] = stated
        elif options.boundary_layout is Layout.IDENTITY:
            if is_exposed or options.upstream_convention or not has_body:
                results[at] = run.fresh_type(type_)
        elif options.boundary_layout is Layout.DYNAMIC or not has_body:
            results[at] = any_layout_type(run.fresh_type(type_))
    return Boundary(parameters, results, owns_results)


def _parameter(op: Operation, at: int, run: Run, is_public: bool) -> Parameter:
    plain = run.fresh_type(op.attrs["function_type"].inputs[at])
    type_ = _stated_type(op, "arg_attrs", at, plain)
    if type_ is None and run.options.boundary_layout is not Layout.IDENTITY:
        type_ = any_layout_type(plain)
    marked = slot_attribute(op, "arg_attrs", at, WRITABLE)
    if marked not in (None, TRUE, FALSE):
        raise BufferizeError(f"'{WRITABLE}' must be true or false", op.location)
    if not op.regions[0].blocks:
        access = slot_attribute(op, "arg_attrs", at, ACCESS) or StringAttr(
            "read" if marked is FALSE else "read-write"
        )
        if not isinstance(access, StringAttr) or access.value not in ACCESSES:
            raise BufferizeError(f"'{ACCESS}' must be one of {', '.join(ACCESSES)}", op.location)
        return Parameter(type_ or plain, True, False, *ACCESSES[access.value])
    if is_public:
        donate = run.options.donate
        is_chosen = not is_private(op) and (donate if isinstance(donate, bool) else at in donate)
        is_donated = is_chosen if marked is None else marked is TRUE
        return Parameter(type_ or plain, is_donated, is_donated)
    return Parameter(type_ or run.state(Callers).argument_type(op, at, plain), marked is not FALSE)


def _stated_type(op: Operation, key: str, at: int, plain: MemRefType) -> MemRefType | None:
    layout = slot_attribute(op, key, at, LAYOUT)
    if layout is None:
        return None
    rank = layout.dim_count if isinstance(layout, AffineMap) else len(getattr(layout, "strides", ()))
    if isinstance(layout, AffineMap | StridedLayout) and plain.ranked and rank == plain.rank:
        stated = MemRefType(plain.shape, plain.element, layout, plain.space)
        if stated.strides_and_offset() is not None:
            return stated
    raise BufferizeError(f"'{LAYOUT}' must be a strided layout of rank {plain.rank}", op.location)


def _plain_boundary(op: Operation, run: Run) -> Boundary:
    """An indirect call cannot know its callee, so all that it may reach share one convention."""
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
