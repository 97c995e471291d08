"""`cf.assert`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tenbuf.api import Hazard, Machine, OpDef, Operation, Property, StringAttr, Trap, np


class Assert(OpDef):
    name = "cf.assert"
    operands = "condition:i1"
    properties = {"msg": Property(StringAttr)}
    format = "$condition `,` $msg attr-dict"
    is_lanewise = True
    hazard = Hazard.EXIT

    def evaluate(self, op: Operation, args: list[Any], machine: Machine) -> Sequence[Any]:
        if not np.all(args[0]):
            raise Trap(f"assertion failed: {op.attrs['msg']}", op.location)
        return ()
