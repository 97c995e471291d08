"""Which ops start a task, which wait for one, and which only handle its token."""

from typing import Any

from tenbuf.api import Capture, Effect, Hazard, Synchronization

_WAITS = {"synchronization": lambda op: Synchronization.WAIT}
_STORES_TOKEN = {"capture": lambda op, index: Capture.NONE if index else Capture.STORE, "hazard": Hazard.TRAP}
_CONTAINER = {"effect": Effect.STACK}  # The runtime frees it.

EFFECTS: dict[str, dict[str, Any]] = {
    "async.execute": {"synchronization": lambda op: Synchronization.START},
    **dict.fromkeys(("async.await", "async.await_all", "async.runtime.await"), _WAITS),
    **dict.fromkeys(("async.add_to_group", "async.runtime.add_to_group"), _STORES_TOKEN),
    **dict.fromkeys(("async.create_group", "async.runtime.create_group"), _CONTAINER),
    **{f"async.runtime.{name}": {"hazard": Hazard.TRAP} for name in ("add_ref", "drop_ref", "is_error")},
}
