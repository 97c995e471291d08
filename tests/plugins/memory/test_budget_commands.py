"""What users see of a memory budget: its errors, its pass, and what `explain` says."""

import re

import pytest
from support.budgets import WEIGHTS, ZERO, convolutions, mlp, peak, product, summed, tensor

import tenbuf


def test_a_budget_that_is_too_small_names_the_least_peak_and_its_buffers():
    text = mlp()
    with pytest.raises(tenbuf.BufferizeError) as caught:
        tenbuf.bufferize(text, memory_budget=1000)
    least = int(re.search(r"least peak found for @main is (\d+) bytes", caught.value.message)[1])
    assert re.match(r"%y\S* \(64x4xf32\) holds 1 KiB", caught.value.notes[0].message)
    assert peak(text, memory_budget=least) == least


@pytest.mark.parametrize("given", ["most", "-1", 1.5, True])
def test_what_is_no_budget_is_refused(given):
    with pytest.raises(tenbuf.OptionError, match="memory_budget"):
        tenbuf.bufferize(mlp(), memory_budget=given)


def test_the_pass_gives_tensors_whose_buffers_fit():
    text = convolutions()
    sliced = str(tenbuf.optimize(text, "fit-memory-budget{budget=24000}"))
    assert "memref" not in sliced and "tenbuf." not in sliced
    tenbuf.check(text, against=sliced)
    assert peak(sliced) <= 24_000


def test_the_pass_reads_a_tensor_before_its_buffer_is_freed():
    """Other pipelines do not copy it to make a later read right."""
    text = f"""func.func @main(%m: memref<32x4xf32>, {WEIGHTS}) -> {tensor(64)} {{
    %x = bufferization.to_tensor %m restrict : memref<32x4xf32> to {tensor(32, 4)}
    {summed("%x", 32).replace("%y =", "memref.dealloc %m : memref<32x4xf32> %y =")}
    }}"""
    sliced = str(tenbuf.optimize(text, "fit-memory-budget"))
    assert sliced.rindex("linalg.matmul") < sliced.index("memref.dealloc")


def test_blocks_need_not_be_listed_in_the_order_that_they_run():
    x = tensor(64, 4)
    text = f"""func.func @main(%x: {x}, %up: {tensor(4, 64)}, %down: {x}) -> {x} {{
      {ZERO}
      cf.br ^first
    ^second:
      {product("%g", "%a", "%up", 64, 4, 64)}
      {product("%b", "%g", "%down", 64, 64, 4)}
      return %b : {x}
    ^first:
      {product("%h", "%x", "%up", 64, 4, 64)}
      {product("%a", "%h", "%down", 64, 64, 4)}
      cf.br ^second
    }}"""
    assert peak(text, memory_budget=4_000) <= 4_000


def test_explain_says_what_was_sliced_and_what_other_budgets_cost():
    text = convolutions(16, layers=3)
    explanation = tenbuf.explain(text, memory_budget="8KiB", budgets=True)
    assert "'linalg.conv_2d_nchw_fchw' run in slices of" in explanation.text()
    curve = explanation.budget_curve
    assert len(curve) > 2 and curve[0].peak == peak(text) and curve[-1].extra_work > 0
    assert peak(text, memory_budget=curve[-2].peak) <= curve[-2].peak


def test_explain_advises_a_budget_that_holds():
    (advice,) = [each for each in tenbuf.explain(mlp()).advice if each.kind == "memory-budget"]
    assert peak(mlp(), memory_budget=advice.flags.split()[1]) <= advice.peak.value < peak(mlp())
