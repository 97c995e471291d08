"""A set of plugins, and the tables that their registrations fill."""

from __future__ import annotations

from collections.abc import Iterable
from copy import copy
from functools import cached_property
from typing import TYPE_CHECKING, Any

from tenbuf.errors import PluginError
from tenbuf.ir.builtin import BUILTIN_OPS
from tenbuf.ir.definition import OpDef, UnregisteredOp
from tenbuf.plugins.loading import Plugin, load_plugins

if TYPE_CHECKING:
    from tenbuf.bufferization.steps import Step
    from tenbuf.ir.dialects import Parametric
    from tenbuf.passes.manager import Pass

CORE = "the core"


class Context:
    """Loads the installed plugins, less `blocked`, and `plugins`, which are objects with hooks.

    A string among `plugins` is the name of a module, or the path of a Python file.

    A context does not change once made, so threads may share one.
    """

    def __init__(
        self, plugins: Iterable[object] = (), *, blocked: Iterable[str] = (), allow_unregistered: bool = True
    ) -> None:
        self.allow_unregistered = bool(allow_unregistered)
        self.plugins: list[Plugin] = load_plugins(plugins, blocked)
        self.definitions: dict[str, OpDef] = {kind.name: kind() for kind in BUILTIN_OPS}
        self.interfaces: dict[str, Any] = {}
        self.meanings: dict[str, Any] = {}
        self.literals: dict[str, type[Parametric]] = {}  # by "!name" or "#name"
        self.steps: dict[str, Step] = {}
        self._services: dict[str, Any] = {}
        self._retired: dict[str, str] = {}
        self._foreign: dict[str, OpDef] = {}
        self.providers = {("op", name): CORE for name in self.definitions}
        for plugin in self.plugins:
            self._register(plugin)
        for name, meaning in self.meanings.items():
            self._add_meaning(name, vars(meaning))
        self.dialects = {name.partition(".")[0] for name in self.definitions}

    def _register(self, plugin: Plugin) -> None:
        literals = [(each.sigil + each.name, each) for each in plugin.literals]
        own_interfaces = [(kind.name, kind) for kind in plugin.ops if hasattr(kind, "bufferize")]
        tables: list[tuple[str, dict[str, Any], Iterable[tuple[str, Any]]]] = [
            ("op", self.definitions, [(kind.name, kind) for kind in plugin.ops]),
            ("interface", self.interfaces, [*own_interfaces, *plugin.interfaces.items()]),
            ("meaning", self.meanings, self._meanings_of(plugin)),
            ("type or attribute", self.literals, literals),
            ("step", self.steps, [(step.name, step) for step in plugin.steps]),
            ("service", self._services, plugin.services.items()),
            ("retired op", self._retired, plugin.retired_ops.items()),
        ]
        for what, table, entries in tables:
            self._enter(str(plugin), what, table, entries)

    def _meanings_of(self, plugin: Plugin) -> Iterable[tuple[str, Any]]:
        """A built-in plugin's meaning gives way to a third party's definition or meaning of the op."""
        others = [each for each in self.plugins if plugin.is_built_in and not each.is_built_in]
        taken = {name for each in others for name in (*each.meanings, *(kind.name for kind in each.ops))}
        return [(name, meaning) for name, meaning in plugin.meanings.items() if name not in taken]

    def _enter(
        self, provider: str, what: str, table: dict[str, Any], entries: Iterable[tuple[str, Any]]
    ) -> None:
        for name, entry in entries:
            if name in table:
                earlier = self.providers[what, name]
                raise PluginError(f"{provider} registers the {what} '{name}', as {earlier} already does")
            table[name], self.providers[what, name] = entry, provider

    @cached_property
    def passes(self) -> dict[str, Pass]:
        from tenbuf.passes.general import PASSES

        table: dict[str, Pass] = {}
        for provider, passes in [(CORE, PASSES), *((str(plugin), plugin.passes) for plugin in self.plugins)]:
            self._enter(provider, "pass", table, [(each.name, each) for each in passes])
        return table

    def _add_meaning(self, name: str, members: dict[str, Any]) -> None:
        kind = copy(self.definition(name))  # A plugin may give every context the same instance.
        if kind.is_registered:
            self._refuse_overrides(name, kind, members)
        vars(kind).update(members)
        (self.definitions if kind.is_registered else self._foreign)[name] = kind

    def _refuse_overrides(self, name: str, kind: OpDef, members: Iterable[str]) -> None:
        from tenbuf.plugins.guards.registrations import is_overridden

        for member in members:
            if is_overridden(kind, member) or is_overridden(kind, f"{member}_of"):
                giver, owner = self.providers["meaning", name], self.providers["op", name]
                raise PluginError(f"{giver} gives '{name}' its `{member}`, as {owner} already does")

    def definition(self, name: str, foreign: bool = False) -> OpDef:
        """With `foreign`, a name that no plugin defines gives an unregistered op."""
        kind = self.definitions.get(name)
        if kind is not None:
            return kind
        is_unknown = name not in self.interfaces and name not in self.meanings
        if is_unknown and not foreign:
            raise PluginError(f"the op '{name}' is needed, but no loaded plugin defines it")
        return self._foreign.get(name) or self._foreign.setdefault(name, UnregisteredOp(name, is_unknown))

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

        if name in self._retired:
            return f"'{name}' is not an op of MLIR 22; {self._retired[name]}"
        dialect = name.partition(".")[0]
        if dialect in self.dialects or "." not in name:
            nearest = get_close_matches(name[:100], self.definitions, n=1)
            return f"unknown op '{name}'" + (f"; did you mean '{nearest[0]}'?" if nearest else "")
        flag = "" if self.allow_unregistered else " and pass --allow-unregistered-dialect"
        return (
            f"no plugin defines the dialect of '{name}'; install one, or give the op in generic form "
            f"(mlir-opt --mlir-print-op-generic){flag}"
        )
