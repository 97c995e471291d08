"""`--memory-budget` where sizes are dynamic, or where an element depends on its position."""

import pytest
from support.budgets import WEIGHTS, mlp, peak, summed, tensor
from support.checking import check_in_interpreter

import tenbuf


@pytest.mark.parametrize("rows", [0, 1, 7, 100, 128])
def test_a_bound_makes_a_budget_hold_for_every_size(rows):
    text = mlp("?")
    inputs = tenbuf.random_inputs(text, dynamic_size=max(rows, 1))
    inputs = inputs[0][:rows], *inputs[1:]
    options = {"memory_budget": 6_000, "max_sizes": {(0, 0): 128}}
    assert check_in_interpreter(text, *inputs, **options).after.peak <= 6_000


def test_a_dynamic_slice_keeps_its_offset_when_a_tile_is_as_long_as_the_source():
    text = f"""func.func @main(%like: {tensor("?")}, %x: {tensor(32, 4)}, {WEIGHTS}) -> {tensor(64)} {{
    %c0 = arith.constant 0 : index
    %n = tensor.dim %like, %c0 : {tensor("?")}
    %s = tensor.extract_slice %x[3, 0] [%n, 4] [1, 1] : {tensor(32, 4)} to {tensor("?", 4)}
    {summed("%s", "?")}
    }}"""
    assert peak(text, memory_budget=9_000, max_sizes={(0, 0): 64}) <= 9_000


def test_a_row_of_dynamic_length_is_found_in_the_source_of_a_reshape():
    flat, rows = tensor("?", 4), tensor(2, "?", 4)
    text = f"""func.func @main(%n: index, %x: {flat}, {WEIGHTS}) -> {tensor(64)} {{
    %e = tensor.expand_shape %x [[0, 1], [2]] output_shape [2, %n, 4] : {flat} into {rows}
    %s = tensor.extract_slice %e[1, 0, 0] [1, %n, 4] [1, 1, 1] : {rows} to {flat}
    {summed("%s", "?")}
    }}"""
    inputs = 10, *tenbuf.random_inputs(text, dynamic_size=20)[1:]
    assert check_in_interpreter(text, *inputs, memory_budget="least").after.peak < 1024


def test_the_cut_axis_may_be_that_of_an_operand_which_gives_only_its_shape():
    source, window, out = tensor(1, "?", 1), tensor("?"), tensor(1, 1, 1)
    text = f"""func.func @main(%x: {source}, %like: {window}, %out: {out}) -> {out} {{
    %c1 = arith.constant 1 : index
    %n = tensor.dim %x, %c1 : {source}
    %e = tensor.empty(%n) : {source}
    %a = linalg.negf ins(%x : {source}) outs(%e : {source}) -> {source}
    %c0 = arith.constant 0 : index
    %k = tensor.dim %like, %c0 : {window}
    %w = tensor.empty(%k) : {window}
    %r = linalg.pooling_nwc_sum ins(%a, %w : {source}, {window}) outs(%out : {out}) -> {out}
    return %r : {out}
    }}"""
    inputs = tenbuf.random_inputs(text, dynamic_size=50)
    assert check_in_interpreter(text, *inputs, memory_budget="least").after.peak < 50


def test_random_numbers_depend_on_their_position_in_the_whole():
    text = f"""func.func @main(%low: f64, %high: f64, %seed: i32, {WEIGHTS}) -> {tensor(64)} {{
    %e = tensor.empty() : {tensor(32, 4)}
    %x = linalg.fill_rng_2d ins(%low, %high, %seed : f64, f64, i32) outs(%e : {tensor(32, 4)})
        -> {tensor(32, 4)}
    {summed("%x", 32)}
    }}"""
    assert peak(text, memory_budget="least") < 2048


def test_a_size_with_no_bound_is_named_and_least_needs_none():
    text = mlp("?", hidden=32)
    with pytest.raises(
        tenbuf.BufferizeError, match=r"dimension 0 of argument 0 of @main.*--max-size @main:0:0=N"
    ):
        tenbuf.bufferize(text, memory_budget="1MiB")
    inputs = tenbuf.random_inputs(text, dynamic_size=100)
    plain, least = [
        check_in_interpreter(text, *inputs, **each).after.peak for each in ({}, {"memory_budget": "least"})
    ]
    assert least * 4 < plain
