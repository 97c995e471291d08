"""Run the output of `--workspace` natively, in poisoned buffers with guards at both ends."""

import ctypes
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import tenbuf
from support.llvm import LLVM_BIN, call, mlir_opt
from support.native import POISON, NativeError, bind, build_library, in_child, to_array
from support.signature import Signature
from tenbuf.api import WorkspaceConvention, symbol_name
from tenbuf.interpreter.functions import find_function

GUARD, GUARD_BYTES = 0xA5, 4096
HEAP_SYMBOLS = ("alloc", "free", "memrefCopy")  # parts of the names that must not be linked to


@dataclass(frozen=True)
class WorkspaceRun:
    results: tuple[np.ndarray, ...]
    arguments_after: tuple[np.ndarray, ...]
    workspace: int  # these two are in bytes
    result_buffers: int


class NativeFunction:
    """Compiled once into `folder`, and then run any number of times."""

    def __init__(self, module: tenbuf.Module, folder: Path, name: str | None = None) -> None:
        function, text = find_function(module, name), str(module)
        self.convention = WorkspaceConvention.of(function)
        printed, sizes = mlir_opt(text, "--mlir-print-local-scope"), self.convention.size_function
        self.signature = Signature.find(printed, symbol_name(function))
        self.size_signature = sizes and Signature.find(printed, symbol_name(sizes))
        self.library = build_library(text, folder)
        self.undefined_symbols = call(LLVM_BIN / "llvm-nm", "-uj", folder / "program.o").split()

    @property
    def heap_symbols(self) -> list[str]:
        return [name for name in self.undefined_symbols if any(part in name for part in HEAP_SYMBOLS)]

    def run(self, *arrays, poison: int = POISON, short_by: int = 0) -> WorkspaceRun:
        """With `short_by`, the function is told that its workspace has so many bytes fewer."""
        return in_child(lambda: self._run(ctypes.CDLL(self.library), arrays, poison, short_by))

    def _run(self, library, arrays, poison, short_by) -> WorkspaceRun:
        convention, slots, guarded = self.convention, self.signature.arguments, []

        def buffer(shape, dtype, alignment):
            """It has this alignment, and no higher one."""
            size = math.prod(shape) * dtype.itemsize
            memory = np.full(size + 2 * GUARD_BYTES + 2 * alignment, GUARD, np.uint8)
            start = GUARD_BYTES + (alignment - memory.ctypes.data - GUARD_BYTES) % (2 * alignment)
            guarded.extend([memory[:start], memory[start + size :]])
            memory[start : start + size] = poison
            return memory[start : start + size].view(dtype).reshape(shape)

        arguments = []
        for slot, array in zip(slots, arrays, strict=False):
            array = slot.private_copy(array)
            arguments.append(buffer(array.shape, slot.dtype, slot.dtype.itemsize))
            arguments[-1][...] = array
        sizes = iter(self._sizes(library, arguments))
        workspace = buffer([next(sizes) - short_by], np.dtype(np.int8), convention.alignment)
        filled = {}
        for number, at in convention.buffers.items():
            shape = [next(sizes) if size is None else size for size in slots[at].shape]
            filled[number] = buffer(shape, slots[at].dtype, slots[at].dtype.itemsize)
        values = bind(library, self.signature, [*arguments, *filled.values(), workspace])()
        returned = dict(zip(convention.returned, map(to_array, self.signature.results, values), strict=True))
        if any((guard != GUARD).any() for guard in guarded):
            raise NativeError("writes outside of a buffer")
        results = tuple(array for _, array in sorted((returned | filled).items()))
        return WorkspaceRun(results, tuple(arguments), workspace.size, sum(a.nbytes for a in filled.values()))

    def _sizes(self, library, arguments) -> list[int]:
        if self.size_signature is None:
            return [self.convention.workspace.shape[0]]
        given = [
            arguments[at] if axis is None else np.int64(arguments[at].shape[axis])
            for at, axis in self.convention.size_parameters
        ]
        return bind(library, self.size_signature, given)()
