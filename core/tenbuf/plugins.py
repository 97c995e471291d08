"""Finds plugins and asks each for its registrations, so that any failure can name its plugin."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib import import_module, metadata
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import module_from_spec
from pathlib import Path
from types import ModuleType
from typing import Any

import pluggy

from tenbuf import hooks
from tenbuf.errors import Location, OptionError, PluginError, TenbufError
from tenbuf.ir.definition import OpDef

FROM_FILE = "tenbuf-file-"


@contextmanager
def blame(culprit: str, doing: str, location: Location | None = None) -> Iterator[None]:
    """Report whatever goes wrong in a plugin's code as that plugin's failure."""
    try:
        yield
    except TenbufError:
        raise
    except Exception as error:
        raise PluginError(f"{culprit} failed {doing}: {type(error).__name__}: {error}", location) from error


class Plugin:
    def __init__(self, name: str, implementation: object, entry: metadata.EntryPoint | None = None) -> None:
        self.name = name
        self.entry = entry
        with blame(str(self), "to register"):
            manager = pluggy.PluginManager(hooks.PROJECT)
            manager.add_hookspecs(hooks)
            manager.register(implementation, name)
            manager.check_pending()

            def ask(hook: str) -> Any:
                return next(iter(getattr(manager.hook, f"tenbuf_{hook}")()), ())

            self.ops: list[OpDef] = [kind() if isinstance(kind, type) else kind for kind in ask("ops")]
            self.interfaces: dict[str, Any] = dict(ask("interfaces"))
            self.steps = list(ask("steps"))
            self.passes = list(ask("passes"))
            self.services: dict[str, Any] = dict(ask("services"))
            self.retired_ops: dict[str, str] = dict(ask("retired_ops"))

    def __str__(self) -> str:
        return f"plugin '{self.name}'"


def import_plugin(file_or_module: str) -> ModuleType:
    """A name that ends in `.py` or holds a path separator is a file."""
    with blame(f"plugin '{file_or_module}'", "to load"):
        if not file_or_module.endswith(".py") and os.sep not in file_or_module:
            return import_module(file_or_module)
        # Dataclasses look their module up by name, and a file called `json.py` must not replace that module.
        name = f"{FROM_FILE}{Path(file_or_module).stem}"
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
    for entry in entries:
        if entry.name not in skipped:
            with blame(f"plugin '{entry.name}'", "to load"):
                plugins.append(Plugin(entry.name, entry.load(), entry))
    return plugins + [Plugin(_name_of(each), each) for each in extra]


def _name_of(implementation: object) -> str:
    return str(getattr(implementation, "__name__", type(implementation).__name__)).removeprefix(FROM_FILE)
