"""Finding the op that a symbol names."""

from mypy_extensions import mypyc_attr

from tenbuf.ir.attributes import StringAttr, SymbolRefAttr
from tenbuf.ir.nodes import Operation

_PRIVATE = StringAttr("private")


def symbol_name(op: Operation) -> str | None:
    name = op.attrs.get("sym_name")
    return name.value if isinstance(name, StringAttr) else None


def is_private(op: Operation) -> bool:
    return op.attrs.get("sym_visibility") is _PRIVATE


def nearest_table(op: Operation) -> Operation:
    """The innermost module around `op`."""
    while (parent := op.parent) is not None:
        op = parent
        if op.kind.is_symbol_table:
            break
    return op


def enclosing_scope(op: Operation) -> Operation:
    """The innermost function or module around `op`."""
    while (parent := op.parent) is not None:
        op = parent
        if op.kind.is_function or op.kind.is_symbol_table:
            break
    return op


@mypyc_attr(allow_interpreted_subclasses=True)
class Symbols:
    """Remembers each module's symbols from its first lookup on."""

    def __init__(self) -> None:
        self._tables: dict[Operation, dict[str, Operation]] = {}

    def table(self, module: Operation) -> dict[str, Operation]:
        if module not in self._tables:
            named = [(symbol_name(op), op) for op in module.body.ops()]
            self._tables[module] = {name: op for name, op in named if name is not None}
        return self._tables[module]

    def lookup(self, user: Operation, name: str) -> Operation | None:
        return self.table(nearest_table(user)).get(name)

    def resolve(self, user: Operation, reference: SymbolRefAttr) -> Operation | None:
        """The op that `@root::@nested` names."""
        found = self.lookup(user, reference.root)
        for name in reference.nested:
            found = self.table(found).get(name) if found and found.kind.is_symbol_table else None
        return found

    def called_by(self, op: Operation) -> Operation | None:
        name = op.kind.callee(op)
        return None if name is None else self.lookup(op, name)
