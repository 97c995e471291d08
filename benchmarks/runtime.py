"""The run time of tenbuf's output, compiled natively, beside that of mlir-opt's.

mlir-opt's side is one-shot bufferization with empty-tensor elimination, loop hoisting and deallocation.
Both outputs take the same lowering to plain loops, then `opt -O3` and `llc -O3` for this machine's
processor, and call the C library's `malloc` and `free`. Parallel loops run on one thread.

MLIR lowers a copy between strided buffers to a slow library call, which flatters whoever copies less. So
the table has each side twice: as MLIR lowers it, and with every `memref.copy` turned into loops that LLVM
optimizes.

The builds are called by turns in one process, on the same inputs. A figure is the least CPU time of one
call, in milliseconds, and a ratio is tenbuf's time over mlir-opt's. The exit status is 1 if the builds'
results differ.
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
import tenbuf
from cases import Case, agree
from common import FREE, MODELS, TUNED, print_head, print_row, programs_in
from support.llvm import LLVM_BIN, call, mlir_opt
from support.native import TO_LLVM, bind, to_array
from support.signature import Signature

LOWERING = [flag.removesuffix("=use-generic-functions") for flag in TO_LLVM]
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
    llvm = call(LLVM_BIN / "opt", "-S", *target, text=llvm)
    with tempfile.TemporaryDirectory() as folder:
        program, library = Path(folder) / "program.o", Path(folder) / "program.so"
        call(LLVM_BIN / "llc", *target, "-filetype=obj", "-relocation-model=pic", "-o", program, text=llvm)
        runtime = ("-lm", f"-L{lib}", f"-Wl,-rpath,{lib}", "-lmlir_c_runner_utils", "-lmlir_float16_utils")
        call("cc", "-shared", "-Wl,-Bsymbolic", program, *runtime, "-o", library)
        return ctypes.CDLL(library)


def with_copies_as_loops(memref_text: str) -> str:
    copy = r"(?m)memref\.copy (%\S+), (%\S+) : (.+) to (.+)$"
    return re.sub(copy, r"linalg.copy ins(\1 : \3) outs(\2 : \4)", memref_text)


def least_seconds(case: Case, runs: int) -> list[float]:
    """For tenbuf and mlir-opt, and then for both with copies as loops."""
    prelude = ["--convert-elementwise-to-linalg"] if case.has_tensor_arithmetic else []
    outputs = [str(tenbuf.bufferize(case.module)), case.through_mlir_opt(*prelude, *TUNED, *FREE)]
    outputs += [with_copies_as_loops(text) for text in outputs]
    distinct = {text: Build(case, text) for text in dict.fromkeys(outputs)}
    first, *others = (build.run()[1] for build in distinct.values())
    if not all(agree(results, first, TOLERANCE) for results in others):
        sys.exit(f"error: {case.path}: the builds give different results")
    rounds = [{text: build.run()[0] for text, build in distinct.items()} for _ in range(runs)]
    return [min(seconds[text] for seconds in rounds) for text in outputs]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("paths", nargs="*", type=Path, default=[MODELS], help="files or folders")
    parser.add_argument("--runs", type=int, default=50, help="timed calls of each build (default: 50)")
    options = parser.parse_args()
    print_head("Program", "tenbuf, ms", "mlir-opt", "Ratio", "tenbuf, copies as loops", "mlir-opt", "Ratio")
    ratios: tuple[list[float], list[float]] = [], []
    for case in map(Case, programs_in(options.paths)):
        seconds, cells = least_seconds(case, max(1, options.runs)), [case.path.stem]
        for column, (ours, theirs) in zip(ratios, (seconds[:2], seconds[2:]), strict=True):
            column.append(ours / theirs)
            cells += [f"{1000 * ours:.3f}", f"{1000 * theirs:.3f}", f"{ours / theirs:.2f}"]
        print_row(cells)
    means = [f"{geometric_mean(column):.2f}" if column else "-" for column in ratios]
    print_row(["Geometric mean", "", "", means[0], "", "", means[1]])


if __name__ == "__main__":
    main()
