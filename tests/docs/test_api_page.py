"""docs/api.md is generated from the source's docstrings. Run this file to write it anew."""

import ast
import re
from functools import cache
from importlib import import_module
from pathlib import Path

import pytest

from tenbuf.ir.signature import CONSTRAINTS

ROOT = Path(__file__).parents[2]
PAGE = ROOT / "docs" / "api.md"
SURFACES = ("tenbuf.api", "tenbuf.api.analysis", "tenbuf.api.sizes", "tenbuf.api.footprint")
HEAD = """# API reference

A plugin imports from `tenbuf.api`; [plugins.md](plugins.md) shows how. Most ops need only the first group
of names, and the [members of `OpDef`](#the-members-of-opdef). Passes that move ops or manage memory also use
`tenbuf.api.analysis`, `tenbuf.api.sizes` and `tenbuf.api.footprint`. The [notations](#notations) of
constraints, formats and the interpreter's values come last.
`python tests/docs/test_api_page.py` generates this page.
"""
MODULES = {
    "memory": "Checked memory. `elements` reads a tensor or a memref; `updatable` gives the array to write.",
    "np": "NumPy, imported on first use.",
    "dense": "Constants as NumPy arrays, and `dtype_of` a type.",
    "dma": "`start` and `wait`, for the `evaluate` of an op that transfers memory.",
    "tasks": "`start`, `wait`, `captured` and `Future`, for the `evaluate` of an op that runs as a task.",
}
MEMBERS = {
    "The members of `OpDef`": {
        "tenbuf.ir.definition": ["Structure", "Effects", "ControlFlow", "Folding"],
        "tenbuf.text.syntax": ["Syntax"],
        "tenbuf.interpreter.machine": ["Semantics"],
    },
    "The hooks of the interface": {"tenbuf.api": ["BufferizableOpInterface", "Bufferizable"]},
    "What the hooks are given": {
        "tenbuf.api": [
            "Operation",
            "Value",
            "Block",
            "Builder",
            "Rewriter",
            "Run",
            "Machine",
            "Printer",
            "Parser",
        ],
        "tenbuf.text.cursor": ["Cursor"],
    },
}


@cache
def source(module):
    path = ROOT / "core" / module.replace(".", "/")
    return (path / "__init__.py" if path.is_dir() else path.with_suffix(".py")).read_text()


@cache
def statements(module):
    return ast.parse(source(module)).body


def defined_name(node):
    match node:
        case ast.ClassDef(name) | ast.FunctionDef(name):
            return name
        case ast.Assign([ast.Name(name), *_]) | ast.AnnAssign(ast.Name(name)):
            return name


def is_public(name):
    return name and not name.startswith("_")


def definition(module, name):
    """The module that defines a name, and the statement if it has one of its own."""
    for node in statements(module):
        if defined_name(node) == name:
            return module, node
        if isinstance(node, ast.ImportFrom) and name in [alias.name for alias in node.names]:
            return definition(node.module, name)
    return module, None


def summary(module, node):
    """The first paragraph of a docstring, or the comment after an assignment."""
    if isinstance(node, ast.ClassDef | ast.FunctionDef):
        return " ".join((ast.get_docstring(node) or "").split("\n\n")[0].split())
    return source(module).split("\n")[node.end_lineno - 1].partition("  # ")[2]


def parameters(function):
    arguments = re.sub(r"^(self|cls)(, |$)", "", ast.unparse(function.args))
    return f"({arguments})"


def spelling(name, node):
    """A name with its signature, or with the cases of an enum."""
    if isinstance(node, ast.FunctionDef):
        is_property = any("property" in ast.unparse(each) for each in node.decorator_list)
        result = ast.unparse(node.returns)
        return f"{name}: {result}" if is_property else f"{name}{parameters(node)} -> {result}"
    if not isinstance(node, ast.ClassDef):
        return name
    bases, members = set(map(ast.unparse, node.bases)), {defined_name(each): each for each in node.body}
    fields = [
        each
        for each, member in members.items()
        if is_public(each) and not isinstance(member, ast.FunctionDef)
    ]
    if bases & {"Enum", "IntEnum", "Flag"}:
        return f"{name}: {', '.join(fields)}"
    if "NamedTuple" in bases or any("dataclass" in ast.unparse(each) for each in node.decorator_list):
        return f"{name}({', '.join(fields)})"
    constructor = members.get("__new__") or members.get("__init__")
    return name + (parameters(constructor) if constructor else "")


def entry(module, name, node):
    text = summary(module, node) if node else MODULES[name]
    return f"- `{spelling(name, node)}`" + (f": {text}" if text else "")


def groups(surface):
    """The names of `__all__`, under the comments that head them."""
    listed = source(surface).partition("__all__ = [")[2]
    return {title: re.findall(r'"(\w+)"', names) for title, names in re.findall(r"# (.*)\n([^#]+)", listed)}


def members(module, name):
    module, node = definition(module, name)
    public = [each for each in node.body if is_public(defined_name(each))]
    entries = [entry(module, defined_name(each), each) for each in public]
    return [f"### `{name}`", ast.get_docstring(node), "\n".join(entries)]


def notations():
    def docstring(module):
        return ast.get_docstring(ast.Module(statements(module), [])).partition("\n\n")[2]

    return [
        "## Notations",
        "### Constraints",
        "A group of `operands` or `results` may have one of these, or several joined by `|`:",
        ", ".join(f"`{name}`" for name in CONSTRAINTS) + ", or a dialect's type such as `!async.token`.",
        "### Formats",
        f"```text\n{docstring('tenbuf.text.formats')}\n```",
        "### Values in `evaluate`",
        docstring("tenbuf.interpreter.machine"),
    ]


def page():
    parts = [HEAD.rstrip()]
    for surface in SURFACES:
        parts.append(f"## `{surface}`")
        for title, names in groups(surface).items():
            found = [(name, *definition(surface, name)) for name in names]
            if names:
                parts += [
                    f"### {title}",
                    "\n".join(entry(module, name, node) for name, module, node in found),
                ]
    for title, classes in MEMBERS.items():
        parts.append(f"## {title}")
        parts += [
            part for module, names in classes.items() for name in names for part in members(module, name)
        ]
    return "\n\n".join(filter(None, [*parts, *notations()])) + "\n"


def test_the_page_is_current():
    assert PAGE.read_text() == page(), f"run `python {__file__}`"


@pytest.mark.parametrize("surface", SURFACES)
def test_each_name_is_in_one_group(surface):
    imported = [
        alias.name for node in statements(surface) if isinstance(node, ast.ImportFrom) for alias in node.names
    ]
    grouped = [name for names in groups(surface).values() for name in names]
    assert grouped == import_module(surface).__all__
    assert sorted(grouped) == sorted(imported)


if __name__ == "__main__":
    PAGE.write_text(page())
