"""The run time of tenbuf's output, compiled natively, beside that of mlir-opt's.

mlir-opt's side is one-shot bufferization with empty-tensor elimination, loop hoisting and deallocation.
Both outputs take the same lowering to plain loops, then `opt -O3` and `llc -O3` for this machine's
processor, and call the C library's `malloc` and `free`. Parallel loops run on one thread.

MLIR lowers a copy between strided buffers to a slow library call, which flatters whoever copies less. So on
both sides every `memref.copy` first becomes loops that LLVM optimizes; `--library-copies` leaves them to
MLIR.

The two builds are called by turns in one process, on the same inputs. A figure is the least CPU time of one
call, in milliseconds, and a ratio is tenbuf's time over mlir-opt's. The exit status is 1 if the builds'
results differ. Compiling a model takes up to a few minutes.
"""

import argparse
import ctypes
import re
import sys
import tempfile
import time
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from cases import Case, agree
from common import FREE, MODELS, TUNED, print_head, print_row, programs_in
from support.llvm import LLVM_BIN, call, mlir_opt
from support.native import TO_LLVM, bind, to_array
from support.signature import Signature

import tenbuf

LOWERING = [flag.removesuffix("=use-generic-functions") for flag in TO_LLVM]
COMPILE_SECONDS = 900
TOLERANCE = 1e-4  # LLVM may fuse a multiplication and an addition in one build but not in another.


class Build:
    """One bufferized program, compiled and ready to call."""

    def __init__(self, case: Case, memref_text: str) -> None:
        self.case = case
        self.signature = Signature.find(mlir_opt(memref_text, "--mlir-print-local-scope"), case.function)
        self.arguments = [
            slot.private_copy(array)
            for slot, array in zip(self.signature.arguments, case.inputs, strict=True)
        ]
        self.library = compile_optimized(memref_text)
        self.function = bind(self.library, self.signature, self.arguments)

    def run(self) -> tuple[float, list[np.ndarray]]:
        """The seconds that one call takes, and its results."""
        for argument, value in zip(self.arguments, self.case.inputs, strict=True):
            argument[...] = value
        start = time.thread_time()
        values = self.function()
        seconds = time.thread_time() - start
        returned = list(zip(self.signature.results, values, strict=True))
        results = [to_array(slot, value) for slot, value in returned]
        buffers = {value[0] for slot, value in returned if slot.shape is not None}
        for base in buffers - {argument.ctypes.data for argument in self.arguments}:
            self.library.free(ctypes.c_void_p(base))
        return seconds, results


def compile_optimized(memref_text: str) -> ctypes.CDLL:
    host = call(LLVM_BIN / "llvm-config", "--host-target").strip()
    target, lib = ("-O3", f"-mtriple={host}", "-mcpu=native"), LLVM_BIN.parent / "lib"
    llvm = call(LLVM_BIN / "mlir-translate", "--mlir-to-llvmir", text=mlir_opt(memref_text, *LOWERING))
    llvm = call(LLVM_BIN / "opt", "-S", *target, text=llvm, seconds=COMPILE_SECONDS)
    with tempfile.TemporaryDirectory() as folder:
        program, library = Path(folder) / "program.o", Path(folder) / "program.so"
        call(
            LLVM_BIN / "llc",
            *target,
            "-filetype=obj",
            "-relocation-model=pic",
            "-o",
            program,
            text=llvm,
            seconds=COMPILE_SECONDS,
        )
        runtime = ("-lm", f"-L{lib}", f"-Wl,-rpath,{lib}", "-lmlir_c_runner_utils", "-lmlir_float16_utils")
        call("cc", "-shared", "-Wl,-Bsymbolic", program, *runtime, "-o", library)
        return ctypes.CDLL(library)


def with_copies_as_loops(memref_text: str) -> str:
    copy = r"(?m)memref\.copy (%\S+), (%\S+) : (.+) to (.+)$"
    return re.sub(copy, r"linalg.copy ins(\1 : \3) outs(\2 : \4)", memref_text)


def least_seconds(case: Case, runs: int, library_copies: bool) -> list[float]:
    """For tenbuf, and for mlir-opt."""
    prelude = ["--convert-elementwise-to-linalg"] if case.has_tensor_arithmetic else []
    outputs = str(tenbuf.bufferize(case.module)), case.through_mlir_opt(*prelude, *TUNED, *FREE)
    builds = [Build(case, text if library_copies else with_copies_as_loops(text)) for text in outputs]
    if not agree(*(build.run()[1] for build in builds), TOLERANCE):
        sys.exit(f"error: {case.path}: the builds give different results")
    rounds = [[build.run()[0] for build in builds] for _ in range(runs)]
    return list(map(min, zip(*rounds, strict=True)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("paths", nargs="*", type=Path, default=[MODELS], help="files or folders")
    parser.add_argument("--runs", type=int, default=50, help="timed calls of each build (default: 50)")
    parser.add_argument("--library-copies", action="store_true", help="lower copies as MLIR does")
    options = parser.parse_args()
    print_head("Program", "tenbuf, ms", "mlir-opt, ms", "Ratio")
    ratios = []
    for case in map(Case, programs_in(options.paths)):
        ours, theirs = least_seconds(case, max(1, options.runs), options.library_copies)
        ratios.append(ours / theirs)
        print_row([case.path.stem, f"{1000 * ours:.3f}", f"{1000 * theirs:.3f}", f"{ratios[-1]:.2f}"])
    print_row(["Geometric mean", "", "", f"{geometric_mean(ratios):.2f}" if ratios else "-"])


if __name__ == "__main__":
    main()
