"""What a plugin imports from the core. docs/api.md is generated from the groups in `__all__`."""

from tenbuf.analysis.control_flow import exits
from tenbuf.bufferization.aliasing import Alias, Origin, Relation
from tenbuf.bufferization.extents import Extent, Geometry, whole
from tenbuf.bufferization.interface import (
    Bufferizable,
    BufferizableOpInterface,
    DestinationStyle,
    FreshResult,
    IterationSpace,
    RegionBranch,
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
from tenbuf.bufferization.pipeline import bufferize_in_place, decide, run_steps
from tenbuf.bufferization.plan import Boundary, Parameter, Summary
from tenbuf.bufferization.reasons import Cause, Obstacle, Reason
from tenbuf.bufferization.rewriter import Rewriter
from tenbuf.bufferization.run import Run
from tenbuf.bufferization.steps import UNCHANGED, Phase, Step, dialect_in_use, op_in_use
from tenbuf.bufferization.symbol_uses import address_taken
from tenbuf.bufferization.tensor_types import has_buffer_type, require_buffer_types
from tenbuf.bufferization.workspace import WorkspaceConvention
from tenbuf.errors import BufferizeError, Diagnostic, OptionError, RunError, Trap, VerifyError, spell_bytes
from tenbuf.interpreter.lazy import dense, dma, memory, np, tasks
from tenbuf.interpreter.machine import Jump, Machine, Steps
from tenbuf.ir.affine import AffineExpr, AffineMap, Binary, Constant, Dim, IntegerSet, Symbol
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
    spell_name,
    wrap_integer,
)
from tenbuf.ir.behaviour import constant_of, inits, integer_of, is_pure, is_removable, tag_of
from tenbuf.ir.builder import Builder
from tenbuf.ir.carried import add_carried, drop_carried
from tenbuf.ir.definition import DataMovement, Form, FunctionMarks, Induction, OpKind
from tenbuf.ir.edges import passed_values
from tenbuf.ir.effects import Access, Capture, Effect, Hazard, Synchronization
from tenbuf.ir.indices import Index, maximum, minimum, select, substitute
from tenbuf.ir.layouts import (
    Groups,
    any_layout_type,
    as_strided,
    collapsed_shape,
    collapsed_type,
    conforms,
    expanded_type,
    fit_layout,
    has_identity_map,
    identity_type,
    is_contiguous,
    may_overlap_itself,
    permutation_of,
    require_room,
    strided_type,
    subview_type,
)
from tenbuf.ir.nodes import Block, Operation, Region, Value
from tenbuf.ir.region_branch import EACH, PARENT, Edge, RegionFlow
from tenbuf.ir.registry import Registry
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
    is_signless,
    natural_alignment,
    shapes_agree,
)
from tenbuf.ir.verifier import require_types
from tenbuf.ir.windows import Mixed, Window, check_mixed, kept_axes, merge_mixed, split_mixed, static_part
from tenbuf.locations import Location
from tenbuf.module import Module
from tenbuf.passes.manager import NO_EFFECT, Pass, option
from tenbuf.passes.simplify import simplify
from tenbuf.plugins.context import Context
from tenbuf.plugins.definition import OpDef
from tenbuf.plugins.destination import DestinationStyleOp
from tenbuf.plugins.generic import (
    GenericDestinationStyle,
    GenericFreshResult,
    GenericOp,
    GenericRegion,
    GenericView,
)
from tenbuf.plugins.hooks import hookimpl
from tenbuf.plugins.traits import MarkerOp, ModuleLike, NoOp, PureOp, ReturnLike
from tenbuf.text.dialects import DialectAttr, DialectType, memref_element
from tenbuf.text.draft import Argument, Draft, Ref
from tenbuf.text.formats import Directive
from tenbuf.text.generic_form import get_property, get_segment, segment_span, set_property, set_segment
from tenbuf.text.parser import Parser, parse_type
from tenbuf.text.printer import Printer
from tenbuf.text.properties import (
    ArrayProperty,
    DialectProperty,
    EnumProperty,
    FlagProperty,
    IntegerProperty,
    IntegersProperty,
    KeywordProperty,
    Property,
    SymbolNameProperty,
    SymbolProperty,
)
from tenbuf.text.scanning import references_in

__all__ = [
    # What most ops need
    "hookimpl", "OpDef", "DestinationStyleOp", "Bufferizable", "DestinationStyle", "View", "FreshResult",
    "Alias", "Relation", "Origin", "Rewriter", "Effect", "Hazard", "Access", "Operation", "Value", "Block",
    "Region", "Builder", "Window", "TensorType", "MemRefType", "INDEX", "IntegerAttr", "Property",
    "IntegerProperty", "IntegersProperty", "Machine", "memory", "np",
    "IterationSpace",
    # Ops in generic form
    "GenericDestinationStyle", "GenericFreshResult", "GenericView", "GenericRegion", "GenericOp",
    "memref_element", "get_property", "set_property", "segment_span", "get_segment", "set_segment",
    # Bases for other kinds of op
    "DataMovement", "PureOp", "NoOp", "MarkerOp", "ModuleLike",
    # Types
    "Type", "ShapedType", "VectorType", "IntegerType", "IndexType", "FloatType", "ComplexType",
    "FunctionType", "TupleType", "OpaqueType", "DialectType", "I1", "I8", "I32", "I64", "F32", "F64", "Shape",
    "element_of", "is_signless", "shapes_agree", "byte_size", "natural_alignment",
    # Attributes
    "Attribute", "ArrayAttr", "DenseArrayAttr", "DenseAttr", "DictAttr", "FloatAttr", "OpaqueAttr",
    "ResourceAttr", "SparseAttr", "StringAttr", "SymbolRefAttr", "UnitAttr", "DialectAttr", "TRUE", "FALSE",
    "UNIT", "DYNAMIC", "wrap_integer",
    # Affine maps and index arithmetic
    "AffineMap", "IntegerSet", "AffineExpr", "Dim", "Symbol", "Constant", "Binary", "Index", "minimum",
    "maximum", "select", "substitute", "Form",
    # Custom syntax
    "Parser", "Printer", "Draft", "Argument", "Ref", "Directive", "parse_type",
    "ArrayProperty", "DialectProperty",
    "EnumProperty", "FlagProperty", "KeywordProperty", "SymbolNameProperty", "SymbolProperty",
    "spell_name", "references_in",
    # Control flow and tasks
    "RegionBranch", "RegionFlow", "Edge", "PARENT", "EACH", "Induction",
    "ReturnLike", "inits", "exits", "passed_values",
    "add_carried", "drop_carried", "Capture", "Synchronization", "tag_of",
    # Functions and symbols
    "Symbols", "symbol_name", "is_private", "nearest_table", "enclosing_scope", "FunctionMarks", "Boundary",
    "Parameter", "Summary", "WorkspaceConvention", "address_taken",
    # Sizes and windows
    "Mixed", "merge_mixed", "split_mixed", "check_mixed", "static_part", "kept_axes", "trace_size",
    # Memref layouts
    "StridedLayout", "identity_type", "any_layout_type", "strided_type", "subview_type", "expanded_type",
    "collapsed_type", "Groups", "conforms", "is_contiguous", "has_identity_map", "may_overlap_itself",
    "fit_layout", "require_room", "permutation_of", "as_strided", "collapsed_shape",
    # Steps and passes
    "Step", "Phase", "UNCHANGED", "Run", "Options", "Layout", "Cause", "Reason", "Obstacle", "Pass", "option",
    "NO_EFFECT", "Module", "Context", "Registry", "OpKind", "BufferizableOpInterface", "simplify", "decide",
    "bufferize_in_place", "run_steps", "dialect_in_use", "op_in_use",
    # Questions about ops and values
    "constant_of", "integer_of", "is_pure", "is_removable", "is_overwritten", "is_undefined",
    "fill_destination", "as_slice", "updated_window", "Geometry", "Extent", "whole", "has_buffer_type",
    "require_buffer_types",
    # The interpreter
    "Jump", "Steps", "dense", "dma", "tasks",
    # Errors
    "require_types", "VerifyError", "BufferizeError", "OptionError", "RunError", "Trap", "Diagnostic",
    "Location", "spell_bytes",
]  # fmt: skip
