"""Runs every Python and shell sample in README.md and docs/*.md.

A page's blocks run in order, in a new folder that holds a copy of `examples/`. A sample needs no mark.

- `python` blocks share one namespace, as if they were one script.
- `sh`, `bash` and `shell` blocks must succeed. So must the `$ ` lines of a `console` block, unless an
  `error:` is shown. Each line of output shown must be among those printed; `...` stands for any text.
- A block whose first line is a comment with only a file name, such as `// a.mlir`, is saved as that file.
- A `.mlir` file that a sample names but nothing has written gets the page's latest `mlir` block, or else
  examples/tiled-matmul.mlir. `inputs.npz` gets arguments for that program.
- `pip install` works offline, into the page's own folder.
- Not run: the README's lines that install tenbuf or run these tests, and commands that run `benchmarks/`.
"""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import textwrap
from pathlib import Path

import numpy as np
import pytest
from support.iree import needs_iree
from support.mlir import LLVM_BIN, needs_mlir

import tenbuf

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.M | re.S)
FILE_NAME = re.compile(r"(?://|#) ([\w-]+\.\w+)\n")
SETUP = re.compile(r"\b(pip|pipx|uv|git clone|apt-get|venv|activate|tox|pytest|cd)\b|\.ci/run")
SHELLS = ("sh", "bash", "shell", "console")
DEFAULT_PROGRAM = (ROOT / "examples" / "tiled-matmul.mlir").read_text()


def blocks(text):
    return [(found[2], textwrap.dedent(found[3])) for found in BLOCK.finditer(text)]


def commands(language, code):
    """Each command, with the lines of output shown for it."""
    if language != "console":
        return [(code, [])]
    found = re.findall(r"^\$ ((?:.*\\\n)*.*\n)((?:(?!\$ ).*\n)*)", code, re.M)
    return [(command, shown.splitlines()) for command, shown in found]


class Reader:
    """Follows one page, as someone at a terminal would."""

    def __init__(self, folder, is_readme=False):
        self.folder, self.is_readme = folder, is_readme
        self.program, self.script = DEFAULT_PROGRAM, ""
        shutil.copytree(ROOT / "examples", folder / "examples")
        site = str(folder / "site")
        self.environment = os.environ | {
            "PATH": os.pathsep.join([sysconfig.get_path("scripts"), str(LLVM_BIN), os.environ["PATH"]]),
            "PYTHONPATH": site,
            "PIP_TARGET": site,
            "PIP_NO_INDEX": "1",
            "PIP_NO_DEPS": "1",
            "PIP_NO_BUILD_ISOLATION": "0",  # pip reads this as the value of `build_isolation`.
        }

    def follow(self, text):
        for language, code in blocks(text):
            if named := FILE_NAME.match(code):
                (self.folder / named[1]).write_text(code)
            if language == "mlir":
                self.program = code
            elif language == "python":
                self.provide_files(code)
                self.script += code
            elif language in SHELLS:
                for command, shown in commands(language, code):
                    self.shell(command, shown)
        if self.script:
            self.run([sys.executable, "-c", self.script], [])

    def provide_files(self, code):
        for name in re.findall(r"(?<![\w/.-])[\w-]+\.mlir\b", code):
            if not (self.folder / name).exists():
                (self.folder / name).write_text(self.program)
        if "inputs.npz" in code and not (self.folder / "inputs.npz").exists():
            np.savez(self.folder / "inputs.npz", *tenbuf.random_inputs(self.program))

    def shell(self, command, shown):
        lines = command.replace("\\\n", " ").splitlines()
        kept = [
            line for line in lines if "benchmarks" not in line and not (self.is_readme and SETUP.search(line))
        ]
        if kept:
            self.provide_files(command)
            self.run(["bash", "-e", "-o", "pipefail", "-c", "\n".join(kept)], shown)

    def run(self, arguments, shown):
        done = subprocess.run(
            arguments,
            cwd=self.folder,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        story = f"{arguments[-1]}\nprinted:\n{done.stdout}"
        assert done.returncode == 0 or any("error:" in line for line in shown), story
        for line in filter(str.strip, shown):
            pattern = ".*".join(map(re.escape, line.strip().split("...")))
            assert re.search(rf"^\s*{pattern}\s*$", done.stdout, re.M), f"no line {line!r} from {story}"


def cases():
    for page in PAGES:
        samples = [code for language, code in blocks(page.read_text()) if language in (*SHELLS, "python")]
        if samples:
            calls_mlir = any(re.search(r"(^|[$|] )mlir-\w+ ", code, re.M) for code in samples)
            calls_iree = any("iree" in code for code in samples)
            yield pytest.param(
                page, id=page.name, marks=[needs_mlir] * calls_mlir + [needs_iree] * calls_iree
            )


@pytest.mark.parametrize("page", list(cases()))
def test_the_samples_run(page, tmp_path):
    Reader(tmp_path, page.name == "README.md").follow(page.read_text())


@pytest.mark.parametrize("block", ["python\nassert 0", "sh\nfalse | true\ntrue", "console\n$ echo one\ntwo"])
def test_a_broken_sample_fails(block, tmp_path):
    with pytest.raises(AssertionError, match="printed"):
        Reader(tmp_path).follow(f"```{block}\n```\n")
