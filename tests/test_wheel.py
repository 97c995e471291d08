"""A wheel is compiled where it can be, and plain Python where it cannot. tox runs all tests on the first."""

import inspect
import os
import subprocess
import sys
import zipfile
from enum import Enum
from pathlib import Path

import pytest

import tenbuf
from tenbuf import api
from tenbuf.api import analysis

ROOT = Path(__file__).parent.parent
EXAMPLE = ROOT / "examples" / "decode-step.mlir"


@pytest.fixture(scope="module")
def without_compiler(tmp_path_factory):
    """The wheel, and what building it printed."""
    folder = tmp_path_factory.mktemp("wheel")
    done = subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder],
        cwd=ROOT,
        env={**os.environ, "CC": str(folder / "no-compiler"), "TENBUF_COMPILE": "1"},
        capture_output=True,
        text=True,
        check=True,
    )
    (wheel,) = folder.glob("*.whl")
    return wheel, done.stderr


def test_a_wheel_built_without_a_compiler_bufferizes_and_loads_no_heavy_library(without_compiler, tmp_path):
    wheel, log = without_compiler
    assert "no-compiler" in log and "stays plain Python" in log
    assert wheel.name.endswith("py3-none-any.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path)
    script = (
        "import atexit, sys, tenbuf.cli\n"
        "atexit.register(lambda: print(tenbuf.__file__, *sys.modules, file=sys.stderr))\n"
        "tenbuf.cli.main()"
    )
    command = [sys.executable, "-c", script, "bufferize", EXAMPLE, "-o", "out.mlir"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    origin, *loaded = done.stderr.split()
    assert Path(origin).is_relative_to(tmp_path)
    assert not {"lark", "numpy", "typer"} & set(loaded)
    assert (tmp_path / "out.mlir").read_text() == str(tenbuf.bufferize(EXAMPLE.read_text()))
    # mypyc warns where compiled code would mean something else, as with a generator that it runs at once.
    assert "warning:" not in log


def test_plain_python_can_extend_every_class_of_the_api_but_the_nodes():
    """A compiled class that does not allow it refuses to make an instance of a subclass."""
    nodes = (api.Value, api.Operation, api.Block, api.Region)
    for base in filter(inspect.isclass, (vars(api) | vars(analysis)).values()):
        if not issubclass(base, (Enum, api.Extent, api.Location, *nodes)) and not inspect.isabstract(base):
            extended = type("Extended", (base,), {})
            if inspect.isbuiltin(base.__new__):
                assert type(extended.__new__(extended)) is extended

    class Shouting(api.Printer):
        def value(self, value):
            return super().value(value).upper()

    module = tenbuf.parse("func.func @f(%x: f32) -> f32 { return %x : f32 }")
    assert "return %ARG0 : f32" in module.printed_by(Shouting())


def test_no_class_is_marked_acyclic():
    """mypyc leaves out its GC header, but still writes there when it frees one deep in a chain of objects."""
    sources = [*ROOT.glob("core/**/*.py"), *ROOT.glob("plugins/**/*.py")]
    assert sources and not [path for path in sources if "acyclic=True" in path.read_text()]
