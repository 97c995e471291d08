"""Finds plugins and asks each for its registrations, so that any failure can name its plugin."""

from __future__ import annotations

import os
import sys
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from importlib import import_module, metadata
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import module_from_spec
from types import ModuleType
from typing import Any

import pluggy

from tenbuf.errors import OptionError, PluginError, blame
from tenbuf.passes.manager import Pass
from tenbuf.plugins import hooks
from tenbuf.plugins.definition import OpDef
from tenbuf.plugins.generic import definitions_of

HOOK_PREFIX = f"{hooks.PROJECT}_"
FROM_FILE = "tenbuf-file-"


class Plugin:
    """`distribution` is None for a plugin that is not installed."""

    def __init__(
        self,
        name: str,
        implementation: object,
        distribution: metadata.Distribution | None = None,
        *,
        is_built_in: bool = False,
    ) -> None:
        self.name = name
        self.implementation = implementation
        self.distribution = distribution
        self.is_built_in = is_built_in
        with blame(str(self), "to register"):
            self.steps = list(self._ask("steps"))
            self.services: dict[str, Any] = dict(self._ask("services"))
        # A plugin that lists dialects here is asked no more until one of them is named.
        self.on_demand: list[str] = getattr(implementation, "ON_DEMAND", "").split() if is_built_in else []
        self.is_loaded = False
        if not self.on_demand:
            self.load()

    def load(self) -> None:
        """Ask for the types and attributes, and for the ops unless they can wait for `take_ops`."""
        ask = self._ask
        with blame(str(self), "to register"):
            ops = ask("ops")
            self._untaken = iter(definitions_of(ops) if isinstance(ops, Mapping) else ops)
            self.ops: list[OpDef] = []
            if not self.on_demand or self._is_replaceable:
                self.take_ops()
            self.interfaces: dict[str, Any] = dict(ask("interfaces"))
            self.meanings: dict[str, Any] = dict(ask("meanings"))
            self.literals = [*ask("types"), *ask("attributes")]
            self.retired_ops: dict[str, str] = dict(ask("retired_ops"))
        self.is_loaded = True

    def take_ops(self, last: str | None = None) -> list[OpDef]:
        """The further ops that the hook yields, up to the one called `last`. They are added to `ops`."""
        start = len(self.ops)
        for kind in self._untaken:
            self.ops.append(kind() if isinstance(kind, type) else kind)
            if last and self.ops[-1].name == last:
                break
        return self.ops[start:]

    @property
    def _is_replaceable(self) -> bool:
        return bool(getattr(self.implementation, "REPLACEABLE", False))

    @cached_property
    def _manager(self) -> pluggy.PluginManager:
        manager = pluggy.PluginManager(hooks.PROJECT)
        manager.register(self.implementation, self.name)
        manager.add_hookspecs(hooks)
        self._check_hooks(manager)
        return manager

    def _ask(self, hook: str) -> Any:
        name = f"{HOOK_PREFIX}{hook}"
        if self.is_built_in:  # Its hooks need no check, and registering it would slow every start.
            return getattr(self.implementation, name, tuple)()
        return next(iter(getattr(self._manager.hook, name, list)()), ())

    def give_way_to(self, other: Plugin) -> None:
        """Drop the meanings that a third party's plugin gives too, and if `REPLACEABLE`, all that it does.

        An op that the other only describes becomes generic. A mere interface leaves terminators and the ops
        of tasks defined, since safety depends on them.
        """
        described = {*other.meanings, *(kind.name for kind in other.ops)}
        self.meanings = {name: each for name, each in self.meanings.items() if name not in described}
        if not self._is_replaceable:
            return
        taken = described | other.interfaces.keys()
        self.ops = [
            kind
            for kind in self.ops
            if kind.name not in (described if kind.may_capture or kind.is_terminator else taken)
        ]
        self.interfaces = {name: each for name, each in self.interfaces.items() if name not in taken}
        literals = {(each.sigil, each.name) for each in other.literals}
        self.literals = [each for each in self.literals if (each.sigil, each.name) not in literals]

    def cede_steps(self, taken: Collection[str]) -> None:
        """If `REPLACEABLE`, drop the steps whose names a third party's plugin has taken."""
        if self._is_replaceable:
            self.steps = [step for step in self.steps if step.name not in taken]

    @cached_property
    def passes(self) -> list[Pass]:
        """Asked for on first use, so that the hook may import what only `tenbuf opt` needs."""
        with blame(str(self), "to register its passes"):
            return [Pass(*each) for each in self._ask("passes")]

    def _check_hooks(self, manager: pluggy.PluginManager) -> None:
        from difflib import get_close_matches

        known = [name for name in vars(hooks) if name.startswith(HOOK_PREFIX)]
        marked = {caller.name for caller in manager.get_hookcallers(self.implementation) or ()}
        named = {name for name in dir(self.implementation) if name.startswith(HOOK_PREFIX)}
        for name in sorted(marked | {name for name in named if callable(getattr(self.implementation, name))}):
            if name not in known:
                (nearest,) = get_close_matches(name, known, n=1, cutoff=0)
                raise PluginError(f"`{name}` is no hook; did you mean `{nearest}`?")
            if name not in marked:
                raise PluginError(f"`{name}` lacks `@hookimpl`")
        if not marked:
            raise PluginError(f"it has none of the hooks {', '.join(known)}")

    def __str__(self) -> str:
        return f"plugin '{self.name}'"


def import_plugin(file_or_module: str) -> ModuleType:
    """A name that ends in `.py` or holds a path separator is a file."""
    with blame(f"plugin '{file_or_module}'", "to load"):
        if not file_or_module.endswith(".py") and os.sep not in file_or_module:
            return import_module(file_or_module)
        # Dataclasses look their module up by name, and a file called `json.py` must not replace that module.
        name = f"{FROM_FILE}{os.path.splitext(os.path.basename(file_or_module))[0]}"
        loader = SourceFileLoader(name, file_or_module)
        module = sys.modules[name] = module_from_spec(ModuleSpec(name, loader))
        module.__file__ = file_or_module
        loader.exec_module(module)
        return module


def load_plugins(extra: Iterable[object], blocked: Iterable[str]) -> list[Plugin]:
    entries = sorted(metadata.entry_points(group=hooks.PROJECT), key=lambda entry: entry.name)
    plugins, skipped, installed = [], set(blocked), [entry.name for entry in entries]
    if unknown := sorted(skipped.difference(installed)):
        raise OptionError(f"there is no plugin '{unknown[0]}' to block; installed are {', '.join(installed)}")
    own = {entry.value for dist in metadata.distributions(name=hooks.PROJECT) for entry in dist.entry_points}
    # A third party's package may be named like a built-in one, as `tenbuf_quant`. Only one is imported.
    shared = {value for value, count in Counter(entry.value for entry in entries).items() if count > 1} & own
    for entry in {entry.value: entry for entry in entries}.values():
        if entry.name not in skipped:
            with blame(f"plugin '{entry.name}'", "to load"):
                implementation: object = entry.load()
            is_built_in = entry.value in own - shared or (
                entry.value in shared and hasattr(implementation, "ON_DEMAND")
            )
            plugins.append(Plugin(entry.name, implementation, entry.dist, is_built_in=is_built_in))
    for each in extra:
        implementation = import_plugin(each) if isinstance(each, str) else each
        if all(implementation is not plugin.implementation for plugin in plugins):
            plugins.append(Plugin(_name_of(implementation), implementation))
    return plugins


def _name_of(implementation: object) -> str:
    return str(getattr(implementation, "__name__", type(implementation).__name__)).removeprefix(FROM_FILE)
