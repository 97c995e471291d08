"""Builds C programs against `--header`, with the Makefile of the example."""

import os
import sysconfig
from pathlib import Path

from support.llvm import LLVM_BIN, call

EXAMPLE = Path(__file__).parents[2] / "examples" / "model-to-binary"
STRICT = ("-Wall", "-Wextra", "-Werror", "-pedantic")
COMPILERS = (("cc", "-std=c99"), ("c++", "-std=c++11", "-x", "c++"))


def make(folder: Path, *arguments: str) -> None:
    path = f"PATH={sysconfig.get_path('scripts')}{os.pathsep}{os.environ['PATH']}"
    call("env", path, "make", "-C", folder, "-f", EXAMPLE / "Makefile", f"LLVM_BIN={LLVM_BIN}", *arguments)


def run_with_header(folder: Path, program: str, statements: str, flags: str = "") -> None:
    """Run the statements as C and as C++. They may use `assert`, and what the program's header declares."""
    (folder / "model.mlir").write_text(program)
    includes = '#include "model.h"\n#include "model.h"\n'
    includes += "".join(f"#include <{name}.h>\n" for name in ("assert", "stdlib", "string"))
    (folder / "main.c").write_text(f"{includes}int main(void) {{\n{statements}\nreturn 0;\n}}\n")
    make(folder, f"TENBUF_FLAGS={flags}", "model.o")
    for compiler in COMPILERS:
        sources = (folder / "main.c", "-x", "none", folder / "model.o")
        call(*compiler, *STRICT, "-O1", *sources, "-lm", "-o", folder / "main")
        call(folder / "main")


def undefined_symbols(path: Path) -> set[str]:
    return {line.split()[-1].partition("@")[0] for line in call("nm", "-u", path).splitlines()}
