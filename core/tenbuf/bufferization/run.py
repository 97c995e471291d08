"""One run of the bufferizer: what its steps share, and the dialect-state registry."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar, final

from mypy_extensions import mypyc_attr

from tenbuf.bufferization.aliasing import Origin
from tenbuf.bufferization.hooks import HookTable
from tenbuf.bufferization.interface import Bufferizable, BufferOps, Completed
from tenbuf.bufferization.options import Options
from tenbuf.bufferization.reasons import Reason
from tenbuf.bufferization.symbol_uses import address_taken
from tenbuf.errors import Diagnostic
from tenbuf.ir.builder import Builder, with_nested
from tenbuf.ir.definition import OpKind
from tenbuf.ir.layouts import identity_type
from tenbuf.ir.nodes import Operation, Value
from tenbuf.ir.types import MemRefType
from tenbuf.locations import Location

if TYPE_CHECKING:
    from tenbuf.analysis.size_bounds import SizeBounds
    from tenbuf.bufferization.plan import Analysis, Parameter
    from tenbuf.module import Module

State = TypeVar("State")


@final
class _Census:
    """A list of ops, with the kinds that they have now."""

    def __init__(self, ops: list[Operation]) -> None:
        self.ops: list[Operation] = []
        self.kinds: dict[OpKind, int] = {}  # numbered in order
        self.numbers: list[int] = []  # of each op's kind
        self._index(ops)

    def add(self, ops: list[Operation]) -> None:
        """Append those of the distinct ops that it lacks."""
        known = set(ops).intersection(self.ops)
        self._index([op for op in ops if op not in known])

    def _index(self, ops: list[Operation]) -> None:
        self.ops += ops
        for op in ops:
            number = self.kinds.get(op.kind)
            if number is None:
                number = self.kinds[op.kind] = len(self.kinds)
            self.numbers.append(number)

    def of(self, wanted: Callable[[OpKind], object]) -> list[Operation]:
        is_wanted = [bool(wanted(kind)) for kind in self.kinds]
        if True not in is_wanted:
            return []
        return [self.ops[at] for at, number in enumerate(self.numbers) if is_wanted[number]]


@mypyc_attr(allow_interpreted_subclasses=True)
class Run:
    """What a step is given: the module, the options, and the state that steps share."""

    __deletable__ = ("analysis",)  # for mypyc
    analysis: Analysis  # set once the analysis is done

    def __init__(self, module: Module, options: Options) -> None:
        self.module = module
        self.context = module.context
        self.options = options
        self._op_filter = options.op_filter
        self._buffers: BufferOps | None = None
        self._fresh_types: dict[object, MemRefType] = {}
        self.reasons: dict[Operation, Reason] = {}  # why each copy and allocation exists
        self.owned: dict[Value, None] = {}  # the buffers that tenbuf must free, as an ordered set
        self.max_sizes: dict[Any, int] = {}  # the option, with the function of each
        self.checks_builders = False  # true during a third party's step
        # Whether `analysis.may_alias` can answer, as a third party's step may need. That takes memory.
        self.keeps_places = any(self.context.third_party_steps)
        self._parameters: dict[tuple[Operation, int], dict[int, Parameter]] = {}
        self._census: _Census | None = None
        self._erased: list[Operation] = []  # of the walks that this step has forgotten
        self._late: list[Operation] = []  # built since that walk
        self._late_count = 0  # how many of those the census has
        self._overriding: dict[str, set[str]] = {}
        self._states: dict[type, Any] = {}
        self.interfaces: dict[str, Bufferizable] = {}
        self.hooks = HookTable(self)
        self._registered, self._taken = self.context.interfaces, 0
        self.update_interfaces()

    def update_interfaces(self) -> None:
        """Take in those that the context has gained, as when a builder first names a dialect."""
        if self._taken == len(self._registered):
            return
        for name, each in list(self._registered.items())[self._taken :]:
            self._taken += 1
            self.interfaces[name] = each if isinstance(each, Bufferizable) else Completed(each)
            for hook, names in self._overriding.items():
                if self.interfaces[name].overrides(hook):
                    names.add(name)

    def state(self, kind: type[State]) -> State:
        """This run's one instance of `kind`, made on first use."""
        found: State | None = self._states.get(kind)
        if found is None:
            found = self._states[kind] = kind()
        return found

    def own(self, buffer: Value) -> None:
        """State that a result is new heap memory, which tenbuf must free."""
        self.owned[buffer] = None

    def selects(self, op: Operation) -> bool:
        """Whether the options let the op be bufferized."""
        return self._op_filter is None or bool(self._op_filter(op))

    def interface(self, op: Operation) -> Bufferizable | None:
        """None if the op is to stay on tensors."""
        hooks = self.hooks.of(op)
        return hooks.interface if hooks.has_interface else None

    def overriding(self, hook: str) -> set[str]:
        """The names of the ops whose interface answers an optional hook in its own way."""
        self.update_interfaces()
        if hook not in self._overriding:
            self._overriding[hook] = {name for name, each in self.interfaces.items() if each.overrides(hook)}
        return self._overriding[hook]

    def ops(self, wanted: Callable[[OpKind], object]) -> list[Operation]:
        """The module's ops of the wanted kinds, in program order.

        The stages from `SIMPLIFY` to `POST_ANALYSIS` share one walk of the module. There, ops that were moved
        keep their old turn, and new ones are found, last, only if they came from `builder()`.
        """
        if self._census is None:
            self._census = _Census(self.module.op.walk())
            self._late.clear()
            self._late_count = 0
        if self._late_count != len(self._late):
            self._census.add(with_nested(self._late[self._late_count :]))
            self._late_count = len(self._late)
        root = self.module.op
        return [op for op in self._census.of(wanted) if op.block is not None or op is root]

    @property
    def has_built(self) -> bool:
        """Whether `builder()` has made any op since the last walk."""
        return bool(self._late)

    def forget_ops(self) -> None:
        """Make `ops` walk the module anew."""
        if self._census is not None and not self.keeps_places:
            self._erased += [op for op in self._census.ops if op.block is None and op is not self.module.op]
        self._census = None
        self.update_interfaces()

    def free_erased_ops(self) -> None:
        """For the end of a step. An op and its results form a cycle, and the collector is paused."""
        for op in self._erased:
            if op.block is None:
                op.results = []
        self._erased = []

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
        key = op, len(op.body.args)  # A step may have added a destination.
        if key not in self._parameters:
            self._parameters[key] = interface.boundary(op, self).parameters
        parameter = self._parameters[key].get(tensor.index)  # None if the argument stays a tensor
        return parameter is None or not parameter.is_writable

    @property
    def buffers(self) -> BufferOps:
        if self._buffers is None:  # Compiled, a `cached_property` would cache nothing.
            self._buffers = self.context.service("buffers")
        return self._buffers

    def size_bounds(self) -> SizeBounds:
        """Formulas and upper bounds for the sizes in the module as it is now, under `max_sizes`."""
        from tenbuf.analysis.size_bounds import SizeBounds
        from tenbuf.bufferization.argument_sizes import by_parameter

        module = self.module
        return SizeBounds(module.op, by_parameter(module, self.max_sizes), lambda: address_taken(module))

    def builder(self) -> Builder:
        builder = Builder(self.context, None, self.checks_builders)
        builder.created = self._late
        return builder

    def fresh_type(self, tensor: Any) -> MemRefType:
        """The type of a new buffer for a tensor type."""
        found = self._fresh_types.get(tensor)
        if found is None:
            space = tensor.encoding if self.options.space_from_encoding else self.options.memory_space
            found = self._fresh_types[tensor] = identity_type(tensor, space)
        return found

    def close(self) -> None:
        """Let go of all that the steps have found. Some of it refers back to the run, in a cycle."""
        del self.analysis
        self.reasons, self.owned, self._states, self._parameters = {}, {}, {}, {}
        self._census, self._late = None, []

    def warn(self, message: object, location: Location | None, *notes: Diagnostic) -> None:
        self.module.warnings.append(Diagnostic("warning", str(message), location, notes))
