"""The page, in Chromium and in Firefox. What it shows is held against the explanation behind it."""

import lzma
import re
from functools import cache
from itertools import combinations
from pathlib import Path

import pytest
from selenium.webdriver import Keys
from support import ROOT
from support.browser import LAPTOP, PROGRAMS, require, start

import tenbuf

HOSTILE = "</script><!--<script>window.hit=1</script><img src=x onerror='window.hit=1'>$data ${x} #&=%"
FUNCTIONS = Path(__file__).with_name("functions.mlir").read_text()
EXAMPLE = (ROOT / "examples" / "decode-step.mlir").read_text()
GPT2, MINILM = (
    lzma.decompress((ROOT / "benchmarks" / "full-size" / f"{name}.mlir.xz").read_bytes()).decode()
    for name in ("gpt2", "minilm")
)
MLP = """!x = tensor<256x64xf32>
!h = tensor<256x1024xf32>
func.func @mlp(%x: !x, %up: tensor<64x1024xf32>, %down: tensor<1024x64xf32>) -> !x {
  %zero = arith.constant 0.0 : f32
  %h0 = tensor.splat %zero : !h
  %hidden = linalg.matmul ins(%x, %up : !x, tensor<64x1024xf32>) outs(%h0 : !h) -> !h
  %y0 = tensor.splat %zero : !x
  %y = linalg.matmul ins(%hidden, %down : !h, tensor<1024x64xf32>) outs(%y0 : !x) -> !x
  return %y : !x
}"""
TITLE, SELECTED = "#details h2", "[aria-selected=true]"

# A full-size network and a module with several functions, each with the function to look at.
on_both = pytest.mark.parametrize(
    ("text", "function"),
    [pytest.param(GPT2, "@main", id="gpt2"), pytest.param(FUNCTIONS, "@chain", id="functions")],
)
explain = cache(tenbuf.explain)


@pytest.fixture(scope="module", params=PROGRAMS)
def page(request):
    require(request.param)
    with start(request.param) as opened:
        yield opened


@pytest.fixture
def show(page, tmp_path):
    """Opens the page of a program or of an explanation, and returns the explanation."""

    def show(program, function=None, **options):
        explanation = explain(program, **options) if isinstance(program, str) else program
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.html"
        path.write_text(explanation.html(), "utf-8")
        page.open(path, f"#function={function}" if function else "")
        return explanation

    yield show
    assert page.value("window.problems ?? []") == []


def profile_of(explanation, function):
    return next(each for each in explanation.profiles if each.function == function)


def buffers_of(profile):
    """In the order of the page's ids."""
    return [each for holding in profile.holdings for each in (holding, *holding.parts)]


def live_at(profile, step):
    return {f"buffer:{at}" for at, each in enumerate(buffers_of(profile)) if each.start <= step < each.end}


def moment(page):
    return int(re.match(r"op (\d+)", page.text("#moment"))[1])


def listed(page):
    return page.each("#table .row", "node.dataset.item")


def selection(page):
    return page.value("new URLSearchParams(location.hash.slice(1)).get('select')")


def lines(page, selector):
    return [int(number) for number in page.texts(f"{selector} .number")]


def line_of(words, text=FUNCTIONS):
    return next(number for number, line in enumerate(text.split("\n"), 1) if words in line)


def choose_function(page, name):
    page.choose("#function", next(text for text in page.texts("#function option") if text.startswith(name)))


def bars(page):
    """Pairs of a buffer's id and a box of its bar, whose path goes out along the tops, and back below."""
    [origin] = page.boxes("#timeline")
    for item, path in page.each(".bar[data-item]:not(.pool)", "[node.dataset.item, node.getAttribute('d')]"):
        numbers = list(map(int, path[1:-1].split()))
        for at in range(0, len(numbers) // 2, 4):
            left, top, right, bottom = *numbers[at : at + 3], numbers[-1 - at]
            x, y = origin["x"], origin["y"]
            yield item, {"left": x + left, "right": x + right, "top": y + top, "bottom": y + bottom}


def overlap(a, b):
    return all(
        max(a[low], b[low]) < min(a[high], b[high]) for low, high in (("left", "right"), ("top", "bottom"))
    )


def colliding_labels(page):
    labels = page.each("#timeline text", "[node.textContent, DOMRect.fromRect(node.getBBox()).toJSON()]")
    return [(a[0], b[0]) for a, b in combinations(labels, 2) if overlap(a[1], b[1])]


def middle(box):
    return int(box["left"] + box["right"]) // 2, int(box["top"] + box["bottom"]) // 2


def clickable_bars(page):
    """For each buffer with a box that a mouse can hit: a point in it."""
    roomy = (
        (item, box)
        for item, box in bars(page)
        if min(box["right"] - box["left"], box["bottom"] - box["top"]) > 3
    )
    return {item: middle(box) for item, box in roomy}


@on_both
def test_it_lists_what_is_live_at_the_peak_and_at_any_moment(page, show, text, function):
    profile = profile_of(show(text, function), function)
    assert set(listed(page)) == live_at(profile, profile.peak_step)
    assert page.text("#caption").startswith(f"At the peak: {profile.peak.as_bytes} in")
    sizes = [buffers_of(profile)[int(item.split(":")[1])].size for item in listed(page)]
    assert page.texts("#table .row > :nth-child(2)") == [size.as_bytes for size in sizes]
    assert [size.value for size in sizes] == sorted((size.value for size in sizes), reverse=True)
    for share in (0.3, 0.9):
        page.click_at(page.point("#timeline", share, 0.02))
        assert moment(page) / len(profile.lines) == pytest.approx(share, abs=0.1)
        assert set(listed(page)) == live_at(profile, moment(page)) != set()
    page.click("#to-peak")
    assert moment(page) == profile.peak_step


@pytest.mark.parametrize(
    ("text", "function", "arena"),
    [
        (GPT2, "@main", False),
        (MINILM, "@main", False),
        (FUNCTIONS, "@chain", False),
        (FUNCTIONS, "@chain", True),
    ],
    ids=["gpt2", "minilm", "functions", "arena"],
)
def test_no_bars_overlap_and_a_click_picks_the_one_under_it(page, show, text, function, arena):
    buffers = buffers_of(profile_of(show(text, function, arena=arena), function))
    assert not [(a[0], b[0]) for a, b in combinations(bars(page), 2) if overlap(a[1], b[1])]
    points = list(clickable_bars(page).items())
    assert len(points) > len(buffers) / 3
    for item, point in points[:: len(points) // 4 + 1]:
        page.click_at(point)
        buffer = buffers[int(item.split(":")[1])]
        assert selection(page) == item and page.each(f"#table {SELECTED}", "node.dataset.item") == [item]
        assert f"{buffer.size.value:,} bytes" in page.text("#details")
        assert buffer.offset is None or f"at offset {buffer.offset:,}" in page.text("#details")


@on_both
def test_labels_stay_apart_at_every_zoom(page, show, text, function):
    show(text, function)

    def op_labels():
        assert colliding_labels(page) == []
        ops = [each for each in page.texts("#axes text") if each[-1].isdigit()]
        assert len(set(ops)) == len(ops) > 3
        return ops

    whole = op_labels()
    page.drag(page.point("#timeline", 0.3), page.point("#timeline", 0.9))
    dragged = op_labels()
    page.wheel(page.point("#timeline", 0.5), -200)
    page.wait(lambda: op_labels() != dragged != whole)
    while page.each("#zoom-in", "node.ariaDisabled") == ["false"]:
        page.press("++")
        op_labels()
    assert len(op_labels()) == 8
    page.click("#zoom-all")
    assert op_labels() == whole


@on_both
def test_the_details_follow_the_selection(page, show, text, function):
    show(text, function)
    summary = page.text("#details")
    assert summary.startswith(f"{function} peaks at")
    point = next(iter(clickable_bars(page).values()))
    for drop in (lambda: page.press(Keys.ESCAPE), lambda: page.click_at(page.point("#timeline", 0.5, 0.02))):
        page.click_at(point)
        assert page.text(TITLE).startswith("%") and lines(page, "#input .lit")
        drop()
        assert page.text("#details") == summary
        assert not page.texts(".lit, .outline, .lifetime")
    page.click_at(point)
    page.click_at(page.point("#input", 0.5, 0.2))
    assert page.text(TITLE) == f"Line {lines(page, f'#input {SELECTED}')[0]} of the input"
    assert not page.texts(".outline")


@on_both
def test_back_forward_and_reload_restore_the_view(page, show, text, function):
    def view():
        return page.texts(f"#function :checked, #moment, #details, #tables .row, #tabs {SELECTED}, #axes")

    show(text, function)
    first, *_, last = clickable_bars(page).values()
    steps = [
        lambda: page.click_at(first),
        lambda: page.click_at(last),
        lambda: page.press(Keys.LEFT * 3),  # one entry
        lambda: page.click("#zoom-in"),
        (lambda: choose_function(page, "@batch"))
        if text is FUNCTIONS
        else (lambda: page.click("[role=tab]", "Moves")),
    ]
    views = [view()]
    for step in steps:
        step()
        assert view() != views[-1]
        views.append(view())
    for earlier in reversed(views[:-1]):
        page.driver.back()
        page.wait(lambda earlier=earlier: view() == earlier)
    for later in views[1:]:
        page.driver.forward()
        page.wait(lambda later=later: view() == later)
    page.driver.back()
    page.driver.refresh()
    assert view() == views[-2]


@on_both
def test_a_reused_buffer_shows_its_values_in_turn_each_at_its_own_line(page, show, text, function):
    buffers = buffers_of(profile_of(show(text, function), function))
    item, point = max(clickable_bars(page).items(), key=lambda each: len(buffers[int(each[0][7:])].values))
    page.click_at(point)
    turns = page.texts("[data-turn]")
    assert len(turns) == len(buffers[int(item[7:])].values) > 1
    for turn in (turns[0], turns[-1]):
        page.click("[data-turn]", turn)
        name, line = re.match(r"(%\w+) · line (\d+)", turn).groups()
        assert lines(page, f"#input {SELECTED}") == [int(line)]
        assert page.text(f"#input {SELECTED} span").lstrip().startswith(f"{name} = ")
        assert page.text(f"#table {SELECTED} > :nth-child(4)") == name
        assert page.texts("[data-turn][aria-current=true]") == [turn]


@pytest.mark.parametrize(("text", "name"), [(GPT2, "%130"), (FUNCTIONS, "%third")], ids=["gpt2", "functions"])
def test_search_by_name_and_by_line(page, show, text, name):
    show(text)
    line = line_of(f" {name} = ", text)
    for query in (name, str(line)):
        page.press("/")
        page.press(query, Keys.ENTER)
        assert selection(page).startswith("buffer:") and f"it holds {name}," in page.text("#held")
        assert lines(page, f"#input {SELECTED}") == [line]
        page.press(Keys.ESCAPE)
    page.press("/")
    page.press("no such thing", Keys.ENTER)
    assert page.text("#caption").startswith("0 matches") and not listed(page)
    page.press(Keys.ESCAPE)
    assert page.text(f"#tabs {SELECTED}") == "Live"


@on_both
def test_the_keyboard_reaches_every_bar_and_every_panel(page, show, text, function):
    def tab_to(selector):
        for _ in range(20):
            page.press(Keys.TAB)
            if page.value("document.activeElement.matches(arguments[0])", selector):
                return
        pytest.fail(f"Tab does not reach {selector}")

    def chosen():
        return page.each(f"#table {SELECTED}", "node.dataset.item")[0]

    profile = profile_of(show(text, function), function)
    tab_to("#timeline")
    climbed = set()
    for _ in live_at(profile, profile.peak_step):
        page.press(Keys.UP)
        climbed.add(chosen())
    assert climbed == live_at(profile, profile.peak_step)
    page.press(Keys.HOME)
    for start_of_buffer in sorted({each.start for each in profile.holdings})[:3]:
        while moment(page) < start_of_buffer:
            page.press(Keys.RIGHT)
        assert moment(page) == start_of_buffer
    page.press(Keys.SHIFT, Keys.RIGHT)
    assert moment(page) == start_of_buffer + 1

    tab_to("[role=tab]")
    page.press(Keys.RIGHT)
    assert page.text(f"#tabs {SELECTED}") == "Buffers"
    tab_to("#table")
    page.press(Keys.END)
    assert page.each(f"#table {SELECTED}", "+node.ariaPosInSet") == [len(profile.holdings)]
    tab_to("#details .link")
    tab_to("#input")
    page.press(Keys.HOME, Keys.DOWN)
    assert page.text(TITLE) == "Line 2 of the input"


def test_the_costliest_copy_comes_first_with_its_reason(page, show):
    costliest = max(show(EXAMPLE).copies, key=lambda copy: copy.cost.value)
    assert costliest.message in page.text("#details") and "--donate 1" in page.text("#details")
    page.click("#lanes .copy:nth-child(2)")
    assert "@log_scores may overwrite it" in page.text("#details") and "%cache" not in page.text("#details")
    assert lines(page, "#input .lit") == [24, 26, 27]
    assert "memref.copy" in page.text("#output .lit")
    page.click("#totals [name=copied]")
    assert page.texts("#table .row > :nth-child(4)") == ["%cache", "%scores", "%x"]


def test_a_call_opens_its_callee_and_a_copy_its_function(page, show):
    profile = profile_of(show(FUNCTIONS, "@chain"), "@chain")
    call = next(at for at, each in enumerate(profile.holdings) if each.finding is None)
    page.click_at(clickable_bars(page)[f"buffer:{call}"], times=2)
    assert page.text(TITLE).startswith("@widen peaks at 1 MiB")
    page.click("[role=tab]", "Copies")
    page.click("#table .row", "%cache")
    assert page.text("#function :checked").startswith("@chain")
    assert lines(page, f"#input {SELECTED}") == [line_of("%stored =")]


def test_typed_sizes_turn_formulas_into_the_figures_of_the_command_line(page, show):
    explanation = show(FUNCTIONS, "@batch")
    assert "~" in page.text(TITLE) and "~" in page.text("#totals")
    assert page.text("#details .formula") == profile_of(explanation, "@batch").peak.as_bytes
    keys = [(each.function[1:], each.argument, each.axis) for each in explanation.parameters]
    page.click("#sizes input")  # the one for all sizes
    for digits, size in (("7", 7), ("00", 700)):
        page.press(digits)
        exact = tenbuf.explain(FUNCTIONS, sizes=dict.fromkeys(keys, size))
        profile = profile_of(exact, "@batch")
        assert f"{profile.peak.value:,} bytes" in page.text("#details") and "~" not in page.text("#totals")
        assert moment(page) == profile.peak_step
        totals = [exact.peak, exact.allocated, exact.copied, exact.moved]
        for title, total in zip(page.each("#totals button", "node.title"), totals, strict=False):
            assert f"({total.value:,} bytes)" in title
    page.press("x")
    assert "~" in page.text(TITLE) and page.texts("#sizes :invalid")


def test_a_size_that_depends_on_data_stays_marked(page, show):
    show("""func.func @f(%t: tensor<index>, %x: f32) -> tensor<?xf32> {
      %n = tensor.extract %t[] : tensor<index>
      %r = tensor.splat %x[%n] : tensor<?xf32>
      return %r : tensor<?xf32>
    }""")
    assert page.text(TITLE) == "@f peaks at ~256 B" and page.text("#details .formula").startswith("4 * ")
    assert "only at run time" in page.text("#size-bar:not([hidden])")


def test_sizes_from_the_command_line_can_be_changed(page, show):
    show(tenbuf.explain(FUNCTIONS, sizes={("batch", 0, 0): 1024}))
    assert page.text(TITLE) == "@batch peaks at 2 MiB"
    page.click("#sizes label", "@batch")
    page.press(Keys.END, Keys.BACKSPACE * 3)
    assert page.text(TITLE) == "@batch peaks at 257 KiB"


def test_moves_constants_and_advice(page, show):
    explanation = show(FUNCTIONS, "@chain")
    page.click("#totals [name=moved]")
    assert len(listed(page)) == len(explanation.moves) + len(explanation.copies)
    page.click("#table .row", "fill of %ones")
    assert "linalg.fill" in page.text(f"#output {SELECTED}") and "2 times 512 KiB" in page.text("#details")
    page.click("#totals [name=constants]", "24 B")
    page.click("#table .row", "%table")
    assert lines(page, f"#input {SELECTED}") == [line_of("%table =")]
    assert "memref.global" in page.text(f"#output {SELECTED}")
    best, *others = show(EXAMPLE).advice
    assert best.message[1:] in page.text("#details")
    page.click("#details button", f"and {len(others)} more")
    assert all(each.message[1:] in page.text("#details") for each in others)


def test_a_budget_shows_its_rewrites_and_its_curve(page, show):
    explanation = show(MLP, memory_budget=256 * 1024, budgets=True)
    [rewrite], curve = explanation.budget.rewrites, explanation.budget_curve
    page.click("[role=tab]", "Budget")
    assert "the peak falls from 1.1 MiB to 192 KiB" in page.text("#budget")
    assert page.texts("#budget td:nth-child(2)") == [str(point.peak) for point in curve]
    heights = [dot["y"] for dot in page.boxes("#curve circle")]
    assert heights == sorted(set(heights)) and len(heights) == len(curve) > 2
    page.click("#budget .link", rewrite.text)
    assert lines(page, "#input .lit") == sorted(rewrite.lines) and rewrite.text in page.text("#details")
    assert lines(page, f"#input {SELECTED}") == [line_of("%y =", MLP)]


def test_an_arena_that_is_not_full_at_the_peak_links_to_where_it_is(page, show):
    show(FUNCTIONS, "@chain", arena=True)
    assert "0 B in use" in page.text("#table")
    page.click("#details .link", "See the arena at its fullest")
    assert "512 KiB in use" in page.text("#table")


def test_a_workspace_is_drawn_though_it_is_not_heap(page, show):
    show(EXAMPLE, workspace=True)
    assert page.text("#totals [name=peak]") == "peak 0 B" and "off the heap" in page.text("#caption")
    page.click_at(next(iter(clickable_bars(page).values())))
    assert "not on the heap" in page.text("#details") and "at offset" in page.text("#details")


def test_hostile_names_and_comments_stay_text(page, show):
    text = EXAMPLE.replace("@step", f'@"{HOSTILE}"').replace("@log_scores", f'@"{HOSTILE}2"')
    show(f"// {HOSTILE}\n{text}", filename=HOSTILE)
    assert HOSTILE in page.text(TITLE)
    page.click("#lanes .copy:nth-child(2)")
    page.press("/")
    page.press(HOSTILE[:21])
    page.wait(lambda: page.value("new URLSearchParams(location.hash).get('find')") == HOSTILE[:21])
    page.driver.refresh()
    assert HOSTILE[:21] in page.text("#caption")
    for selector in ("title", "#details", "#function", "#table", "#input", "#output"):
        assert HOSTILE in page.text(selector)
    assert page.value("[window.hit, document.images.length, document.scripts.length]") == [None, 0, 2]
    assert page.value("performance.getEntriesByType('resource')") == []


def test_a_wrong_address_gives_the_defaults(page, show):
    show(EXAMPLE, "@gone&select=buffer:99&at=1e9&from=-4&to=9999999&tab=__proto__&size:x=%&find")
    assert page.text(TITLE) == "@step peaks at 584 KiB" and len(listed(page)) == 3


def test_a_program_that_holds_nothing(page, show):
    for text in ("", "func.func private @f(tensor<4xf32>)"):
        show(text)
        page.click("#timeline")
        page.press(Keys.RIGHT, Keys.UP, Keys.END, Keys.ENTER, "+p")
        assert "holds no memory" in page.text("#timeline") and "has no copy" in page.text("#details")
        assert page.value("problems") == []


def test_thousands_of_live_buffers_are_drawn_and_listed_in_part(page, show):
    count, type_ = 2200, "memref<4xf32>"
    ops = [f"%m{n} = memref.alloc() : {type_}\nfunc.call @use(%m{n}) : ({type_}) -> ()" for n in range(count)]
    ops += [f"memref.dealloc %m{n} : {type_}" for n in range(count)]
    show("\n".join([f"func.func private @use({type_})", "func.func @f() {", *ops, "return }"]))
    assert "in 2,200 buffers" in page.text("#caption")
    assert len(page.texts(".row")) < 100 and len(page.texts(".bar")) <= 2001
    [rest], [peak] = page.boxes(".bar.rest"), page.boxes(".peak-line")
    assert rest["top"] == pytest.approx(peak["bottom"], abs=2)
    page.click("#table .row")
    page.press(Keys.END)
    assert page.text(TITLE) == f"%m{count - 1}"


def test_the_search_finds_a_function_that_the_menu_has_no_room_for(page, show):
    *_, last = show("\n".join(f"func.func @f{n}() {{ return }}" for n in range(310))).profiles
    assert page.texts("#function option")[-1].startswith("and 10 others")
    page.press("/", last.function, Keys.ENTER)
    assert page.text("#function :checked") == f"{last.function} · 0 B"


def test_it_fits_a_laptop_and_a_narrow_window(page, show):
    show(FUNCTIONS, "@batch")
    overflow = "[document.body.scrollWidth > innerWidth, document.body.scrollHeight > innerHeight]"
    assert page.value(overflow) == [False, False]
    try:
        page.resize(600, 700)
        page.wait(lambda: max(box["right"] for _, box in bars(page)) < 600)
        assert page.value(overflow) == [False, True]
        assert colliding_labels(page) == []
    finally:
        page.resize(*LAPTOP)


def test_light_and_dark(page, show, tmp_path):
    """A frame takes its theme from the element that holds it."""
    show(EXAMPLE)
    frames = [f'<iframe src="0.html" style="color-scheme: {theme}"></iframe>' for theme in ("light", "dark")]
    (tmp_path / "frames.html").write_text("".join(frames))
    page.open(tmp_path / "frames.html")
    colors = []
    for frame in range(2):
        page.driver.switch_to.frame(frame)
        colors += page.each("body", "getComputedStyle(node).backgroundColor")
        page.driver.switch_to.default_content()
    assert colors == ["rgb(255, 255, 255)", "rgb(20, 23, 29)"]
