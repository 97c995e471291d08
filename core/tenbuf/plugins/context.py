"""A set of plugins, and the tables that their registrations fill."""

from __future__ import annotations

from collections.abc import Iterable
from copy import copy
from functools import cached_property
from threading import RLock
from typing import Any

from tenbuf.errors import PluginError, blame
from tenbuf.ir.definition import OpKind
from tenbuf.ir.registry import Registry
from tenbuf.limits import bulk_work
from tenbuf.passes.manager import Pass
from tenbuf.plugins.builtin import BUILTIN_OPS
from tenbuf.plugins.definition import OpDef, UnregisteredOp
from tenbuf.plugins.loading import Plugin, load_plugins

CORE = "the core"


class Context(Registry):
    """Loads the installed plugins, less `blocked`, and `plugins`, which are objects with hooks.

    A string among `plugins` is the name of a module, or the path of a Python file.

    Threads may share a context. It changes only by loading built-in ops when they are first named.
    """

    @bulk_work
    def __init__(
        self, plugins: Iterable[object] = (), *, blocked: Iterable[str] = (), allow_unregistered: bool = True
    ) -> None:
        super().__init__(bool(allow_unregistered))
        self._plugins = load_plugins(plugins, blocked)
        self._on_demand: dict[str, list[Plugin]] = {}  # by dialect
        for plugin in self._plugins:
            for dialect in plugin.on_demand:
                self._on_demand.setdefault(dialect, []).append(plugin)
        self._loading = RLock()
        self._enter(CORE, "op", self.definitions, [(kind.name, kind()) for kind in BUILTIN_OPS])
        for plugin in self._plugins:
            if not plugin.is_built_in:
                from tenbuf.plugins.guards import guard  # Only a third party's plugin pays for this import.

                with blame(str(plugin), "to register"):
                    guard(plugin)
        taken = {step.name for plugin in self._plugins if not plugin.is_built_in for step in plugin.steps}
        for plugin in self._plugins:
            if plugin.is_built_in:
                plugin.cede_steps(taken)
            self._enter(str(plugin), "step", self.steps, [(step.name, step) for step in plugin.steps])
            self._enter(str(plugin), "service", self._services, plugin.services.items())
        for plugin in sorted(self._plugins, key=lambda plugin: plugin.name):
            (self.built_in_steps if plugin.is_built_in else self.third_party_steps).append(plugin.steps)
        for plugin in self._plugins:
            if not plugin.is_built_in:  # What it registers in a built-in dialect must clash now, or never.
                names = [each.name for each in (*plugin.ops, *plugin.literals)]
                for name in (*names, *plugin.interfaces, *plugin.retired_ops):
                    self.load_dialect(name)
            if not plugin.on_demand:
                self._register(plugin)
        for name, meaning in self.meanings.items():
            self._add_meaning(name, vars(meaning))
        self.dialects = {
            name.partition(".")[0] for name, kind in self.definitions.items() if kind.is_registered
        }
        self.dialects.update(self._on_demand)

    @property
    def plugins(self) -> list[Plugin]:
        """All plugins, each with its registrations."""
        self.load_all()
        return self._plugins

    def load_dialect(self, name: str) -> None:
        plugins = self._on_demand.get(name.partition(".")[0].lstrip("!#"), ())
        for plugin in sorted(plugins, key=lambda each: not each.is_loaded):  # Several have `tenbuf` ops.
            with self._loading:
                if name not in self.definitions:
                    self._load_up_to(name, plugin)

    def _load_up_to(self, name: str, plugin: Plugin) -> None:
        if not plugin.is_loaded:
            plugin.load()
            self._register(plugin)
        with blame(str(plugin), "to register"):
            ops = plugin.take_ops(name)
        # The interfaces go first, since another thread may use an op as soon as it is defined.
        self._enter(str(plugin), "interface", self.interfaces, _own_interfaces(ops))
        self._enter(str(plugin), "op", self.definitions, [(kind.name, kind) for kind in ops])

    def has_loaded(self, dialect: str) -> bool:
        with self._loading:  # Another thread may have entered its ops just now.
            return all(plugin.is_loaded for plugin in self._on_demand.get(dialect, ()))

    def _register(self, plugin: Plugin) -> None:
        if plugin.is_built_in:
            for other in [each for each in self._plugins if not each.is_built_in]:
                plugin.give_way_to(other)
        literals = [(each.sigil + each.name, each) for each in plugin.literals]
        tables: list[tuple[str, dict[str, Any], Iterable[tuple[str, Any]]]] = [
            ("op", self.definitions, [(kind.name, kind) for kind in plugin.ops]),
            ("interface", self.interfaces, [*_own_interfaces(plugin.ops), *plugin.interfaces.items()]),
            ("meaning", self.meanings, plugin.meanings.items()),
            ("type or attribute", self.literals, literals),
            ("retired op", self._retired, plugin.retired_ops.items()),
        ]
        for what, table, entries in tables:
            self._enter(str(plugin), what, table, entries)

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
        for provider, passes in [(CORE, PASSES), *((str(plugin), plugin.passes) for plugin in self._plugins)]:
            self._enter(provider, "pass", table, [(each.name, each) for each in passes])
        return table

    def _add_meaning(self, name: str, members: dict[str, Any]) -> None:
        kind = copy(self.definition(name))  # A plugin may give every context the same instance.
        is_defined = name in self.definitions
        if is_defined:
            self._refuse_overrides(name, kind, members)
        vars(kind).update(members)
        for derived in ("is_always_pure", "may_capture", "is_destination_style"):
            vars(kind).pop(derived, None)  # They were cached for the original.
        (self.definitions if is_defined else self._foreign)[name] = kind

    def _refuse_overrides(self, name: str, kind: OpKind, members: Iterable[str]) -> None:
        from tenbuf.plugins.guards.registrations import is_overridden

        for member in members:
            if is_overridden(kind, member) or is_overridden(kind, f"{member}_of"):
                giver, owner = self.providers["meaning", name], self.providers["op", name]
                raise PluginError(f"{giver} gives '{name}' its `{member}`, as {owner} already does")

    def _unregistered(self, name: str, is_unknown: bool) -> OpDef:
        return UnregisteredOp(name, is_unknown)


def _own_interfaces(ops: list[OpDef]) -> list[tuple[str, OpDef]]:
    return [(kind.name, kind) for kind in ops if hasattr(kind, "bufferize")]
