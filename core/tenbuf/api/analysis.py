"""The analyses behind passes that move ops or manage memory. Defining an op needs none of them."""

from tenbuf.analysis.aliases import AliasAnalysis
from tenbuf.analysis.call_graph import CallGraph, call_arguments, has_body
from tenbuf.analysis.captures import Captures
from tenbuf.analysis.clobbers import Clobbers
from tenbuf.analysis.control_flow import ValueFlow, carried_values, last_values, passed_on
from tenbuf.analysis.live_ranges import LiveRanges, hull
from tenbuf.analysis.liveness import BlockLiveness, BufferUses, has_buffers, is_buffer
from tenbuf.analysis.motion import Motion
from tenbuf.analysis.motion_rules import HUGE, SMALL, is_speculatable
from tenbuf.analysis.origins import is_opaque, starts_task, viewed
from tenbuf.analysis.reach import Fate, Role
from tenbuf.bufferization.facts import has_tensors
from tenbuf.bufferization.tensor_aliases import analyze_aliases
from tenbuf.bufferization.tensor_motion import motion_for
from tenbuf.ir.behaviour import is_allocation, is_deallocation
from tenbuf.ir.edges import rejoin_edges, split_edges
from tenbuf.ir.graphs import (
    blocks_in_cycles,
    components,
    latches,
    merged,
    predecessors,
    reverse_postorder,
    summarize_reach,
)
from tenbuf.ir.indices import TYPICAL_SIZE, Call, atoms, estimate, product_of, terms_of
from tenbuf.ir.sets import ValueSet
from tenbuf.passes.simplify import drop_unreachable_blocks, remove_dead_code, share_constants

__all__ = [
    # Aliases and escapes
    "AliasAnalysis", "analyze_aliases", "Fate", "Role", "Captures", "Clobbers", "viewed", "is_buffer",
    "has_buffers", "is_opaque", "is_allocation", "is_deallocation", "starts_task",
    # Liveness
    "LiveRanges", "hull", "BlockLiveness", "BufferUses", "ValueSet",
    # Moving ops
    "Motion", "motion_for", "is_speculatable", "SMALL", "HUGE",
    # Calls and control flow
    "CallGraph", "call_arguments", "has_body", "ValueFlow", "carried_values", "passed_on",
    "reverse_postorder", "blocks_in_cycles", "latches", "split_edges", "rejoin_edges", "summarize_reach",
    "merged", "components", "predecessors", "last_values",
    # The parts of a size's formula
    "terms_of", "product_of", "Call", "atoms",
    # Other helpers of memory passes
    "estimate", "has_tensors", "TYPICAL_SIZE", "share_constants", "remove_dead_code",
    "drop_unreachable_blocks",
]  # fmt: skip
