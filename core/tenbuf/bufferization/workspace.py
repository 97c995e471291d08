"""The calling convention of `--workspace`, as the attributes of a public function record it.

func.func @f(%x: memref<?xf32>, %out: memref<?xf32> {tenbuf.result = 0},
             %workspace: memref<?xi8> {tenbuf.workspace_alignment = 64}) attributes {tenbuf.sizes = @f_sizes}
func.func @f_sizes(%n: index {tenbuf.argument = 0, tenbuf.dimension = 0}) -> (index, index)
"""

from __future__ import annotations

from typing import Any

from tenbuf.ir.attributes import IntegerAttr, SymbolRefAttr
from tenbuf.ir.nodes import Operation
from tenbuf.ir.symbols import Symbols
from tenbuf.ir.types import I8, INDEX, MemRefType


class WorkspaceConvention:
    """How to call one function. Results are numbered as in the program on tensors."""

    RESULT = "tenbuf.result"  # on a result's buffer: the number of that result
    MAX_BYTES = "tenbuf.max_bytes"  # on a result's buffer of dynamic shape, if its size has a bound
    ALIGNMENT = "tenbuf.workspace_alignment"  # on the workspace, which is the last argument
    SIZES = "tenbuf.sizes"  # on the function: its size function
    ARGUMENT = "tenbuf.argument"  # on an argument of a size function: the argument that it stands for
    DIMENSION = "tenbuf.dimension"  # likewise, unless that argument is a scalar

    def __init__(self, function: Operation) -> None:
        """Raises a `VerifyError` if the attributes contradict the signature."""
        inputs, outputs = function.attrs["function_type"].inputs, function.attrs["function_type"].results
        numbers, count = _numbers(function, "arg_attrs", self.RESULT), len(inputs) - 1
        self.arguments: tuple[Any, ...] = tuple(inputs[: count - len(numbers)])  # the program's own
        self.buffers = {number: at for at, number in numbers.items()}  # the argument for each result
        self.workspace: MemRefType = inputs[-1]
        self.alignment = _numbers(function, "arg_attrs", self.ALIGNMENT)[count]
        self.returned = [at for at in range(len(outputs) + len(numbers)) if at not in self.buffers]
        function.require(
            list(self.buffers.values()) == list(range(len(self.arguments), count))
            and len(self.returned) == len(outputs)
            and all(each.is_memref and each.ranked for each in inputs[len(self.arguments) :])
            and (self.workspace.rank, self.workspace.element) == (1, I8),
            "must take a ranked memref for each marked result, and then a memref of i8 as its workspace",
        )
        types = {number: inputs[at] for number, at in self.buffers.items()}
        types.update(zip(self.returned, outputs, strict=True))
        self.results: tuple[Any, ...] = tuple([types[number] for number in sorted(types)])
        homes = _numbers(function, "res_attrs", function.kind.marks.in_argument)
        self.in_arguments = {self.returned[at]: argument for at, argument in homes.items()}
        bounds = _numbers(function, "arg_attrs", self.MAX_BYTES)
        self.max_bytes = {number: bounds[at] for number, at in self.buffers.items() if at in bounds}
        self.size_function: Operation | None = None  # gives the workspace's bytes, then each `?` of a buffer
        self.size_parameters: list[tuple[int, int | None]] = []  # its arguments: (argument, dimension)
        if not all(each.is_static for each in inputs[len(self.arguments) :]):
            self._read_size_function(function, sum(inputs[at].shape.count(None) for at in numbers))

    @classmethod
    def of(cls, function: Operation) -> WorkspaceConvention | None:
        """None if the function takes no workspace."""
        last = len(function.attrs["function_type"].inputs) - 1
        return cls(function) if last in _numbers(function, "arg_attrs", cls.ALIGNMENT) else None

    def _read_size_function(self, function: Operation, dynamic_sizes: int) -> None:
        name = function.attrs.get(self.SIZES)
        found = Symbols().resolve(function, name) if isinstance(name, SymbolRefAttr) else None
        if found is None or not found.kind.is_function or not found.regions[0].blocks:
            raise function.error(f"takes buffers of dynamic size, so '{self.SIZES}' must name a function")
        signature, dimensions = found.attrs["function_type"], _numbers(found, "arg_attrs", self.DIMENSION)
        arguments = _numbers(found, "arg_attrs", self.ARGUMENT)
        self.size_function = found
        self.size_parameters = [(argument, dimensions.get(at)) for at, argument in arguments.items()]
        given: dict[Any, Any] = {(at, None): type_ for at, type_ in enumerate(self.arguments)} | {
            (at, axis): INDEX
            for at, type_ in enumerate(self.arguments)
            for axis in range(type_.rank if type_.is_memref and type_.ranked else 0)
        }
        found.require(
            list(signature.inputs) == [given.get(each) for each in self.size_parameters]
            and list(signature.results) == [INDEX] * (1 + dynamic_sizes),
            f"must take marked sizes and arguments, and give {1 + dynamic_sizes} indices",
        )


def size_functions(functions: list[Operation]) -> set[Operation]:
    """Those of the functions that only give the sizes for another."""
    symbols = Symbols()
    names = [(each, each.attrs.get(WorkspaceConvention.SIZES)) for each in functions]
    found = [symbols.resolve(each, name) for each, name in names if isinstance(name, SymbolRefAttr)]
    return {each for each in found if each is not None}


def _numbers(function: Operation, side: str, name: str) -> dict[int, int]:
    """By position, the integers that one attribute has in `side`, which is "arg_attrs" or "res_attrs"."""
    dictionaries = function.attrs[side].items if side in function.attrs else ()
    marks = [each.get(name) for each in dictionaries]
    return {at: mark.value for at, mark in enumerate(marks) if isinstance(mark, IntegerAttr)}
