"""Decides how each argument and result of a public function gets between C and MLIR."""

from __future__ import annotations

from enum import Enum, auto
from typing import Any, NamedTuple

from tenbuf.api import (
    BufferizeError,
    MemRefType,
    Operation,
    Run,
    WorkspaceConvention,
    byte_size,
    element_of,
    natural_alignment,
    symbol_name,
)
from tenbuf_func.header.c_types import bytes_of, static_layout, value_type

WORKSPACE = "workspace"  # the name of its slot


class Passing(Enum):
    VALUE = auto()  # a scalar that C and LLVM pass alike
    BOXED = auto()  # any other scalar: it goes through memory, as a memref of rank 0
    POINTER = auto()  # a buffer whose type gives its whole descriptor
    DESCRIPTOR = auto()
    COPIED = auto()  # a new allocation, which the wrapper copies to a pointer and frees
    IN_ARGUMENT = auto()  # a result that the caller finds in a donated argument


class Slot(NamedTuple):
    """An argument, a result or the workspace."""

    name: str
    type: Any
    passing: Passing
    note: str = ""
    is_const: bool = False
    alignment: int | None = None  # where it is more than the elements' own
    max_bytes: int | None = None

    @property
    def figures(self) -> dict[str, int]:
        """By the last words of their macros, those that are known."""
        element = self.type.element if self.type.is_memref else self.type
        natural = natural_alignment(element) if byte_size(element) is not None else None
        known = {
            "BYTES": bytes_of(self.type),
            "MAX_BYTES": self.max_bytes,
            "ALIGNMENT": self.alignment or natural,
        }
        return {name: figure for name, figure in known.items() if figure is not None}


class Signature(NamedTuple):
    inputs: list[Slot]  # what the function takes, result buffers and the workspace too
    outputs: list[Slot]  # what it returns
    results: list[Slot]  # whether it returns them or takes their buffers

    @property
    def listed(self) -> list[Slot]:
        """All slots, as C lists them: the arguments, the results, the workspace."""
        results = set(self.results)
        others = [each for each in self.inputs if each not in results]
        arguments = [each for each in others if each.name != WORKSPACE]
        return arguments + self.results + others[len(arguments) :]


def signatures(run: Run, functions: list[Operation]) -> dict[Operation, Signature]:
    conventions = {function: WorkspaceConvention.of(function) for function in functions}
    found = {function: _signature(run, function, each) for function, each in conventions.items()}
    for each in conventions.values():
        if each is not None and each.size_function in found:
            found[each.size_function] = _named_for_sizes(found[each.size_function], each)
    return found


def _signature(run: Run, function: Operation, convention: WorkspaceConvention | None) -> Signature:
    types, summary = function.attrs["function_type"], run.analysis.summaries.get(function)
    tensors = summary.boundary.parameters if summary else {}
    arguments = []
    for at, type_ in enumerate(convention.arguments if convention else types.inputs):
        passing = _passing(function, type_)
        is_donated = at in tensors and tensors[at].is_writable
        is_const = passing is Passing.BOXED or (at in tensors and not is_donated)
        arguments.append(Slot(f"arg{at}", type_, passing, "may be overwritten" * is_donated, is_const))

    results = dict[int, Slot]()
    numbers = convention.returned if convention else range(len(types.results))
    marks = function.attrs["res_attrs"].items if "res_attrs" in function.attrs else [{}] * len(numbers)
    for number, type_, attrs in zip(numbers, types.results, marks, strict=True):
        is_owned = bool(summary and summary.boundary.owns_results and number in summary.outcomes)
        home = attrs.get(function.kind.marks.in_argument)
        results[number] = _returned(function, f"result{number}", type_, home and home.value, is_owned)
    outputs = list(results.values())
    if convention is None:
        return Signature(arguments, outputs, outputs)

    for number, at in convention.buffers.items():
        type_, most = types.inputs[at], convention.max_bytes.get(number)
        results[number] = Slot(f"result{number}", type_, _passing(function, type_), max_bytes=most)
    note = f"@{symbol_name(sizes)} gives the dynamic sizes" if (sizes := convention.size_function) else ""
    workspace = Slot(WORKSPACE, convention.workspace, Passing.POINTER, note, alignment=convention.alignment)
    inputs = [*arguments, *[results[number] for number in convention.buffers], workspace]
    return Signature(inputs, outputs, [results[number] for number in sorted(results)])


def _returned(function: Operation, name: str, type_: Any, home: int | None, is_owned: bool) -> Slot:
    """`home` is the argument that the result lives in."""
    passing = _passing(function, type_)
    if not type_.is_memref:
        return Slot(name, type_, passing)
    is_dense = passing is Passing.POINTER and type_.layout is None
    if home is not None:
        return Slot(
            name, type_, Passing.IN_ARGUMENT if is_dense else Passing.DESCRIPTOR, f"is left in arg{home}"
        )
    if is_owned and is_dense and type_.space is None and byte_size(type_) is not None:
        return Slot(name, type_, Passing.COPIED)
    notes = ["the caller frees its `allocated`"] * is_owned
    notes += ["the caller frees its `descriptor`"] * (not type_.ranked)
    return Slot(name, type_, Passing.DESCRIPTOR, "; ".join(notes))


def _passing(function: Operation, type_: Any) -> Passing:
    if value_type(type_):
        return Passing.VALUE
    if isinstance(type_, MemRefType):
        if not type_.ranked or type_.strides_and_offset():
            return Passing.POINTER if static_layout(type_) else Passing.DESCRIPTOR
        problem = "its layout is not given by strides"
    elif not type_.is_tensor and byte_size(type_) and element_of(type_).text[0] != "!":
        return Passing.BOXED
    else:
        problem = "it has no fixed form in memory"
    raise BufferizeError(
        f"the header cannot declare @{symbol_name(function)}: C cannot pass '{type_}', since {problem}",
        function.location,
    )


def _named_for_sizes(signature: Signature, convention: WorkspaceConvention) -> Signature:
    """The signature of a size function, with names that say which size each slot is."""
    given = [f"arg{at}" if axis is None else f"arg{at}_size{axis}" for at, axis in convention.size_parameters]
    found = ["workspace_bytes"] + [
        f"result{number}_size{axis}"
        for number in convention.buffers
        for axis, size in enumerate(convention.results[number].shape)
        if size is None
    ]
    inputs = [slot._replace(name=name) for slot, name in zip(signature.inputs, given, strict=True)]
    outputs = [slot._replace(name=name) for slot, name in zip(signature.outputs, found, strict=True)]
    return Signature(inputs, outputs, outputs)
