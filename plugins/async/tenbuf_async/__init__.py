"""Tasks of the async dialect. Its ops stay unregistered, and are read in generic form only."""

from collections.abc import Mapping
from types import SimpleNamespace

from tenbuf.api import hookimpl
from tenbuf_async.ops.effects import EFFECTS
from tenbuf_async.ops.execution import MEANINGS


@hookimpl
def tenbuf_meanings() -> Mapping[str, object]:
    members = {name: vars(MEANINGS[name]) if name in MEANINGS else {} for name in (*MEANINGS, *EFFECTS)}
    return {name: SimpleNamespace(**each, **EFFECTS.get(name, {})) for name, each in members.items()}
