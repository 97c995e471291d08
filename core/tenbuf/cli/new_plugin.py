"""`tenbuf new-plugin`."""

import re
from pathlib import Path
from string import Template
from typing import Annotated

import typer

from tenbuf.cli import options
from tenbuf.cli.files import STANDARD, write_text
from tenbuf.cli.job import make_context
from tenbuf.errors import OptionError

TEMPLATES = Path(__file__).with_name("template")
FILES = {
    "pyproject.toml": "pyproject.toml",
    "README.md": "README.md",
    "plugin.py": "src/tenbuf_$dialect/__init__.py",
    "test_plugin.py": "tests/test_$dialect.py",
}


def new_plugin(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The dialect's name, and the new folder's.")],
    plugins: options.Plugins = None,
    blocked: options.Blocked = None,
) -> None:
    """Write a plugin package, with one op and its tests, into ./NAME."""
    if not re.fullmatch(r"[a-z][a-z0-9]*([_-][a-z0-9]+)*", name):
        raise OptionError(f"{name!r} cannot name a dialect; use lowercase words, such as 'demo' or 'my_npu'")
    dialect, context = name.replace("-", "_"), make_context(plugins, blocked)
    if dialect in context.dialects or any(plugin.name == dialect for plugin in context.plugins):
        raise OptionError(f"the name '{dialect}' is taken; `tenbuf plugins` lists those in use")
    words = {"folder": name, "dialect": dialect, "distribution": f"tenbuf-{name.replace('_', '-')}"}
    Path(name).mkdir()
    for template, target in FILES.items():
        path = Path(name, Template(target).substitute(words))
        path.parent.mkdir(parents=True, exist_ok=True)
        text = (TEMPLATES / f"{template}.in").read_text("utf-8")
        path.write_text(Template(text).substitute(words), "utf-8")
    write_text(STANDARD, f"Wrote ./{name}. Next:\n  pip install ./{name} pytest\n  pytest {name}\n")
