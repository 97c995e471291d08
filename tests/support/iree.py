"""LLVM 24, as the package iree-base-compiler has it."""

import sysconfig
from pathlib import Path

import pytest

IREE_OPT = Path(sysconfig.get_path("scripts"), "iree-opt")

# Without the package a marked test is skipped, or fails if CI is set; see conftest.py.
needs_iree = pytest.mark.needs_iree


def ir_module(text):
    """The text as an `ir.Module`, in a new context that also takes unregistered dialects."""
    from iree.compiler import ir

    context = ir.Context()
    context.allow_unregistered_dialects = True
    return ir.Module.parse(text, context)
