"""Builds the ops of the cf dialect."""

from collections.abc import Sequence

from tenbuf.api import Block, Builder, Operation, Value


def jump(builder: Builder, block: Block, values: Sequence[Value]) -> Operation:
    return builder.create("cf.br", values, successors=[block])
