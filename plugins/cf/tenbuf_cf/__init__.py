"""The cf dialect."""

from collections.abc import Iterable, Mapping
from typing import Any

from tenbuf.api import OpDef, Phase, Step, hookimpl
from tenbuf_cf.ops.assertion import Assert
from tenbuf_cf.ops.branches import Branch, ConditionalBranch, Switch, jump
from tenbuf_cf.transforms.forwarding import forward_block_arguments


@hookimpl
def tenbuf_ops() -> Iterable[type[OpDef]]:
    return Assert, Branch, ConditionalBranch, Switch


@hookimpl
def tenbuf_services() -> Mapping[str, Any]:
    return {"jump": jump}


@hookimpl
def tenbuf_steps() -> list[Step]:
    return [
        Step(
            "forward-block-arguments",
            Phase.SIMPLIFY,
            forward_block_arguments,
            "Replace block arguments that always get one tensor.",
            optional=True,
        )
    ]
