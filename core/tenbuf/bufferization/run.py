"""One run of the bufferizer: what its steps share, and the dialect-state registry."""

from __future__ import annotations

from collections.abc import Callable
from enum import Enum, auto
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from tenbuf.bufferization.interface import Bufferizable, BufferOps, Completed, Origin
from tenbuf.bufferization.options import Options
from tenbuf.bufferization.reasons import Reason
from tenbuf.errors import Diagnostic, Location
from tenbuf.ir.builder import Builder
from tenbuf.ir.definition import OpDef
from tenbuf.ir.layouts import identity_type
from tenbuf.ir.nodes import Operation, Value
from tenbuf.ir.types import MemRefType

if TYPE_CHECKING:
    from tenbuf.bufferization.plan import Analysis, Parameter
    from tenbuf.module import Module

State = TypeVar("State")


class Phase(Enum):
    NORMALIZE = auto()  # on tensors, before ops are expanded
    PREPARE = auto()  # on tensors, before the analysis
    POST_ANALYSIS = auto()  # reads `run.analysis` and writes dialect state; changes no op
    FINISH = auto()  # on buffers, after the rewrite


class Step(NamedTuple):
    """Within a phase, steps go by rising `order`. An `optional` one only saves memory or time."""

    name: str
    phase: Phase
    run: Callable[[Run], object]
    order: int = 50
    optional: bool = False


class Run:
    analysis: Analysis  # set once the analysis is done

    def __init__(self, module: Module, options: Options) -> None:
        self.module = module
        self.context = module.context
        self.options = options
        self.reasons: dict[Operation, Reason] = {}  # why each copy and allocation exists
        self._parameters: dict[Operation, dict[int, Parameter]] = {}
        self._states: dict[type, Any] = {}
        self.interfaces = {
            name: interface if isinstance(interface, Bufferizable) else Completed(interface)
            for name, interface in self.context.interfaces.items()
        }

    def state(self, kind: type[State]) -> State:
        """This run's one instance of `kind`, made on first use."""
        if kind not in self._states:
            self._states[kind] = kind()
        return self._states[kind]  # type: ignore[no-any-return]

    def interface(self, op: Operation) -> Bufferizable | None:
        """None if the op is to stay on tensors."""
        allowed = self.options.op_filter
        return self.interfaces.get(op.kind.name) if allowed is None or allowed(op) else None

    def ops(self, wanted: Callable[[OpDef], bool]) -> list[Operation]:
        """The module's ops of the wanted kinds, in program order."""
        kinds = {kind for kind in self.context.all_definitions() if wanted(kind)}
        return [op for op in self.module.op.walk() if op.kind in kinds]

    def is_read_only(self, tensor: Value) -> bool:
        """Whether a tensor is a constant or an argument that no op may ever write."""
        op = tensor.op or tensor.block.parent
        interface = self.interface(op)
        if interface is None:
            return False
        if tensor.op is not None:
            return not op.operands and interface.origin(op, tensor.index) is Origin.READ_ONLY
        if not op.kind.is_function or tensor.block is not op.body:
            return False
        if op not in self._parameters:
            self._parameters[op] = interface.boundary(op, self).parameters
        return not self._parameters[op][tensor.index].is_writable

    @cached_property
    def buffers(self) -> BufferOps:
        return self.context.service("buffers")  # type: ignore[no-any-return]

    def builder(self) -> Builder:
        return Builder(self.context)

    def fresh_type(self, tensor: Any) -> MemRefType:
        """The type of a new buffer for a tensor type."""
        options = self.options
        return identity_type(tensor, tensor.encoding if options.space_from_encoding else options.memory_space)

    def warn(self, message: str, location: Location | None, *notes: Diagnostic) -> None:
        self.module.warnings.append(Diagnostic("warning", message, location, notes))


def is_overwritten(run: Run, op: Operation, slot: int) -> bool:
    """Whether an op uses a tensor operand for its shape alone, and may put its result anywhere."""
    interface = run.interface(op)
    if interface is None or op.kind.flow or not interface.writes(op, slot) or interface.reads(op, slot):
        return False
    return (
        interface.window(op, slot) is None
        and interface.inserted(op) is None
        and bool(interface.aliasing(op, slot))
    )
