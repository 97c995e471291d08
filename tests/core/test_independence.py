"""The core names no op or attribute of any dialect but builtin. import-linter holds its imports."""

import ast
import re
from pathlib import Path

import pytest

import tenbuf

SOURCES = sorted((Path(__file__).parents[2] / "core" / "tenbuf").rglob("*.py"))
DIALECTS = tenbuf.Context().dialects - {"builtin", "tenbuf"}
# A name before a parenthesis is the anchor of a sample pipeline, in a help text.
QUALIFIED = re.compile(rf"(?<![\w./])(?:{'|'.join(DIALECTS)})\.[a-z_]++(?!\()|tenbuf\.in_argument")
# The attributes of MLIR's builtin interfaces: for symbols, for functions, and for offsets, sizes and strides.
INTERFACE_ATTRIBUTES = {
    *("sym_name", "sym_visibility"),
    *("function_type", "arg_attrs", "res_attrs"),
    *("static_offsets", "static_sizes", "static_strides"),
}


def is_text(node):
    return isinstance(node, ast.Constant) and isinstance(node.value, str)


def lookup(node):
    """The table and the key of `table[key]`, `table.get(key)` or `key in table`."""
    match node:
        case ast.Subscript(table, key) | ast.Compare(key, [ast.In() | ast.NotIn()], [table]):
            return table, key
        case ast.Call(ast.Attribute(table, "get" | "pop"), [key, *_]):
            return table, key
    return None, None


def dialect_names(source):
    """Docstrings and comments may give examples, so they do not count."""
    nodes = list(ast.walk(ast.parse(source)))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    texts = [node.value for node in nodes if is_text(node) and node not in docstrings]
    keys = {
        key.value
        for table, key in map(lookup, nodes)
        if is_text(key) and ast.unparse(table).endswith(("attrs", "properties"))
    }
    return {name for text in texts for name in QUALIFIED.findall(text)} | (keys - INTERFACE_ATTRIBUTES)


def test_the_core_names_no_dialect():
    assert len(SOURCES) > 100
    found = {path.name: names for path in SOURCES if (names := dialect_names(path.read_text()))}
    assert found == {}


@pytest.mark.parametrize(
    "source",
    [
        'op.name == "memref.alloc"',
        'op.attrs["reassociation"]',
        'op.attrs.get("initial_value")',
        '"callee" in kind.properties',
    ],
)
def test_such_a_name_would_be_found(source):
    assert dialect_names(source)
