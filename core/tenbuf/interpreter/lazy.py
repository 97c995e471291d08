"""Modules that only running a program needs, imported on first use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any


class _LazyModule:
    def __init__(self, name: str) -> None:
        self.__name = name

    def __getattr__(self, member: str) -> Any:
        found = getattr(import_module(self.__name), member)
        setattr(self, member, found)
        return found


if TYPE_CHECKING:
    import numpy as np

    from tenbuf.interpreter import dma, memory, tasks
    from tenbuf.ir import dense
else:
    np = _LazyModule("numpy")
    dense = _LazyModule("tenbuf.ir.dense")
    memory = _LazyModule("tenbuf.interpreter.memory")
    dma = _LazyModule("tenbuf.interpreter.dma")
    tasks = _LazyModule("tenbuf.interpreter.tasks")

__all__ = ["dense", "dma", "memory", "np", "tasks"]
