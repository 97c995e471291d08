"""`tenbuf plugins`, `tenbuf new-plugin`, `--plugin` and `--no-plugin`.

docs/plugins.md installs a new plugin with pip and runs its tests, so that is tested with the docs.
"""

import json
from pathlib import Path

import pytest
from support.plugins import NEGATE

from tenbuf.cli import main

PLUGIN = """
from dataclasses import dataclass
from support.plugins import Negate
from tenbuf.api import Pass, hookimpl

@dataclass(frozen=True)
class Options:
    level: "int" = 0

@hookimpl
def tenbuf_ops():
    return [Negate]

@hookimpl
def tenbuf_passes():
    return [Pass("demo-nothing", "Does nothing.", lambda *_: None, Options)]
"""


@pytest.fixture
def cli(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    Path("a.mlir").write_text(NEGATE)
    Path("json.py").write_text(PLUGIN)

    def call(line, status=0):
        with pytest.raises(SystemExit) as caught:
            main(line.split())
        printed = capfd.readouterr()
        assert caught.value.code == status, printed.err
        return printed.err if status else printed.out

    return call


@pytest.mark.parametrize("command", ["bufferize", "run", "check", "opt", "explain"])
def test_a_plugin_from_a_file(cli, command):
    assert "no plugin defines the dialect of 'demo.negate'" in cli(f"{command} a.mlir", 1)
    assert cli(f"{command} a.mlir --plugin json.py")


def test_the_list(cli):
    listed = {
        each["name"]: each for each in json.loads(cli("plugins --json --plugin json.py --no-plugin cf"))
    }
    assert "cf" not in listed and "scf.for" in listed["scf"]["ops"]
    assert listed["scf"]["distribution"] == "tenbuf" and listed["scf"]["version"]
    assert (listed["json"]["ops"], listed["json"]["passes"]) == (["demo.negate"], ["demo-nothing"])
    assert "json (not installed)\n  ops: demo.negate\n  passes: demo-nothing\n" in cli(
        "plugins --plugin json.py"
    )


def test_who_handles_an_op(cli):
    assert "bufferized by func (tenbuf " in cli("plugins func.call")
    assert json.loads(cli("plugins builtin.module --json"))["bufferized_by"] is None
    assert "did you mean 'scf.for'" in cli("plugins scf.fro", 1)


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        ("--no-plugin nobody", "there is no plugin 'nobody' to block"),
        ("--no-plugin func", "no plugin defines the dialect of 'func.func'"),
        ("--plugin missing.py", "plugin 'missing.py' failed to load: FileNotFoundError"),
        ("--plugin no_such_module", "plugin 'no_such_module' failed to load: ModuleNotFoundError"),
        ("--plugin ./a.mlir", "plugin './a.mlir' failed to load: SyntaxError"),
        ("--plugin json.py --plugin ./json.py", "registers the op 'demo.negate', as plugin 'json' already"),
    ],
)
def test_bad_plugins(cli, flags, complaint):
    assert complaint in cli(f"bufferize a.mlir {flags}", 1)


def test_an_installed_plugin_that_fails_to_import_can_be_blocked(cli, monkeypatch):
    record = Path("site/broken-1.0.dist-info")
    record.mkdir(parents=True)
    (record / "METADATA").write_text("Name: broken\nVersion: 1.0\n")
    (record / "entry_points.txt").write_text("[tenbuf]\nbroken = no_such_module\n")
    monkeypatch.syspath_prepend("site")
    assert "plugin 'broken' failed to load: ModuleNotFoundError" in cli("plugins", 1)
    assert "broken" not in cli("plugins --no-plugin broken")


def test_a_new_plugin_loads(cli):
    cli("new-plugin my-npu")
    assert "ops: my_npu.scale" in cli("plugins --plugin my-npu/src/tenbuf_my_npu/__init__.py")
    assert "my-npu: File exists" in cli("new-plugin my-npu", 1)


@pytest.mark.parametrize("name", ["../up", "Demo", "a.b", "9", "linalg", "math"])
def test_a_name_that_will_not_do(cli, name):
    assert name in cli(f"new-plugin {name}", 1)
    assert not Path(name).exists()
