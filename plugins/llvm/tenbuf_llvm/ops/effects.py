"""What the ops on raw pointers do to memory, so that a pointer can be followed to its last use."""

from typing import Any

from tenbuf.api import Capture, Effect, Hazard, Operation

_PURE = "inttoptr ptrtoint getelementptr bitcast addrspacecast extractvalue insertvalue mlir.constant"


def _hazard(op: Operation) -> Hazard:
    """An atomic access may be how two threads wait for one another."""
    ordering = op.attrs.get("<properties>", op.attrs).get("ordering")
    return Hazard.BARRIER if getattr(ordering, "value", 0) else Hazard.TRAP


EFFECTS: dict[str, dict[str, Any]] = {
    **{f"llvm.{name}": {"effect": Effect.NONE} for name in _PURE.split()},
    "llvm.alloca": {"effect": Effect.STACK},
    "llvm.load": {"hazard_of": _hazard},
    "llvm.store": {
        "hazard_of": _hazard,
        "capture": lambda op, index: Capture.NONE if index else Capture.STORE,
    },
}
