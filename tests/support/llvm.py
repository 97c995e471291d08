"""Call the programs of LLVM 22. Benchmarks use this too, so it knows nothing of pytest."""

import os
import subprocess
from pathlib import Path

LLVM_BIN = Path(os.environ.get("LLVM_BIN") or "/usr/lib/llvm-22/bin")
TIME_LIMIT_SECONDS = 120


class ToolError(Exception):
    """An outside program failed. The message holds its diagnostics."""


def call(
    program: str | Path, *arguments: str | Path, text: str = "", seconds: float = TIME_LIMIT_SECONDS
) -> str:
    """Run a program with `text` as its input, and give its output."""
    done = subprocess.run(
        [program, *arguments],
        input=text,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        timeout=seconds,
    )
    if done.returncode:
        raise ToolError(f"{Path(program).name} exits with {done.returncode}:\n{done.stderr}")
    return done.stdout


def mlir_opt(text: str, *flags: str) -> str:
    return call(LLVM_BIN / "mlir-opt", *flags, text=text)
