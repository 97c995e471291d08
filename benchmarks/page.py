"""How soon the page of `tenbuf explain` can be used, in each browser.

Opening lasts from the start of the navigation until a frame after the page has loaded. An action lasts from a
key press on the timeline until the next frame; the table has the slowest of those in `KEYS`.
"""

import argparse
import lzma
import statistics
import tempfile
from pathlib import Path

from common import HERE, print_head, print_row
from shapes import SHAPES, program
from support.browser import PROGRAMS, Page, missing_programs, start

import tenbuf

KEYS = ["+", "ArrowUp", "ArrowRight", "-", "p"]

# Returns the milliseconds until the next frame: since the key press, or with no key since the navigation.
UNTIL_NEXT_FRAME = """
const [key, done] = arguments, start = key ? performance.now() : 0;
if (key) document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
requestAnimationFrame(() => setTimeout(() => done(performance.now() - start)));
"""


def measure(page: Page, path: Path) -> tuple[float, float]:
    """The seconds to open the page, and those of its slowest action."""
    page.driver.get("about:blank")
    page.open(path)
    opening, *actions = (page.driver.execute_async_script(UNTIL_NEXT_FRAME, key) for key in [None, *KEYS])
    if not page.texts(".bar") or page.value("problems"):
        raise SystemExit(f"error: the page of {path.stem} does not work")
    return opening / 1000, max(actions) / 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "files", nargs="*", type=Path, help="`.mlir.xz` files; by default the full-size networks"
    )
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=[], help="generated programs instead")
    parser.add_argument("--ops", type=int, default=100_000, help="the size of each of those")
    parser.add_argument("--browsers", nargs="+", choices=PROGRAMS, default=list(PROGRAMS))
    parser.add_argument("--runs", type=int, default=5, help="the table has the median")
    options = parser.parse_args()
    if missing := [name for browser in options.browsers for name in missing_programs(browser)]:
        parser.error(f"there is no {missing[0]} on PATH")

    files = options.files or ([] if options.shapes else sorted((HERE / "full-size").glob("*.mlir.xz")))
    texts = {path.name.split(".")[0]: lzma.decompress(path.read_bytes()).decode() for path in files}
    texts |= {f"{shape}-{options.ops}": program(shape, options.ops) for shape in options.shapes}
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{name}.html") for name in texts]
        for path, text in zip(paths, texts.values(), strict=True):
            path.write_text(tenbuf.explain(text).html(), "utf-8")
        rows = {path: [path.stem, f"{path.stat().st_size / 1e6:.1f}"] for path in paths}
        for browser in options.browsers:
            with start(browser) as page:
                for path, row in rows.items():
                    runs = [measure(page, path) for _ in range(options.runs)]
                    row += [f"{statistics.median(seconds):.2f}" for seconds in zip(*runs, strict=True)]
    print_head(
        "Input", "Page MB", *(f"{name}: {what}" for name in options.browsers for what in ("open", "act"))
    )
    for row in rows.values():
        print_row(row)


if __name__ == "__main__":
    main()
