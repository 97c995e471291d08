"""The table that gives one instance for each class and fields, like MLIR's `StorageUniquer`."""

from __future__ import annotations

from collections import deque
from threading import RLock
from typing import Any, Final, final
from weakref import ref

MAX_KEPT: Final = 8192  # small values that outlive their last use, since many are soon made again

_new: Final[Any] = object.__new__
_Entry: Final[Any] = type("_Entry", (ref,), {"__slots__": ("key",)})


@final
class _Table:
    """Holds its values weakly. With a `WeakValueDictionary`, a new type takes twice as long."""

    def __init__(self) -> None:
        self._entries: dict[object, Any] = {}
        self._kept: deque[object] = deque(maxlen=MAX_KEPT)
        self._lock = RLock()
        self._on_death: Any = self._remove

    def find(self, key: tuple[Any, ...]) -> Any:
        entry = self._entries.get(key)
        return None if entry is None else entry()

    def add(self, key: tuple[Any, ...], fresh: Any) -> Any:
        """`fresh`, unless another thread was first."""
        entry = _Entry(fresh, self._on_death)
        entry.key = key
        while (first := self._entries.setdefault(key, entry)) is not entry:
            if (instance := first()) is not None:
                return instance
            self._remove(first)
        if fresh._is_small:
            self._kept.append(fresh)
        return fresh

    def _remove(self, entry: Any) -> None:
        key = entry.key
        with self._lock:
            if self._entries.get(key) is entry:
                del self._entries[key]


_table: Final = _Table()


def unique(*key: Any) -> Any:
    """The one instance of the class `key[0]` whose fields are the rest of `key`."""
    instance = _table.find(key)
    if instance is not None:
        return instance
    fresh = _new(key[0])
    names: tuple[str, ...] = fresh._field_names
    for at, name in enumerate(names):
        object.__setattr__(fresh, name, key[at + 1])  # Going through `__dict__` would make one.
    return _table.add(key, fresh)
