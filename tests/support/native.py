"""Compile a program with LLVM 22 and run it once on the counting, checking heap of heap.c."""

import ctypes
import faulthandler
import math
import multiprocessing
import re
import signal
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from support.llvm import LLVM_BIN, TIME_LIMIT_SECONDS, call, mlir_opt
from support.signature import Signature, Slot

POISON = 0x7B
TO_LLVM = (
    "--llvm-request-c-wrappers",
    "--async-to-async-runtime",
    "--async-runtime-ref-counting",
    "--convert-async-to-llvm",
    "--convert-bufferization-to-memref",
    "--convert-linalg-to-loops",
    "--scf-forall-to-for",
    "--lower-vector-mask",
    "--convert-vector-to-scf=full-unroll",
    "--expand-strided-metadata",
    "--affine-expand-index-ops",
    "--lower-affine",
    "--convert-scf-to-cf",
    "--convert-vector-to-llvm",
    "--arith-expand",
    "--convert-math-to-llvm",
    "--convert-math-to-libm",
    "--expand-strided-metadata",
    "--lower-affine",
    "--finalize-memref-to-llvm=use-generic-functions",
    "--convert-to-llvm",
    "--reconcile-unrealized-casts",
)
COPY_BEFORE_WRITE = (
    "--inline=default-pipeline=cse",
    "--convert-elementwise-to-linalg",
    "--one-shot-bufferize=bufferize-function-boundaries allow-return-allocs-from-loops"
    " function-boundary-type-conversion=identity-layout-map copy-before-write",
)

# An argument's number; "own" for a scalar or a buffer that the caller is to free; "shared" for a constant,
# a freed buffer, or the buffer of an earlier result.
Home = int | Literal["own", "shared"]


class NativeError(Exception):
    """The compiled program crashed, hung or damaged the heap."""


@dataclass(frozen=True)
class NativeRun:
    results: tuple[np.ndarray, ...]
    arguments_after: tuple[np.ndarray, ...]
    homes: tuple[Home, ...]
    allocated: int  # these five are in bytes
    peak: int
    copied: int
    moved: int
    leaked: int


def run_native(memref_text: str, function_name: str, *arrays: ArrayLike, poison: int = POISON) -> NativeRun:
    """Run a bufferized function on copies of `arrays`. Fresh and freed memory holds the byte `poison`."""
    signature = Signature.find(mlir_opt(memref_text, "--mlir-print-local-scope"), function_name)
    arguments = [slot.private_copy(array) for slot, array in zip(signature.arguments, arrays, strict=True)]
    with tempfile.TemporaryDirectory() as folder:
        library = build_library(memref_text, Path(folder))
        return in_child(lambda: _invoke(ctypes.CDLL(library), signature, arguments, poison))


def reference_native(
    tensor_text: str, function_name: str, *arrays: ArrayLike, poison: int = POISON
) -> NativeRun:
    """Run a tensor function as mlir-opt bufferizes it when it copies before every write and frees nothing.

    That is no oracle for every program: see `support.programs.BEYOND_MLIR_OPT`.
    """
    return run_native(mlir_opt(tensor_text, *COPY_BEFORE_WRITE), function_name, *arrays, poison=poison)


def build_library(memref_text: str, folder: Path) -> Path:
    """A shared library. The program's own code stays beside it, as `program.o`."""
    # Alignment padding is dropped so that the byte counts are the buffers' own.
    text = re.sub(r"(memref\.alloc\([^)]*\)(?:\[[^\]]*\])?) \{[^}]*\}", r"\1", mlir_opt(memref_text))
    text = re.sub(r"(memref\.assume_alignment %\w+), \d+", r"\1, 1", text)
    llvm = call(LLVM_BIN / "mlir-translate", "--mlir-to-llvmir", text=mlir_opt(text, *TO_LLVM))
    llvm = re.sub(
        r"(?m)^declare void @llvm\.memcpy.*$", "declare void @counted_memcpy(ptr, ptr, i64, i1)", llvm
    )
    llvm = llvm.replace("@llvm.memcpy.p0.p0.i64", "@counted_memcpy")
    if "@llvm.coro" in llvm:  # Tasks are coroutines, which llc does not take.
        llvm = call(LLVM_BIN / "opt", "-S", "-O0", text=llvm)
    program, heap, library = folder / "program.o", folder / "heap.o", folder / "program.so"
    call(LLVM_BIN / "llc", "-O0", "-filetype=obj", "-relocation-model=pic", "-o", program, text=llvm)
    heap.write_bytes(_compiled_heap())
    lib = LLVM_BIN.parent / "lib"
    runtime = ("-lm", f"-L{lib}", f"-Wl,-rpath,{lib}", "-lmlir_float16_utils", "-lmlir_async_runtime")
    call("cc", "-shared", "-Wl,-Bsymbolic,--as-needed", program, heap, *runtime, "-o", library)
    return library


@cache
def _compiled_heap() -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        compiled = Path(folder) / "heap.o"
        call("cc", "-O1", "-fPIC", "-c", Path(__file__).with_name("heap.c"), "-o", compiled)
        return compiled.read_bytes()


def in_child(work: Callable[[], object]):
    """What `work` gives. A crash or a hang then ends only the child."""

    def report(pipe: Connection) -> None:
        faulthandler.disable()
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(TIME_LIMIT_SECONDS)
        try:
            pipe.send(work())
        except Exception as error:
            pipe.send(error)

    reader, writer = multiprocessing.Pipe(duplex=False)
    child = multiprocessing.get_context("fork").Process(target=report, args=(writer,))
    child.start()
    writer.close()
    try:
        with reader:
            outcome = reader.recv()
    except EOFError:
        outcome = None
    child.join()
    if outcome is None:
        raise NativeError(f"dies with {signal.Signals(abs(child.exitcode)).name}")
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def _invoke(
    library: ctypes.CDLL, signature: Signature, arguments: list[np.ndarray], poison: int
) -> NativeRun:
    def counter(name: str) -> ctypes.c_int64:
        return ctypes.c_int64.in_dll(library, name)

    counter("poison").value = poison
    returned = list(zip(signature.results, bind(library, signature, arguments)(), strict=True))
    results = tuple(to_array(slot, value) for slot, value in returned)
    homes = tuple(
        "own" if slot.shape is None else _claim(library, value[0], arguments) for slot, value in returned
    )
    if counter("bad_frees").value:
        raise NativeError("frees a buffer twice, or one that it does not own")
    if library.damaged():
        raise NativeError("writes out of bounds or after a free")
    counts = (counter(name).value for name in ("allocated", "peak", "copied", "moved", "live"))
    return NativeRun(results, tuple(arguments), homes, *counts)


def bind(library: ctypes.CDLL, signature: Signature, arguments: list[np.ndarray]) -> Callable[[], list]:
    """MLIR's C interface returns a lone scalar by value, and anything else through a leading pointer."""
    function, results = library[f"_mlir_ciface_{signature.name}"], signature.results
    passed = list(map(_to_c, signature.arguments, arguments))
    if len(results) == 1 and results[0].shape is None:
        function.restype = results[0].ctype
        return lambda: [function(*passed)]
    fields = [(f"result{number}", slot.ctype) for number, slot in enumerate(results)]
    record = type("Results", (ctypes.Structure,), {"_fields_": fields})()

    def call_function() -> list:
        function(*([ctypes.byref(record)] if fields else []), *passed)
        return [getattr(record, name) for name, _ in fields]

    return call_function


def _claim(library: ctypes.CDLL, base: int, arguments: list[np.ndarray]) -> Home:
    """Say where a result lives, and free it if it is the caller's."""
    if library.owns(ctypes.c_void_p(base)):
        library._mlir_memref_to_llvm_free(ctypes.c_void_p(base))
        return "own"
    return next((number for number, array in enumerate(arguments) if array.ctypes.data == base), "shared")


def _to_c(slot: Slot, array: np.ndarray) -> object:
    if slot.shape is None:
        return slot.ctype(array.item())
    strides = [math.prod(array.shape[axis + 1 :]) for axis in range(array.ndim)]
    return slot.ctype(array.ctypes.data, array.ctypes.data, 0, *array.shape, *strides)


def to_array(slot: Slot, value) -> np.ndarray:
    if slot.shape is None:
        return np.array(value, slot.dtype)
    _, data, offset, *extents = value
    sizes, strides, width = extents[: len(slot.shape)], extents[len(slot.shape) :], slot.dtype.itemsize
    if 0 in sizes:
        return np.empty(sizes, slot.dtype)
    first = np.frombuffer((ctypes.c_char * width).from_address(data + offset * width), f"V{width}")
    elements = np.lib.stride_tricks.as_strided(first, sizes, [stride * width for stride in strides])
    return elements.copy().view(slot.dtype)
