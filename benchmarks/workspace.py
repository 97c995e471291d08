"""Runs programs natively under `--workspace`, and gives their bytes beside the default's peak.

The workspace and the result buffers are poisoned, once with each of two bytes, and guarded at both ends.
The results must have the bits of the default's output, and the object file must not need the heap or
`memrefCopy`. A program with dynamic sizes runs at each of `--sizes`. It exits with 1 if a program fails.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from cases import agree
from common import MODELS, print_head, print_row, programs_in
from support.native import run_native
from support.native_workspace import NativeFunction

import tenbuf
from tenbuf.interpreter.functions import find_function, marked_writable

POISONS = (0x7B, 0xFF)


def measure(path: Path, sizes: list[int], folder: Path) -> bool:
    module = tenbuf.parse(path.read_text(encoding="utf-8"), filename=str(path))
    planned, default = tenbuf.bufferize(module, workspace=True), str(tenbuf.bufferize(module))
    native, all_right = NativeFunction(planned, folder), True
    is_dynamic = any(each.is_memref and not each.is_static for each in native.convention.arguments)
    for size in sizes if is_dynamic else [None]:
        inputs = tenbuf.random_inputs(module, dynamic_size=size)
        expected = run_native(default, native.signature.name, *inputs)
        runs = [native.run(*inputs, poison=poison) for poison in POISONS]
        kept = set(range(len(inputs))) - marked_writable(find_function(module, None), True)
        is_right = all(
            agree(run.results, expected.results, 0)
            and all(agree([run.arguments_after[at]], [expected.arguments_after[at]], 0) for at in kept)
            for run in runs
        )
        verdict = ", ".join(native.heap_symbols) or ("right" if is_right else "wrong")
        counts = runs[0].workspace, runs[0].result_buffers, expected.peak
        ratio = f"{(counts[0] + counts[1]) / counts[2]:.3f}" if counts[2] else ""
        print_row([path.stem + (f" at {size}" if is_dynamic else ""), *map(str, counts), ratio, verdict])
        all_right &= verdict == "right"
    return all_right


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("paths", nargs="*", type=Path, default=[MODELS], help="files, or folders of them")
    parser.add_argument(
        "--sizes", nargs="+", type=int, default=[1, 7, 64], help="for each `?` of an argument"
    )
    arguments = parser.parse_args()
    print_head("Program", "Workspace", "Result buffers", "Default's peak", "Ratio", "Values")
    with tempfile.TemporaryDirectory() as folder:
        right = [measure(path, arguments.sizes, Path(folder)) for path in programs_in(arguments.paths)]
    return int(not all(right))


if __name__ == "__main__":
    sys.exit(main())
