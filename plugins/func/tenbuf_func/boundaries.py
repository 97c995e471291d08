"""How functions take and give buffers. Signatures, returns and calls all follow one summary per function."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tenbuf.api import (
    FALSE,
    TRUE,
    AffineMap,
    ArrayAttr,
    Boundary,
    Bufferizable,
    BufferizeError,
    FunctionType,
    IntegerAttr,
    Layout,
    MemRefType,
    Operation,
    OptionError,
    Parameter,
    Rewriter,
    Run,
    StridedLayout,
    StringAttr,
    any_layout_type,
    conforms,
    identity_type,
    is_private,
    symbol_name,
)

from tenbuf_func.callers import Callers
from tenbuf_func.functions import slot_attribute, update_slot_attributes

WRITABLE = "bufferization.writable"
LAYOUT = "bufferization.buffer_layout"
ACCESS = "bufferization.access"
IN_ARGUMENT = "tenbuf.in_argument"
ACCESSES = {"none": (False, False), "read": (True, False), "write": (False, True), "read-write": (True, True)}


class FuncInterface(Bufferizable):
    def boundary(self, op: Operation, run: Run) -> Boundary:
        if op in run.state(Callers).indirectly_called:
            return _plain_boundary(op, run)
        options, signature = run.options, op.attrs["function_type"]
        has_body = bool(op.regions[0].blocks)
        is_exposed = not is_private(op)
        owns_results = is_exposed and not options.upstream_convention
        parameters = {
            at: _parameter(op, at, run, owns_results)
            for at, type_ in enumerate(signature.inputs)
            if type_.is_tensor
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

    def bufferize(self, op: Operation, rewriter: Rewriter) -> None:
        summary, signature = rewriter.run.analysis.summaries[op], op.attrs["function_type"]
        parameters, outcomes = summary.boundary.parameters, summary.outcomes
        op.attrs["function_type"] = FunctionType(
            [parameters[at].type if at in parameters else type_ for at, type_ in enumerate(signature.inputs)],
            [outcomes[at].type if at in outcomes else type_ for at, type_ in enumerate(signature.results)],
        )
        if summary.boundary.owns_results:
            donated = {at: TRUE for at, parameter in parameters.items() if parameter.is_writable}
            update_slot_attributes(op, "arg_attrs", WRITABLE, donated)
            homes = {
                at: None if each.argument is None else IntegerAttr(each.argument)
                for at, each in outcomes.items()
            }
            update_slot_attributes(op, "res_attrs", IN_ARGUMENT, homes)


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
        is_donated = marked is TRUE or (
            donate and marked is None if isinstance(donate, bool) else at in donate
        )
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
    for at in () if op.regions[0].blocks else _tensors(signature.inputs):
        if slot_attribute(op, "arg_attrs", at, ACCESS) is not StringAttr("read"):
            message = f'@{symbol_name(op)} is called indirectly, so mark its tensors {{{ACCESS} = "read"}}'
            raise BufferizeError(message, op.location)
    inputs = {
        at: Parameter(run.fresh_type(type_), False, writes=False)
        for at, type_ in _tensors(signature.inputs).items()
    }
    return Boundary(
        inputs, {at: run.fresh_type(type_) for at, type_ in _tensors(signature.results).items()}, True
    )


def _tensors(types: Any) -> dict[int, Any]:
    return {at: type_ for at, type_ in enumerate(types) if type_.is_tensor}


class ReturnInterface(Bufferizable):
    def bufferize(self, op: Operation, rewriter: Rewriter) -> None:
        assert op.parent is not None
        for at, outcome in rewriter.run.analysis.summaries[op.parent].outcomes.items():
            buffer = op.parent.body.args[outcome.argument or 0] if outcome.is_argument else op.operands[at]
            op.set_operand(at, rewriter.cast(buffer, outcome.type))


class CallInterface(Bufferizable):
    """The core takes a call's effects from the callee's summary."""

    def bufferize(self, op: Operation, rewriter: Rewriter) -> None:
        analysis, passed = rewriter.run.analysis, op.operands.copy()
        summary = analysis.summaries[analysis.callees[op]]
        for at, parameter in summary.boundary.parameters.items():
            op.set_operand(at, rewriter.cast(passed[at], parameter.type))
        for at, outcome in summary.outcomes.items():
            op.results[at].type = outcome.type
            if outcome.is_argument:
                op.results[at].replace_uses(
                    rewriter.cast(passed[outcome.argument or 0], rewriter.buffer_type(op.results[at]))
                )


class IndirectCallInterface(Bufferizable):
    def accepts(self, op: Operation, index: int, buffer: MemRefType) -> bool:
        return conforms(buffer, identity_type(buffer))

    def bufferize(self, op: Operation, rewriter: Rewriter) -> None:
        for at, type_ in _tensors(op.operands[0].type.inputs).items():
            op.set_operand(at + 1, rewriter.cast(op.operands[at + 1], rewriter.run.fresh_type(type_)))
        rewriter.become(op)


def check_donations(run: Run) -> None:
    if isinstance(run.options.donate, bool) or not run.options.donate:
        return
    public = [function for function in run.module.functions() if not is_private(function)]
    tensors = {at for function in public for at in _tensors(function.attrs["function_type"].inputs)}
    for at in sorted(set(run.options.donate) - tensors):
        raise OptionError(f"cannot donate argument {at}: no public function has a tensor there")


def retype_function_values(run: Run) -> None:
    """A value of function type follows the convention of `_plain_boundary`."""

    def converted(type_: Any, is_part: bool = False) -> Any:
        if isinstance(type_, FunctionType):
            return FunctionType(
                *([converted(each, True) for each in side] for side in (type_.inputs, type_.results))
            )
        return run.fresh_type(type_) if is_part and type_.is_tensor else type_

    if not run.options.function_boundaries or not run.state(Callers).has_function_values:
        return
    for op in run.module.op.walk():
        arguments = [value for region in op.regions for block in region.blocks for value in block.args]
        for value in op.results + arguments:
            value.type = converted(value.type)
        if op.kind.is_function:
            signature = op.attrs["function_type"]
            op.attrs["function_type"] = FunctionType(
                map(converted, signature.inputs), map(converted, signature.results)
            )


def drop_returned_arguments(run: Run) -> None:
    """A private function need not return what its callers already hold."""
    analysis, dropped = run.analysis, {}
    for function, summary in analysis.summaries.items() if not run.options.upstream_convention else ():
        if not summary.boundary.owns_results:
            dropped[function] = {at for at, outcome in summary.outcomes.items() if outcome.is_argument}
    drop_results({function: results for function, results in dropped.items() if results}, analysis.callees)


def drop_results(dropped: Mapping[Operation, set[int]], callees: Mapping[Operation, Operation]) -> None:
    """Take results, which no call uses, out of functions, their returns and their calls."""

    def kept(items: Any, function: Operation) -> list[Any]:
        return [item for at, item in enumerate(items) if at not in dropped[function]]

    for function in dropped:
        attrs = function.attrs
        attrs["function_type"] = FunctionType(
            attrs["function_type"].inputs, kept(attrs["function_type"].results, function)
        )
        for block in function.regions[0].blocks:
            if block.terminator.name == "func.return":
                block.terminator.set_operands(kept(block.terminator.operands, function))
    for op, function in [*callees.items(), *((function, function) for function in dropped)]:
        if function in dropped:
            op.keep_results(kept(op.results, function))
            if "res_attrs" in op.attrs:
                op.attrs["res_attrs"] = ArrayAttr(kept(op.attrs["res_attrs"].items, function))


INTERFACES = {
    "func.func": FuncInterface(),
    "func.return": ReturnInterface(),
    "func.call": CallInterface(),
    "func.call_indirect": IndirectCallInterface(),
}
