import os

import pytest
from hypothesis import settings
from support.mlir import LLVM_BIN, has_mlir

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    config.addinivalue_line("markers", "needs_mlir: skipped without MLIR 22, except in CI")


def pytest_runtest_setup(item):
    if item.get_closest_marker("needs_mlir") and not has_mlir():
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up(f"no mlir-opt 22 in {LLVM_BIN}; install mlir-22-tools or set LLVM_BIN")
