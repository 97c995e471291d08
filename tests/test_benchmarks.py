"""Each benchmark runs and fills its tables. No time is asserted."""

import gc
import lzma
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support.checking import check_in_interpreter
from support.mlir import needs_mlir

import tenbuf
from tenbuf.bufferization.places import Place
from tenbuf_memory.scheduling.graph import Node

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"
CASES = Path(__file__).parent / "cases"
SHAPES = runpy.run_path(str(BENCHMARKS / "shapes.py"))
UPDATE = """func.func @f(%t: tensor<4x8xf32>, %s: tensor<2x2xf32>) -> tensor<4x8xf32> {
  %u = tensor.insert_slice %s into %t[1, 1] [2, 2] [1, 1] : tensor<2x2xf32> into tensor<4x8xf32>
  return %u : tensor<4x8xf32>
}"""
MOVES = """// best-planner: 2400000 XLA
!t = tensor<100x1000xf32>
!u = tensor<1000x100xf32>
func.func @f(%t: !t, %s: f32) -> (!t, !u, !t) {
  %e = tensor.empty() : !t
  %f = tensor.empty() : !u
  %filled = linalg.fill ins(%s : f32) outs(%e : !t) -> !t
  %turned = linalg.transpose ins(%t : !t) outs(%f : !u) permutation = [1, 0]
  %sum = linalg.add ins(%t, %t : !t, !t) outs(%t : !t) -> !t
  return %filled, %turned, %sum : !t, !u, !t
}"""


def start(script, *arguments):
    return subprocess.run([sys.executable, BENCHMARKS / script, *arguments], capture_output=True, text=True)


def tables(script, *arguments):
    """Each as its rows, less the titles."""
    done = start(script, *arguments)
    assert done.returncode == 0, done.stderr
    found = []
    for text in done.stdout.strip().split("\n\n"):
        if text.startswith("|"):
            titles, _, *rows = (line[2:-2].split(" | ") for line in text.splitlines())
            assert all(len(row) == len(titles) for row in rows)
            found.append(rows)
    return found


def are_positive(cells):
    return all(float(cell.removesuffix("x")) > 0 for cell in cells)


@pytest.fixture
def update(tmp_path):
    (tmp_path / "update.mlir").write_text(UPDATE)
    return tmp_path / "update.mlir"


@needs_mlir
def test_memory_counts_both_sides(update):
    [(both, refused, means)] = tables("memory.py", update, CASES / "affine-loop-carries-tensor.mlir")
    assert both == ["update", "128", "128", "144", "144", "128", "128", "-", "-"]
    assert refused[1:7] == ["0", "fails"] * 3
    assert means[1:7:2] == ["1.00"] * 3


@needs_mlir
def test_footprint_counts_fills_and_transposes_but_not_arithmetic(tmp_path):
    (tmp_path / "small.mlir.xz").write_bytes(lzma.compress(MOVES.encode()))
    [(row, means)] = tables("footprint.py", tmp_path / "small.mlir.xz")
    assert row == ["small", "1.20", "2.40 (XLA)", "1.20", "0.80", "0.80"]
    assert means[2::3] == ["0.50", "1.00"]


@needs_mlir
def test_the_figures_of_explain_are_those_of_native_runs():
    [rows] = tables("figures.py", Path(__file__).parent / "core" / "explanation" / "version-1.mlir")
    assert [row[1:] for row in rows] == [[str(n), *[str(4 * n + 64)] * 4] for n in (1, 13, 64)]


@needs_mlir
def test_budget_runs_both_builds_on_seeded_weights(tmp_path):
    text = (BENCHMARKS.parent / "examples" / "mlp-block.mlir").read_text().replace("512", "16")
    weights = "%up = arith.constant dense_resource<up> : tensor<256x1024xf32>\n%zero = "
    text = text.replace("%up: tensor<256x1024xf32>, ", "").replace("%zero = ", weights)
    (tmp_path / "small.mlir.xz").write_bytes(lzma.compress(f"// best-planner: 80000 XLA\n{text}".encode()))
    [(row, means)] = tables("budget.py", tmp_path / "small.mlir.xz", "--run", "1")
    assert row[:5] == ["small", "0.02", "0.08", "0.08", "1.00"] and are_positive(row[-1:])
    assert float(means[3]) < 0.25


@needs_mlir
def test_memory_stops_at_a_wrong_value(tmp_path):
    case = CASES / "affine-loop-carries-tensor.mlir"
    (tmp_path / "other.mlir").write_text(case.read_text())
    with np.load(case.with_suffix(".npz")) as stored:
        arrays = {name: array + 1 if name.startswith("out") else array for name, array in stored.items()}
    np.savez(tmp_path / "other.npz", **arrays)
    done = start("memory.py", tmp_path)
    assert (done.returncode, "gives a wrong value" in done.stderr) == (1, True)


@needs_mlir
@pytest.mark.parametrize("flags", [(), ("--library-copies",)])
def test_runtime(update, flags):
    [(row, mean)] = tables("runtime.py", update, "--runs", "2", *flags)
    assert row[0] == "update" and are_positive(row[3:]) and mean[3] == row[3]


@needs_mlir
def test_speed_of_phases_and_interfaces():
    [phases], [interfaces] = tables("speed.py", "--shapes", "network", "--sizes", "30", "--runs", "1")
    assert phases[0] == interfaces[0] == "network-30"
    assert are_positive([phases[-1], interfaces[1], *interfaces[4:-1]])
    assert "fails" not in interfaces


def test_the_page_opens_and_answers():
    from support.browser import require  # Selenium is slow to import.

    require("chromium")
    [[row]] = tables("page.py", "--shapes", "network", "--ops", "30", "--runs", "1", "--browsers", "chromium")
    assert row[0] == "network-30" and are_positive(row[2:])


def test_every_phase_is_seen():
    lines = start("phases.py", BENCHMARKS / "models" / "lenet-resources.mlir").stdout.splitlines()
    assert len(lines) == 7 and are_positive(line.split()[1] for line in lines)


def test_growth_and_the_time_limit():
    arguments = (
        "speed.py",
        "--growth",
        "bufferize",
        "--shapes",
        "updates",
        "--sizes",
        "9",
        "90",
        "--runs",
        "1",
    )
    [[finished]], [[stopped]] = tables(*arguments), tables(*arguments, "--limit", "0.001")
    assert are_positive(finished[1:5])
    assert stopped[1:5] == ["over 0.001", "over 0.001", "-", "-"]


@pytest.mark.parametrize("name", SHAPES["SHAPES"])
def test_a_shape_keeps_its_values(name):
    assert check_in_interpreter(SHAPES["program"](name, 24)).compared > 0


@pytest.mark.parametrize("condition", [0, 1])
def test_a_chain_of_selects_holds_few_buffers(condition):
    after = check_in_interpreter(SHAPES["program"]("selects", 200), np.ones(16, "f"), condition).after
    assert after.peak <= 4 * 64 and after.copied == 64 * (1 - condition)


@pytest.mark.parametrize("condition", [0, 1])
def test_a_long_chain_of_live_branches_is_cut_by_few_copies(condition):
    text = SHAPES["program"]("live-branches", 750)
    assert check_in_interpreter(text, np.ones(16, "f"), condition).after.copied <= 4 * 64
    assert "too many other buffers" in tenbuf.explain(text).text()


def test_many_live_slices_at_a_moving_offset_are_updated_in_place():
    after = check_in_interpreter(SHAPES["program"]("moving-slices", 160)).after
    assert (after.allocated, after.copied) == (0, 0)


@pytest.mark.parametrize("step", [1, 3, 4])
def test_many_buffers_go_round_a_loop_with_no_copy_and_no_search_for_their_owners(step):
    text = SHAPES["program"]("rotating-loop", 80)
    after = check_in_interpreter(text, np.arange(16, dtype="f"), step).after
    assert (after.allocated, after.copied) == (40 * 64, 0)
    assert "arith.cmpi" not in str(tenbuf.bufferize(text))


def test_an_arena_for_thousands_of_live_buffers_has_no_gap():
    after = check_in_interpreter(SHAPES["program"]("live-values", 3000), arena=True).after
    assert after.allocated == after.peak <= 1501 * 64


@pytest.mark.parametrize("step", [1, 3, 4])
def test_a_wide_loop_returns_its_double_buffers_with_no_search_for_their_owners(step):
    text = SHAPES["program"]("wide-loop", 12)
    arrays = np.arange(6 * 256, dtype="f").reshape(6, 16, 16)
    assert check_in_interpreter(text, *arrays, step).after.allocated == 12 * 1024
    assert "arith.cmpi" not in str(tenbuf.bufferize(text))


def test_the_scheduler_and_the_analysis_leave_nothing_for_the_cycle_collector():
    def count(step, module):
        if step in ("fold-tensors", "rewrite"):
            held[step] = sum(type(each) in (Place, Node) for each in gc.get_objects())

    held = {}
    for shape in ("network", "calls", "live-branches", "swapping-loops", "blocks"):
        tenbuf.bufferize(SHAPES["program"](shape, 150), after_step=count)
        assert held["rewrite"] == held["fold-tensors"], shape
