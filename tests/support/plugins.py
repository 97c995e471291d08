"""Plugins made on the spot."""

from types import SimpleNamespace

import tenbuf
from tenbuf.api import DestinationStyleOp, hookimpl


def plugin(name="demo", **registrations):
    """`ops=[...]` becomes the hook `tenbuf_ops`, and so on."""

    def giving(entries):
        return hookimpl(lambda: entries)

    return SimpleNamespace(__name__=name, **{f"tenbuf_{k}": giving(v) for k, v in registrations.items()})


def context_with(**registrations):
    return tenbuf.Context([plugin(**registrations)])


def variant(base, **members):
    return type(base.__name__, (base,), members)


class Negate(DestinationStyleOp):
    """With the effects of linalg.negf."""

    name = "demo.negate"

    def reads(self, op, index):
        return index == 0

    def elementwise(self, op, index, destination):
        return True

    def update(self, op, source, output):
        for at in range(len(source)):
            output[at] = -source[at]


NEGATE = """func.func @f(%a: tensor<4xf32>, %b: tensor<4xf32>) -> tensor<4xf32> {
  %r = demo.negate ins(%a : tensor<4xf32>) outs(%b : tensor<4xf32>) -> tensor<4xf32>
  return %r : tensor<4xf32>
}
"""
