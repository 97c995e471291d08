"""Finds plugins and asks each for its registrations, so that any failure can name its plugin."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib import metadata
from typing import Any

import pluggy

from tenbuf import hooks
from tenbuf.errors import Location, PluginError, TenbufError
from tenbuf.ir.definition import OpDef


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


def load_plugins(extra: Iterable[object], blocked: Iterable[str]) -> list[Plugin]:
    plugins, skipped = [], set(blocked)
    for entry in sorted(metadata.entry_points(group=hooks.PROJECT), key=lambda entry: entry.name):
        if entry.name not in skipped:
            with blame(f"plugin '{entry.name}'", "to load"):
                plugins.append(Plugin(entry.name, entry.load(), entry))
    return plugins + [Plugin(getattr(each, "__name__", type(each).__name__), each) for each in extra]
