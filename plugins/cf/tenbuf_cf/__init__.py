"""The cf dialect."""

from collections.abc import Iterable, Mapping
from typing import Any

from tenbuf.api import OpDef, hookimpl

from tenbuf_cf.assertion import Assert
from tenbuf_cf.branches import Branch, ConditionalBranch, Switch, jump


@hookimpl
def tenbuf_ops() -> Iterable[type[OpDef]]:
    return Assert, Branch, ConditionalBranch, Switch


@hookimpl
def tenbuf_services() -> Mapping[str, Any]:
    return {"jump": jump}
