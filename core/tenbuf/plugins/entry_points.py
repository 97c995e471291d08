"""Reads the entry points of installed packages, in the format that the packaging specifications fix.

`importlib.metadata` gives the same, but importing and asking it takes a quarter of tenbuf's start.
"""

import os
import sys
from contextlib import suppress
from functools import reduce
from importlib import import_module
from typing import NamedTuple


class EntryPoint(NamedTuple):
    name: str
    value: str  # "module" or "module:attribute"
    package: str  # the normalized name of the distribution
    folder: str  # the distribution's metadata

    def load(self) -> object:
        module, _, attributes = self.value.partition("[")[0].partition(":")
        return reduce(getattr, attributes.replace(".", " ").split(), import_module(module.strip()))


def entry_points(group: str) -> list[EntryPoint]:
    """Those of one group. A package that is on `sys.path` twice counts where it is first."""
    folders: dict[str, str] = {}
    for directory in sys.path:
        with suppress(OSError):
            for name in os.listdir(directory or os.curdir):
                stem, suffix = os.path.splitext(name.lower())
                if suffix in (".dist-info", ".egg-info"):
                    package = stem.partition("-")[0].replace(".", "_")
                    folders.setdefault(package, os.path.join(directory, name))
    return [
        EntryPoint(name, value, package, folder)
        for package, folder in folders.items()
        for name, value in _section(os.path.join(folder, "entry_points.txt"), group)
    ]


def _section(path: str, title: str) -> list[tuple[str, str]]:
    """The `name = value` lines under `[title]`, if the file exists."""
    entries, is_inside = [], False
    with suppress(OSError), open(path, encoding="utf-8", errors="replace") as lines:
        for line in map(str.strip, lines):
            if line.startswith("["):
                is_inside = line == f"[{title}]"
            elif is_inside and "=" in line and not line.startswith(("#", ";")):
                name, _, value = line.partition("=")
                entries.append((name.strip(), value.strip()))
    return entries
