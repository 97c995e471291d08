"""`--memory-budget`: values stay bit for bit, and the bytes that a run holds stay within the budget."""

import numpy as np
import pytest
from support.budgets import ZERO, convolutions, loops, mlp, peak, product, tensor, zeros
from support.checking import check_in_interpreter, parse
from support.mlir import needs_mlir
from support.native import run_native
from support.networks import Network

import tenbuf
from tenbuf.api import Options, Run
from tenbuf_memory.budget.emission import emit_loops, runs_of
from tenbuf_memory.budget.groups import Group, Sweep
from tenbuf_memory.budget.heap import Heap
from tenbuf_memory.budget.slicing import Program


def test_a_program_that_fits_is_left_as_it_is():
    text = mlp()
    assert str(tenbuf.bufferize(text, memory_budget=peak(text))) == str(tenbuf.bufferize(text))
    assert str(tenbuf.optimize(text, "fit-memory-budget{budget=1MiB}")) == str(parse(text))


@pytest.mark.parametrize("options", [{}, {"workspace": True}])
def test_the_chosen_trial_is_what_another_run_would_give(options):
    def bufferize(**more):
        module = tenbuf.bufferize(mlp(), memory_budget=5_000, **options, **more)
        return str(module), list(map(str, module.warnings))

    steps = []
    text, warnings = bufferize()
    assert "scf.for" in text and bool(warnings) == bool(options)
    assert bufferize(after_step=lambda name, _: steps.append(name)) == (text, warnings)
    assert steps.count("meet-memory-budget") == 1
    assert "main" in tenbuf.bufferize(mlp(), memory_budget=5_000, header=True, **options).header


@pytest.mark.parametrize("rows", [64, 61, 97])
@pytest.mark.parametrize("budget", [12_000, 5_000, 2_500])
def test_the_slices_are_about_as_large_as_the_budget_allows(rows, budget):
    assert budget / 2 < peak(mlp(rows), memory_budget=budget) <= budget


def test_slices_that_divide_evenly_need_one_loop():
    assert loops(mlp(), memory_budget=5_000) == 1


def test_a_reduction_is_cut_in_its_order():
    """One row leaves no other axis, and the check is bit for bit."""
    assert peak(mlp(rows=1, hidden=1024), memory_budget=600) <= 600


@pytest.mark.parametrize("size", [32, 29])
def test_convolutions_run_in_bands_with_halos(size):
    text = convolutions(size)
    budget = peak(text) // 3
    assert peak(text, memory_budget=budget) <= budget


def test_least_adds_at_most_a_tenth_and_a_budget_may_add_more():
    text = convolutions(layers=4)
    least = tenbuf.explain(text, memory_budget="least").budget
    assert 0 < least.extra_work <= 0.1
    tighter = tenbuf.explain(text, memory_budget=least.peak * 3 // 4).budget
    assert tighter.extra_work > 0.1
    assert peak(text, memory_budget=tighter.limit) == tighter.peak


def test_the_reported_arithmetic_is_that_of_the_output():
    def work(module):
        """The points of all convolutions."""
        total = 0
        for op in module.op.walk():
            if op.name == "linalg.conv_2d_nchw_fchw":
                points, parent = (
                    np.prod(op.operands[2].type.shape) * np.prod(op.operands[1].type.shape[1:]),
                    op.parent,
                )
                while parent.name == "scf.for":
                    points, parent = points * parent.operands[1].op.attrs["value"].value, parent.parent
                total += points
        return total

    text = convolutions(layers=4)
    counted = work(tenbuf.bufferize(text, memory_budget="least")) / work(parse(text)) - 1
    assert tenbuf.explain(text, memory_budget="least").budget.extra_work == pytest.approx(counted)


def test_a_product_that_is_read_through_slices_is_split_by_them():
    half, wide = tensor(1, 512), tensor(1, 1024)
    weights = f"%up: {tensor(4, 1024)}, %down: {tensor(512, 4)}"
    text = f"""func.func @main(%x: {tensor(1, 4)}, {weights}) -> {tensor(1, 4)} {{
    {ZERO}
    {product("%h", "%x", "%up", 1, 4, 1024)}
    %a = tensor.extract_slice %h[0, 0] [1, 512] [1, 1] : {wide} to {half}
    %b = tensor.extract_slice %h[0, 512] [1, 512] [1, 1] : {wide} to {half}
    %e = tensor.empty() : {half}
    %g = linalg.mul ins(%a, %b : {half}, {half}) outs(%e : {half}) -> {half}
    {product("%y", "%g", "%down", 1, 512, 4)}
    return %y : {tensor(1, 4)}
    }}"""
    assert peak(text, memory_budget=600) <= 600
    assert tenbuf.explain(text, memory_budget=600).budget.extra_work == 0


def test_a_cheap_value_is_made_again_for_a_late_use():
    """No loop reaches across the calls."""
    square = tensor(32, 32)
    calls = "\n".join(f"%v{at + 1} = func.call @layer(%v{at}) : ({square}) -> {square}" for at in range(6))
    text = f"""func.func private @layer(%x: {square}) -> {square} {{
    {ZERO}
    {product("%y", "%x", "%x", 32, 32, 32)}
    return %y : {square}
    }}
    func.func @main(%x: {square}) -> {square} {{
    %e = tensor.empty() : {square}
    %skip = linalg.negf ins(%x : {square}) outs(%e : {square}) -> {square}
    %v0 = func.call @layer(%skip) : ({square}) -> {square}
    {calls}
    %r = linalg.add ins(%v6, %skip : {square}, {square}) outs(%e : {square}) -> {square}
    return %r : {square}
    }}"""
    assert (peak(text), peak(text, memory_budget="least")) == (3 * 4096, 2 * 4096)
    assert [each.kind for each in tenbuf.explain(text, memory_budget="least").budget.rewrites] == [
        "recompute"
    ]


def test_a_loop_result_in_a_concat_does_not_take_the_buffer_of_an_earlier_value():
    """The concat would be allocated along with that value, while the first product is still live."""
    x, wide, both = tensor(16, 16), tensor(16, 32), tensor(48, 16)
    text = f"""func.func @main(%x: {x}, %up: {wide}, %down: {tensor(32, 16)}) -> {both} {{
    {ZERO}
    {product("%h", "%x", "%up", 16, 16, 32)}
    %t = tensor.extract_slice %h[0, 0] [16, 16] [1, 1] : {wide} to {x}
    {product("%a", "%t", "%t", 16, 16, 16)}
    {product("%g", "%a", "%up", 16, 16, 32)}
    {product("%b", "%g", "%down", 16, 32, 16)}
    %c = tensor.concat dim(0) %b, %x, %x : ({x}, {x}, {x}) -> {both}
    return %c : {both}
    }}"""
    assert peak(text, memory_budget="least") < peak(text)


def test_a_strided_update_is_applied_once_whatever_the_slices():
    """Each slice of one element holds the whole insert. The planner sees no gain, so the loop is forced."""
    whole, part = tensor(4), tensor(2)
    text = f"""func.func @main(%x: {whole}) -> {whole} {{
    %a = linalg.negf ins(%x : {whole}) outs(%x : {whole}) -> {whole}
    %s = tensor.extract_slice %a[0] [2] [2] : {whole} to {part}
    %n = linalg.negf ins(%s : {part}) outs(%s : {part}) -> {part}
    %r = tensor.insert_slice %n into %a[0] [2] [2] : {part} into {whole}
    return %r : {whole}
    }}"""
    program = Program(Run(parse(text), Options()))
    (graph,) = program.entries
    sweep = Sweep(graph, len(graph.nodes) - 1, axis=0, size=1, allowance=1000, growth=1000)
    assert sweep.reaches(1)
    group = Group(sweep, 1, Heap(graph))
    emit_loops(program.run, group, runs_of(group), program.describer.motion)
    tenbuf.check(text, against=str(program.run.module))


def test_a_callee_fits_its_tightest_call():
    x, types = tensor(64, 4), f"({tensor(64, 4)}, {tensor(4, 64)}, {tensor(64, 4)})"
    text = f"""{mlp(visibility="private", name="layer")}
    func.func @main(%x: {x}, %up: {tensor(4, 64)}, %down: {x}) -> ({x}, {x}) {{
      %a = func.call @layer(%x, %up, %down) : {types} -> {x}
      %b = func.call @layer(%a, %up, %down) : {types} -> {x}
      return %a, %b : {x}, {x}
    }}"""
    assert peak(text, memory_budget=4_200) <= 4_200


def test_a_long_chain_of_calls_does_not_overflow_the_stack():
    x, up = tensor(64, 4), tensor(4, 64)
    callers = [
        f"""func.func {"private" * (at < 399)} @f{at + 1}(%x: {x}, %up: {up}, %down: {x}) -> {x} {{
          %r = func.call @f{at}(%x, %up, %down) : ({x}, {up}, {x}) -> {x}
          return %r : {x}
        }}"""
        for at in range(400)
    ]
    text = "\n".join([mlp(visibility="private", name="f0"), *callers])
    assert "tensor<" not in str(tenbuf.bufferize(text, memory_budget="least"))


def test_an_op_that_may_trap_stays_ahead_of_a_write():
    wide = "tensor<64x64xi32>"
    text = f"""func.func @main(%x: {wide}, %log: memref<i32>, %sums: tensor<64xi32>) -> tensor<64xi32> {{
    %one = arith.constant 1 : i32
    %e = tensor.empty() : {wide}
    %q = linalg.div ins(%x, %x : {wide}, {wide}) outs(%e : {wide}) -> {wide}
    memref.store %one, %log[] : memref<i32>
    %r = linalg.reduce {{ arith.addi }} ins(%q : {wide}) outs(%sums : tensor<64xi32>) dimensions = [1]
    return %r : tensor<64xi32>
    }}"""
    inputs = np.zeros((64, 64), np.int32), np.zeros((), np.int32), np.zeros(64, np.int32)
    check_in_interpreter(text, *inputs, traps=True, memory_budget="least")
    assert loops(text, memory_budget="least") == 0
    assert loops(text.replace("linalg.div", "linalg.mul"), memory_budget="least") > 0


def test_the_arena_and_the_results_fit_together():
    assert peak(convolutions(), memory_budget=24_000, arena=True) <= 24_000


def test_the_workspace_and_the_results_fit_together():
    options = {"memory_budget": 24_000, "workspace": True}
    check_in_interpreter(convolutions(), **options)
    (profile,) = tenbuf.explain(convolutions(), **options).profiles
    assert profile.workspace.value + profile.result_buffers.value <= 24_000


def test_a_plan_that_misses_is_followed_by_the_next_smaller_one():
    """The first plan is well within the planner's room, but does not fit beside the result's buffer."""
    image, wide, narrow, result = (
        tensor(1, 23, 19, 3),
        tensor(1, 21, 17, 16),
        tensor(1, 9, 7, 16),
        tensor(1, 4, 3, 16),
    )
    twos = "strides = dense<2> : tensor<2xi64>, dilations = dense<2> : tensor<2xi64>"
    text = f"""func.func @main(%x: {image}, %w: {tensor(3, 3, 3, 16)}, %d: {tensor(3, 3, 16)}) -> {result} {{
    {ZERO}
    {zeros("%za", wide)}
    %a = linalg.conv_2d_nhwc_hwcf ins(%x, %w : {image}, {tensor(3, 3, 3, 16)}) outs(%za : {wide}) -> {wide}
    {zeros("%zb", narrow)}
    %b = linalg.depthwise_conv_2d_nhwc_hwc {{{twos}}} ins(%a, %d : {wide}, {tensor(3, 3, 16)})
        outs(%zb : {narrow}) -> {narrow}
    {zeros("%zc", result)}
    %k = tensor.empty() : {tensor(2, 2)}
    %c = linalg.pooling_nhwc_max {{{twos}}} ins(%b, %k : {narrow}, {tensor(2, 2)})
        outs(%zc : {result}) -> {result}
    return %c : {result}
    }}"""
    budget = tenbuf.explain(text, memory_budget=6144, workspace=True).budget
    assert 3072 < budget.peak <= 6144 and budget.extra_work == 0


@needs_mlir
@pytest.mark.parametrize("seed", range(2))
def test_native_code_gives_the_same_bits(seed):
    network = Network(seed)
    plain, least = [
        run_native(str(tenbuf.bufferize(network.text, **each)), "entry", *network.inputs)
        for each in ({}, {"memory_budget": "least"})
    ]
    assert [each.tobytes() for each in least.results] == [each.tobytes() for each in plain.results]
    assert least.peak < plain.peak
