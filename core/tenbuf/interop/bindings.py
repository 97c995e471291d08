"""Modules of MLIR's Python bindings. Each compiler ships them under its own name, so none is imported."""

from __future__ import annotations

from typing import Any, Protocol, TypeVar, runtime_checkable

from tenbuf.errors import BufferizeError
from tenbuf.ir.registry import Registry
from tenbuf.locations import Source
from tenbuf.module import Module


@runtime_checkable
class IrModule(Protocol):
    """An `ir.Module`."""

    @property
    def operation(self) -> Any: ...

    @property
    def context(self) -> Any: ...

    @staticmethod
    def parse(asm: Any, context: Any) -> Any: ...


Theirs = TypeVar("Theirs", bound=IrModule)


def from_bindings(theirs: IrModule, filename: str, context: Registry) -> Module:
    from tenbuf.interop.locations import parse_located

    text = theirs.operation.get_asm(binary=True, print_generic_op_form=True, enable_debug_info=True)
    return parse_located(Source(filename, text.decode("utf-8", "surrogateescape")), context)


def to_bindings(module: Module, like: Theirs) -> Theirs:
    """The module as a new `ir.Module`, in the context of `like`."""
    text = module.portable_text()
    try:
        result: Theirs = like.parse(text, context=like.context)
    except Exception as error:  # Each package has its own `MLIRError`.
        raise BufferizeError(f"the module's context cannot read the result: {error}") from error
    return result
