"""The cf dialect."""

from collections.abc import Iterable, Mapping
from typing import Any

from tenbuf.api import OpDef, Phase, Step, hookimpl
from tenbuf_cf.build import jump

ON_DEMAND = "cf"


@hookimpl
def tenbuf_ops() -> Iterable[type[OpDef]]:
    from tenbuf_cf.ops.assertion import Assert
    from tenbuf_cf.ops.branches import Branch, ConditionalBranch, Switch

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
            "tenbuf_cf.transforms.forwarding:forward_block_arguments",
            "Replace block arguments that always get one tensor.",
            optional=True,
            when=lambda run: run.ops(lambda kind: kind.successors),
        )
    ]
