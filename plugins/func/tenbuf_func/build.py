"""Creates functions and calls, for other plugins and for compilers that embed tenbuf."""

from collections.abc import Callable, Sequence

from tenbuf.api import Block, Builder, FunctionType, Operation, Region, StringAttr, SymbolRefAttr, Type, Value


def function(
    b: Builder, name: str, arguments: Sequence[Type], body: Callable[..., Sequence[Value] | None]
) -> Operation:
    """A public `func.func`. `body(inner, *arguments)` gives the values to return."""
    block = Block(arguments)
    op = b.create("func.func", attrs={"sym_name": StringAttr(name)}, regions=[Region(block)])
    returned = body(b.inside(block), *block.args) or ()
    b.inside(block).create("func.return", returned)
    op.attrs["function_type"] = FunctionType(arguments, [value.type for value in returned])
    return op


def call(b: Builder, callee: str, arguments: Sequence[Value], results: Sequence[Type] = ()) -> list[Value]:
    op = b.create("func.call", arguments, types=results, attrs={"callee": SymbolRefAttr(callee)})
    return op.results.copy()
