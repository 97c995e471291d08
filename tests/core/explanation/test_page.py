"""The page, in headless Chromium."""

import os

import pytest
from support import ROOT
from support.browser import CHROMIUM, browser

import tenbuf

EXAMPLE = (ROOT / "examples" / "decode-step.mlir").read_text()
HOSTILE = "</script><!--<script>window.hit=1</script><img src=x onerror='window.hit=1'>$data ${x}"


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    if CHROMIUM is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("no chromium on PATH")
    with browser(tmp_path_factory.mktemp("profile")) as opened:
        yield opened


@pytest.fixture
def show(page, tmp_path):
    def show(text, scheme="light", **options):
        path = tmp_path / "page.html"
        path.write_text(tenbuf.explain(text, **options).html())
        page.open(path, scheme)
        return page

    yield show
    assert not page.seen("Runtime.exceptionThrown") and not page.seen("Log.entryAdded")
    assert [each["type"] for each in page.seen("Network.requestWillBeSent")] == ["Document"]


def lit(page, pane):
    return [int(number) for number in page.texts(f"#{pane} .lit i")]


def test_clicking_a_copy_lights_its_lines_and_gives_its_reason(show):
    page = show(EXAMPLE)
    assert lit(page, "source") == [5, 16]
    page.click(".tick:nth-child(2)")
    assert "@log_scores may overwrite it" in page.texts("#reason")[0]
    assert lit(page, "source") == [24, 26, 27]
    assert ["memref.copy" in row for row in page.texts("#output .lit")] == [True]
    assert "%scores is copied" in page.texts("#findings .chosen")[0]


def test_clicking_a_buffer_lights_its_allocation_and_its_free(show):
    page = show(EXAMPLE)
    page.click(".bar:nth-of-type(2)")
    assert "%s0 is a new value" in page.texts("#reason")[0]
    assert lit(page, "source") == [23]
    allocation, free = page.texts("#output .lit")
    assert "memref.alloc" in allocation and "memref.dealloc" in free


def test_an_arena_shows_offsets(show):
    page = show(EXAMPLE, arena=True)
    page.click(".bar.part")
    assert "at offset" in page.texts("#reason")[0]
    assert "memref.view" in page.texts("#output .lit")[0]


def test_hostile_names_stay_text(show):
    text = EXAMPLE.replace("@step", f'@"{HOSTILE}"').replace("@log_scores", f'@"{HOSTILE}2"')
    page = show(f"// {HOSTILE}\n{text}", filename=HOSTILE)
    page.click(".tick:nth-child(2)")
    for selector in ("#filename", "title", "#reason h2", "#reason p", "option", ".tick:nth-child(2) title"):
        assert HOSTILE in page.texts(selector)[0]
    assert page.value("[window.hit, document.images.length, document.scripts.length]") == [None, 0, 2]


def test_light_and_dark(show):
    colour = "getComputedStyle(document.body).backgroundColor"
    assert show(EXAMPLE).value(colour) == "rgb(255, 255, 255)"
    assert show(EXAMPLE, "dark").value(colour) == "rgb(20, 23, 29)"


def test_an_empty_program(show):
    assert "no copy and no allocation" in show("").texts("#reason")[0]


def test_a_large_program_is_drawn_in_part_and_zooms(show):
    type_, count = "tensor<9999xf32>", 2500
    inserts = "".join(
        f"%t{n + 1} = tensor.insert_slice %a into %t{n}[{2 * n}] [2] [1] : tensor<2xf32> into {type_}\n"
        for n in range(count)
    )
    text = (
        f"func.func @f(%a: tensor<2xf32>, %t0: {type_}) -> {type_} {{\n{inserts}return %t{count} : {type_} }}"
    )
    page = show(text, donate=[1])
    assert len(page.texts(".row")) < 100 and len(page.texts(".tick")) == count
    page.drag("#chart", 0.9, 0.91)
    assert 0 < len(page.texts(".tick")) < 50
    page.click(".tick")
    assert lit(page, "source")[0] > 2000
