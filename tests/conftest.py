import os

import pytest
from hypothesis import settings
from support.filecheck import FileCheckFile
from support.iree import IREE_OPT
from support.mlir import LLVM_BIN, has_mlir

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    config.addinivalue_line("markers", "needs_mlir: skipped without MLIR 22, except in CI")
    config.addinivalue_line("markers", "needs_iree: skipped without iree-base-compiler, except in CI")
    config.addinivalue_line("markers", "needs_filecheck: skipped without LLVM's FileCheck, except in CI")


def pytest_collect_file(parent, file_path):
    if file_path.suffix == ".mlir" and file_path.parent.name == "filecheck":
        return FileCheckFile.from_parent(parent, path=file_path)
    return None


def pytest_runtest_setup(item):
    give_up = pytest.fail if os.environ.get("CI") else pytest.skip
    if item.get_closest_marker("needs_mlir") and not has_mlir():
        give_up(f"no mlir-opt 22 in {LLVM_BIN}; install mlir-22-tools or set LLVM_BIN")
    if item.get_closest_marker("needs_iree") and not IREE_OPT.exists():
        give_up("no LLVM 24; install tenbuf's extra `iree`")
    if item.get_closest_marker("needs_filecheck") and not (LLVM_BIN / "FileCheck").exists():
        give_up(f"no FileCheck in {LLVM_BIN}; install llvm-22-tools or set LLVM_BIN")
