"""What the benchmarks share: mlir-opt's pipelines, the test suite's tools, and Markdown tables."""

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

HERE = Path(__file__).resolve().parent
MODELS, TESTS = HERE / "models", HERE.parent / "tests"
sys.path.append(str(TESTS))  # Importing this module makes `support` importable.

ONE_SHOT = (
    "--one-shot-bufferize=bufferize-function-boundaries allow-return-allocs-from-loops"
    " function-boundary-type-conversion=identity-layout-map"
)
TIDY = ("--canonicalize", "--cse", "--canonicalize")
PLAIN = (ONE_SHOT, *TIDY)
TUNED = ("--eliminate-empty-tensors", *PLAIN, "--buffer-loop-hoisting")
FREE = (
    "--buffer-deallocation-pipeline=private-function-dynamic-ownership",
    "--convert-bufferization-to-memref",
    *TIDY,
    "--optimize-allocation-liveness",
)


def programs_in(paths: Iterable[Path]) -> list[Path]:
    """Files as they are, and the `.mlir` files of folders."""
    found = [each for path in paths for each in (sorted(path.rglob("*.mlir")) if path.is_dir() else [path])]
    if missing := [path for path in found if not path.is_file()]:
        sys.exit(f"error: there is no file {missing[0]}")
    return found


def print_head(*titles: str) -> None:
    """Start a table whose first column has names, and whose others have numbers."""
    print()
    print_row(titles)
    print_row(["---", *["---:"] * (len(titles) - 1)])


def print_row(cells: Sequence[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)
