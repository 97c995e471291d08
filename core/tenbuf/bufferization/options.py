"""The choices that a caller has."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from enum import Enum
from typing import TYPE_CHECKING, Any, NamedTuple

from tenbuf.errors import OptionError

if TYPE_CHECKING:
    from tenbuf.ir.attributes import Attribute
    from tenbuf.ir.builder import Builder
    from tenbuf.ir.nodes import Operation, Value
    from tenbuf.ir.registry import Registry
    from tenbuf.ir.types import MemRefType

LEAST = "least"  # as a memory budget


class Layout(Enum):
    """The memref layout for a tensor whose buffer comes from elsewhere."""

    IDENTITY = "identity-layout-map"
    DYNAMIC = "fully-dynamic-layout-map"
    INFERRED = "infer-layout-map"  # dynamic for arguments; results keep the layout that they have


class Options(NamedTuple):
    """The keywords of `bufferize`, once they are checked."""

    donate: Collection[int] | bool = ()  # arguments of public functions that may be overwritten; True is all
    allow_unknown_ops: bool = False
    arena: bool = False
    workspace: bool = False  # use no heap: callers give result buffers and a workspace
    stack_limit: int = 0  # bytes of small temporaries that each function may keep on the stack
    header: bool = False  # give the module a C header, as its `header`
    memory_budget: int | str | None = None  # bytes, or "least"
    hoist_padding: bool = False
    free_input_allocations: bool = False  # also free what the program allocates and never frees
    # The most that public functions' dynamic sizes can be, by (ARG, DIM) or ("FUNC", ARG, DIM).
    max_sizes: Mapping[Any, int] | None = None
    alignment: int = 64
    memory_space: Attribute | None = None
    allocate: Callable[[Builder, MemRefType, Sequence[Value]], Value] | None = None
    copy: Callable[[Builder, Value, Value], object] | None = None
    free: Callable[[Builder, Value], object] | None = None

    # The rest serve `one-shot-bufferize`.
    upstream_convention: bool = False  # unmarked arguments are writable; signatures keep their results
    function_boundaries: bool = True
    boundary_layout: Layout = Layout.IDENTITY
    unknown_layout: Layout = Layout.IDENTITY
    optimize: bool = True  # run the steps that only save memory or time
    deallocate: bool = True
    copy_before_write: Collection[str] | bool = ()  # functions that get no analysis; True is all
    op_filter: Callable[[Operation], object] | None = None  # ops that it refuses stay on tensors
    space_from_encoding: bool = False

    @classmethod
    def of(cls, given: Mapping[str, Any], context: Registry | None = None) -> Options:
        known = cls._field_defaults
        if all(name in known and value is known[name] for name, value in given.items()):
            return cls()  # Defaults need no check.
        from tenbuf.bufferization.option_values import checked_value

        for name in sorted(given.keys() - known.keys()):
            raise OptionError(f"unknown option '{name}'; the options are {', '.join(known)}")
        return cls(**{name: checked_value(name, given[name], known[name], context) for name in given})
