"""What another dialect's functions, returns and calls build on."""

from tenbuf_func.ops.functions import SIGNATURE_PROPERTIES, SLOT_ATTRIBUTES, VISIBILITIES, Func, Return
from tenbuf_func.transforms.boundaries import PlainCallInterface, PlainFuncInterface, ReturnInterface

__all__ = [
    "SIGNATURE_PROPERTIES",
    "SLOT_ATTRIBUTES",
    "VISIBILITIES",
    "Func",
    "PlainCallInterface",
    "PlainFuncInterface",
    "Return",
    "ReturnInterface",
]
