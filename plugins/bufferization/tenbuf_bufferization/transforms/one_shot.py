"""`one-shot-bufferize`: our bufferizer, under mlir-opt's options and calling convention."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum

from tenbuf.api import (
    NO_EFFECT,
    BufferizeError,
    Builder,
    Layout,
    Module,
    Operation,
    OptionError,
    Options,
    Run,
    StringAttr,
    bufferize_in_place,
    decide,
    is_removable,
    option,
)
from tenbuf_bufferization.ops.markers import Freeze, Keep
from tenbuf_bufferization.transforms.annotations import annotate

# The analysis must know of a `to_buffer`, whose result goes on showing its tensor's memory.
ALWAYS_SELECTED = ("bufferization.to_buffer", Keep.name, Freeze.name, "tenbuf.claim")
UNKNOWN_SPACE = StringAttr("tenbuf.unknown")


class Heuristic(Enum):
    BOTTOM_UP = "bottom-up"
    TOP_DOWN = "top-down"
    FROM_TERMINATORS = "bottom-up-from-terminators"
    FUZZER = "fuzzer"


@dataclass(frozen=True)
class OneShot:
    bufferize_function_boundaries: bool = option(False, "Also bufferize signatures, calls and returns.")
    function_boundary_type_conversion: Layout = option(Layout.INFERRED, "The layouts in signatures.")
    unknown_type_conversion: Layout = option(Layout.DYNAMIC, "The layout of a tensor from elsewhere.")
    allow_unknown_ops: bool = option(False, "Leave ops that no plugin can bufferize on tensors.")
    dialect_filter: tuple[str, ...] = option((), "Bufferize only the ops of these dialects.")
    copy_before_write: bool = option(False, "Give every write a buffer of its own.")
    no_analysis_func_filter: tuple[str, ...] = option((), "Do that only in these functions.")
    buffer_alignment: int = option(64, "The alignment of new buffers, or 0 for none.")
    must_infer_memory_space: bool = option(False, "Fail where a buffer would get the default memory space.")
    use_encoding_for_memory_space: bool = option(False, "Take a tensor's encoding as its memory space.")
    test_analysis_only: bool = option(False, "Only mark each operand as in place or not.")
    print_conflicts: bool = option(False, "With test-analysis-only: mark the cause of each copy.")
    dump_alias_sets: bool = option(False, "With test-analysis-only: list the tensors that share a buffer.")
    allow_return_allocs_from_loops: bool = option(False, "Has no effect: loops may always yield new buffers.")
    check_parallel_regions: bool = option(True, "Has no effect: parallel regions are always checked.")
    analysis_heuristic: Heuristic = option(Heuristic.BOTTOM_UP, NO_EFFECT)
    analysis_fuzzer_seed: int = option(0, NO_EFFECT)

    def __post_init__(self) -> None:
        if (self.print_conflicts or self.dump_alias_sets) and not self.test_analysis_only:
            raise OptionError("'print-conflicts' and 'dump-alias-sets' require 'test-analysis-only'")
        if self.copy_before_write and self.test_analysis_only:
            raise OptionError("'copy-before-write' cannot be used with 'test-analysis-only'")
        if self.must_infer_memory_space and self.use_encoding_for_memory_space:
            raise OptionError("'must-infer-memory-space' cannot be used with 'use-encoding-for-memory-space'")
        if not 0 <= self.buffer_alignment < 2**63 or self.buffer_alignment.bit_count() > 1:
            raise OptionError("'buffer-alignment' must be 0 or a power of two")

    def selects(self, op: Operation) -> bool:
        if (parent := op.parent) is not None and parent.kind.is_terminator:
            return self.selects(parent)  # What a parallel loop publishes goes with that loop.
        dialect = op.name.partition(".")[0]
        if dialect == "func" and not self.bufferize_function_boundaries:
            return False
        return not self.dialect_filter or dialect in self.dialect_filter or op.name in ALWAYS_SELECTED

    def bufferizer_options(self) -> Options:
        is_whole = self.bufferize_function_boundaries and not self.dialect_filter
        return Options(
            allow_unknown_ops=self.allow_unknown_ops,
            alignment=self.buffer_alignment,
            upstream_convention=True,
            function_boundaries=self.bufferize_function_boundaries
            and "func" in (self.dialect_filter or ["func"]),
            boundary_layout=self.function_boundary_type_conversion,
            unknown_layout=self.unknown_type_conversion,
            # The optimizations rearrange ops of several dialects.
            optimize=not (self.copy_before_write or self.dialect_filter or self.test_analysis_only),
            deallocate=False,
            copy_before_write=self.copy_before_write or self.no_analysis_func_filter,
            op_filter=None if is_whole else self.selects,
            space_from_encoding=self.use_encoding_for_memory_space,
        )


def one_shot_bufferize(module: Module, root: Operation, settings: OneShot) -> None:
    module, options = module.scoped_to(root), settings.bufferizer_options()
    if settings.must_infer_memory_space:
        require_spaces(module, options)
    if settings.test_analysis_only:
        options = options._replace(allow_unknown_ops=True)
        annotate(module, options, conflicts=settings.print_conflicts, alias_sets=settings.dump_alias_sets)
        return
    _keep_unused_ops(module)
    bufferize_in_place(module, options).close()
    for op in root.walk():
        if op.name == Keep.name:
            op.erase()


def _keep_unused_ops(module: Module) -> None:
    """Tests are full of ops whose results nothing uses, and expect to see their buffer forms."""
    builder = Builder(module.context)
    for op in module.op.walk():
        if not op.results or any(result.users for result in op.results) or op.name == "tensor.empty":
            continue
        parent = op.parent
        is_in_payload = (
            parent and parent.kind.is_registered and not (parent.kind.flow or parent.kind.is_isolated)
        )
        if is_removable(op) and not is_in_payload:
            builder.after(op).create(Keep.name, op.results)


def require_spaces(module: Module, options: Options) -> None:
    """A trial with a default space that no program has shows where the default is needed."""
    trial = Run(module.clone(), options._replace(memory_space=UNKNOWN_SPACE, optimize=False))
    decide(trial)
    for value, type_ in trial.analysis.types.items():
        if type_.space is UNKNOWN_SPACE:
            raise BufferizeError("could not infer memory space", value.location)
