"""All that a plugin needs. The built-in plugins import nothing else from the core."""

from tenbuf.analysis.aliases import AliasAnalysis
from tenbuf.analysis.call_graph import CallGraph, call_arguments, has_body
from tenbuf.analysis.captures import Captures, may_capture_or_free
from tenbuf.analysis.clobbers import Clobbers
from tenbuf.analysis.control_flow import ValueFlow, carried_values, exits, passed_on
from tenbuf.analysis.live_ranges import LiveRanges, hull
from tenbuf.analysis.liveness import BlockLiveness, BufferUses, is_buffer, last_uses
from tenbuf.analysis.motion import HUGE, Motion, certainly_runs, has_opaque_regions, is_speculatable
from tenbuf.analysis.origins import is_opaque, starts_task, viewed
from tenbuf.analysis.reach import Fate, Reach, Role
from tenbuf.bufferization.extents import Extent, Geometry, whole
from tenbuf.bufferization.interface import (
    Alias,
    Bufferizable,
    BufferizableOpInterface,
    BufferOps,
    DestinationStyle,
    FreshResult,
    Origin,
    RegionBranch,
    Relation,
    View,
)
from tenbuf.bufferization.matchers import (
    as_slice,
    fill_destination,
    is_overwritten,
    is_undefined,
    updated_window,
)
from tenbuf.bufferization.options import Layout, Options
from tenbuf.bufferization.pipeline import bufferize_in_place, decide
from tenbuf.bufferization.plan import Analysis, Boundary, Outcome, Parameter, Summary
from tenbuf.bufferization.reasons import Cause, Obstacle, Reason
from tenbuf.bufferization.rewriter import Rewriter
from tenbuf.bufferization.run import Run
from tenbuf.bufferization.steps import UNCHANGED, Phase, Step
from tenbuf.bufferization.tensor_aliases import analyze_aliases
from tenbuf.bufferization.tensor_types import has_buffer_type, require_buffer_types
from tenbuf.errors import BufferizeError, Diagnostic, Location, OptionError, RunError, Trap, VerifyError
from tenbuf.interpreter import dma
from tenbuf.interpreter.lazy import dense, memory, np
from tenbuf.interpreter.machine import Jump, Machine, Steps
from tenbuf.ir.affine import (
    AffineExpr,
    AffineMap,
    Binary,
    Constant,
    Dim,
    IntegerSet,
    Symbol,
    may_divide_by_zero,
)
from tenbuf.ir.attributes import (
    DYNAMIC,
    FALSE,
    TRUE,
    UNIT,
    ArrayAttr,
    Attribute,
    DenseArrayAttr,
    DenseAttr,
    DictAttr,
    FloatAttr,
    IntegerAttr,
    OpaqueAttr,
    ResourceAttr,
    SparseAttr,
    StridedLayout,
    StringAttr,
    SymbolRefAttr,
    UnitAttr,
    quote,
    spell_name,
    wrap_integer,
)
from tenbuf.ir.behaviour import (
    constant_of,
    inits,
    integer_of,
    is_allocation,
    is_deallocation,
    is_pure,
    is_removable,
    tag_of,
)
from tenbuf.ir.builder import Builder
from tenbuf.ir.carried import add_carried, drop_carried
from tenbuf.ir.definition import FunctionMarks, Induction, OpKind
from tenbuf.ir.edges import passed_values, rejoin_edges, split_edges
from tenbuf.ir.effects import Access, Capture, Effect, Hazard, Synchronization
from tenbuf.ir.graphs import (
    blocks_in_cycles,
    components,
    latches,
    merged,
    predecessors,
    reverse_postorder,
    summarize_reach,
)
from tenbuf.ir.indices import Index, estimate, maximum, minimum
from tenbuf.ir.layouts import (
    Groups,
    any_layout_type,
    collapsed_type,
    common_type,
    conforms,
    dropped_by_strides,
    expanded_type,
    fit_layout,
    has_identity_map,
    identity_type,
    is_contiguous,
    may_overlap_itself,
    require_room,
    strided_type,
    subview_type,
)
from tenbuf.ir.nodes import Block, Operation, Region, Value
from tenbuf.ir.order import Order
from tenbuf.ir.region_branch import EACH, PARENT, Edge, RegionFlow
from tenbuf.ir.registry import Registry
from tenbuf.ir.sets import ValueSet
from tenbuf.ir.sizes import trace_size
from tenbuf.ir.symbols import Symbols, enclosing_scope, is_private, nearest_table, symbol_name
from tenbuf.ir.types import (
    F32,
    F64,
    I1,
    I8,
    I32,
    I64,
    INDEX,
    ComplexType,
    FloatType,
    FunctionType,
    IndexType,
    IntegerType,
    MemRefType,
    OpaqueType,
    Shape,
    ShapedType,
    TensorType,
    TupleType,
    Type,
    VectorType,
    byte_size,
    element_of,
    natural_alignment,
    row_major_strides,
    shapes_agree,
)
from tenbuf.ir.verifier import require_types
from tenbuf.ir.windows import (
    Mixed,
    Window,
    check_mixed,
    check_window,
    kept_axes,
    merge_mixed,
    split_mixed,
    static_part,
)
from tenbuf.module import Module
from tenbuf.passes.manager import NO_EFFECT, Pass, option
from tenbuf.passes.simplify import remove_dead_code, share_constants, simplify
from tenbuf.plugins.context import Context
from tenbuf.plugins.definition import OpDef
from tenbuf.plugins.destination import DestinationStyleOp
from tenbuf.plugins.hooks import hookimpl
from tenbuf.plugins.traits import ReturnLike
from tenbuf.text.dialects import DialectAttr, DialectType
from tenbuf.text.draft import Argument, Draft, Ref
from tenbuf.text.formats import Directive
from tenbuf.text.parser import Parser
from tenbuf.text.printer import Printer
from tenbuf.text.properties import (
    WINDOW_FORMAT,
    WINDOW_OPERANDS,
    WINDOW_PROPERTIES,
    ArrayProperty,
    DialectProperty,
    EnumProperty,
    FlagProperty,
    IntegerProperty,
    IntegersProperty,
    Property,
    SymbolNameProperty,
    SymbolProperty,
)
from tenbuf.text.scanning import references_in
