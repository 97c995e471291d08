"""What the layers below `plugins` see of a `Context`: the tables that the plugins have filled."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from tenbuf.errors import PluginError
from tenbuf.ir.definition import OpKind


class Registry(ABC):
    """Each table is by name. An entry whose class belongs to a higher layer is declared `Any`."""

    def __init__(self, allow_unregistered: bool) -> None:
        self.allow_unregistered = allow_unregistered
        self.definitions: dict[str, OpKind] = {}
        self.interfaces: dict[str, Any] = {}
        self.meanings: dict[str, Any] = {}
        self.literals: dict[str, Any] = {}  # the classes of types and attributes, by "!name" or "#name"
        self.steps: dict[str, Any] = {}
        self.built_in_steps: list[Sequence[Any]] = []  # each plugin's own list, by the plugin's name
        self.third_party_steps: list[Sequence[Any]] = []
        self.providers: dict[tuple[str, str], str] = {}  # who registered each, as for ("op", name)
        self.dialects: set[str] = set()
        self._services: dict[str, Any] = {}
        self._retired: dict[str, str] = {}
        self._foreign: dict[str, OpKind] = {}

    @property
    @abstractmethod
    def passes(self) -> dict[str, Any]:
        """The passes of `tenbuf opt`."""

    @abstractmethod
    def _unregistered(self, name: str, is_unknown: bool) -> OpKind:
        """A new definition for an op that no plugin defines."""

    @abstractmethod
    def load_dialect(self, name: str) -> None:
        """If its plugin loads on demand, fill the tables as far as an op, or else for the whole dialect."""

    @abstractmethod
    def has_loaded(self, dialect: str) -> bool:
        """False for a dialect that loads on demand, until it is first named."""

    def load_all(self) -> None:
        """Fill the tables for all dialects, so that they can be listed."""
        for dialect in self.dialects:
            self.load_dialect(dialect)

    def find(self, name: str) -> OpKind | None:
        """The op's definition, if a plugin has one."""
        if name not in self.definitions:
            self.load_dialect(name)
        return self.definitions.get(name)

    def definition(self, name: str, foreign: bool = False) -> OpKind:
        """With `foreign`, a name that no plugin defines gives an unregistered op."""
        kind = self.find(name)
        if kind is not None:
            return kind
        is_unknown = name not in self.interfaces and name not in self.meanings
        if is_unknown and not foreign:
            raise PluginError(f"the op '{name}' is needed, but no loaded plugin defines it")
        return self._foreign.get(name) or self._foreign.setdefault(name, self._unregistered(name, is_unknown))

    def service(self, name: str) -> Any:
        if name not in self._services:
            raise PluginError(f"no loaded plugin provides '{name}'; is a built-in plugin blocked?")
        return self._services[name]

    def may_be_foreign(self, name: str) -> bool:
        """Whether an op that no plugin defines is still read, in generic form."""
        known = name in self.interfaces or name in self.meanings
        return known or (self.allow_unregistered and name not in self._retired and bool(name))

    def explain_unknown(self, name: str) -> str:
        from difflib import get_close_matches

        self.load_all()
        if name in self._retired:
            return f"'{name}' is not an op of MLIR 22; {self._retired[name]}"
        dialect = name.partition(".")[0]
        if dialect in self.dialects or "." not in name:
            nearest = get_close_matches(name[:100], self.definitions, n=1)
            guess = f"; did you mean '{nearest[0]}'?" if nearest else "."
            return f"unknown op '{name}'{guess} If your MLIR has this op, name its *-opt with --via"
        flag = "" if self.allow_unregistered else " and pass --allow-unregistered-dialect"
        return (
            f"no plugin defines the dialect of '{name}'; install one, name your *-opt with --via, or give "
            f"the op in generic form (mlir-opt --mlir-print-op-generic){flag}"
        )
