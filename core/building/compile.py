"""Compiles the modules that are named, in place, with mypyc."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from mypyc.build import mypycify
from setuptools import setup
from setuptools.command.build_ext import build_ext

# What is not compiled is only read, and may import packages that the build does not have.
MYPY_FLAGS = ["--follow-imports=silent", "--ignore-missing-imports", "--config-file="]
OPTIMIZATION = "1"  # The time is spent in Python's runtime, so more would only slow the install.


class BuildInParallel(build_ext):
    """setuptools takes the files of one extension in turn, and nearly all are in one."""

    def build_extensions(self) -> None:
        compiler: Any = self.compiler
        in_turn = compiler.compile

        def compile_all(sources: list[str], **options: Any) -> list[str]:
            with ThreadPoolExecutor(os.cpu_count()) as pool:
                objects = pool.map(lambda source: in_turn([source], **options), sources)
                return [name for names in objects for name in names]

        compiler.compile = compile_all
        super().build_extensions()


extensions: list[Any] = mypycify(
    [*MYPY_FLAGS, *sys.argv[1:]],
    opt_level=OPTIMIZATION,
    debug_level="0",
    multi_file=True,
    group_name="tenbuf",
)
for extension in extensions if os.name == "posix" else ():
    extension.extra_compile_args = [*extension.extra_compile_args, "-fvisibility=hidden", "-fno-plt"]
setup(
    packages=[],
    ext_modules=extensions,
    cmdclass={"build_ext": BuildInParallel},
    script_args=["--quiet", "build_ext", "--inplace"],
)
