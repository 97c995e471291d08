"""Control flow that takes one of several paths."""

from collections.abc import Sequence

from support.programs.builder import Builder, Scope, move
from support.programs.exits import absorb, handed_on, open_join, some_tensors
from support.programs.indices import index_up_to
from support.programs.operands import condition, exactly, some_tensor
from support.programs.values import Size, TensorType, commas, declared, typed, types_of


def _arm(b: Builder, types: Sequence[TensorType], may_branch: bool = False) -> Scope:
    with b.scope(may_branch=may_branch) as arm:
        if may_branch and (branching := [option for option in b.moves if option.branches]):
            b.play(b.choose.pick(branching))
        b.line(f"scf.yield {typed(handed_on(b, types))}")
    return arm


@move(4, nests=True)
def if_else(b: Builder) -> None:
    types = types_of(some_tensors(b))
    b.tensors(f"scf.if {condition(b)} -> ({commas(types)}) {_arm(b, types)} else {_arm(b, types)}", types)


@move()
def if_with_two_sizes(b: Builder) -> None:
    type_ = some_tensor(b, lambda type_: type_.known and type_.rank).type
    lengths = (type_.lengths[0], b.choose.between(1, type_.lengths[0]))
    joined, arms = type_.resized(0, Size.ranging(lengths[1], lengths[0], b.name("size"))), []
    for length in lengths:
        with b.scope() as arm:
            own = type_.resized(0, Size.of(length, dynamic=True))
            b.line(f"scf.yield {typed(absorb(b, [exactly(b, own)]))}")
        arms.append(arm)
    b.tensor(f"scf.if {condition(b)} -> ({joined}) {arms[0]} else {arms[1]}", joined)


@move(2, nests=True)
def index_switch(b: Builder) -> None:
    types = types_of(some_tensors(b))
    selector = index_up_to(b, 2, dynamic_percent=90)
    cases = "".join(f"case {case} {_arm(b, types)} " for case in range(b.choose.between(1, 2)))
    b.tensors(f"scf.index_switch {selector} -> {commas(types)} {cases}default {_arm(b, types)}", types)


@move(2, nests=True)
def execute_region(b: Builder) -> None:
    types = types_of(some_tensors(b))
    b.tensors(f"scf.execute_region -> ({commas(types)}) {_arm(b, types, b.choose.chance(50))}", types)


@move(3, nests=True, branches=True)
def diamond(b: Builder) -> None:
    tensors, join = some_tensors(b), b.name("^b")
    types, edges, blocks = types_of(tensors), [], []
    for _ in range(2):
        label, passed = b.name("^b"), tensors if b.choose.chance(50) else []
        with b.scope() as block:
            arguments = [b.argument(tensor.type) for tensor in passed]
            b.line(f"{label}({declared(arguments)}):" if passed else f"{label}:", ignores=arguments)
            b.line(f"cf.br {join}({typed(handed_on(b, types, arguments))})")
        edges.append(f"{label}({typed(passed)})" if passed else label)
        blocks += block.lines
    b.line(f"cf.cond_br {condition(b)}, {commas(edges)}")
    b.current.lines += blocks
    open_join(b, join, types)


@move(2, branches=True)
def two_edges(b: Builder) -> None:
    tensors, join = some_tensors(b), b.name("^b")
    others = [exactly(b, tensor.type) for tensor in tensors]
    b.line(f"cf.cond_br {condition(b)}, {join}({typed(tensors)}), {join}({typed(others)})")
    open_join(b, join, types_of(tensors))
