"""The regular expressions mean the same on every supported Python."""

import json
import re
import subprocess
import sys
from re import _parser

import pytest

from tenbuf.text.scanning import skip_blanks, skip_brackets

LIST_PATTERNS = """
import importlib, json, pkgutil, re
from importlib.metadata import entry_points

patterns, compile = set(), re.compile
re.compile = lambda pattern, flags=0: patterns.add(pattern) or compile(pattern, flags)
for name in ["tenbuf", *(each.module for each in entry_points(group="tenbuf"))]:
    for module in pkgutil.walk_packages(importlib.import_module(name).__path__, name + "."):
        if module.name != "tenbuf.xdsl":
            importlib.import_module(module.name)
print(json.dumps([each for each in patterns if isinstance(each, str)]))
"""
ONE_STEP = {_parser.LITERAL, _parser.NOT_LITERAL, _parser.IN, _parser.ANY, _parser.ATOMIC_GROUP}


def repeats_a_plain_group(node):
    """Whether a parsed pattern has a possessive repeat of a group that is not atomic."""
    if not isinstance(node, tuple | list | _parser.SubPattern):
        return False
    if len(node) and node[0] is _parser.POSSESSIVE_REPEAT:
        body = node[1][2]
        if len(body) != 1 or body[0][0] not in ONE_STEP:
            return True
    return any(map(repeats_a_plain_group, node))


def test_a_group_under_a_possessive_repeat_is_atomic():
    """Python before 3.11.5 matches any other wrongly, and later ones would not show it."""
    assert repeats_a_plain_group(_parser.parse("x|(y(?:ab?c)*+)"))
    assert re.match("(?>ab?c)*+", "aca")[0] == "ac"
    done = subprocess.run([sys.executable, "-c", LIST_PATTERNS], capture_output=True, check=True)
    patterns = json.loads(done.stdout)
    assert any("(?>" in each for each in patterns)
    assert [each for each in patterns if repeats_a_plain_group(_parser.parse(each))] == []


@pytest.mark.parametrize("group", ["{maps = [#map, #map]}", "(a, (b, [c]))", "<a<b c>, !d<e>>", "[a / b]"])
def test_a_group_that_only_starts_simply_is_skipped_whole(group):
    assert skip_brackets(group + "]})>", 0) == len(group)


def test_one_slash_is_no_comment():
    assert skip_blanks(" // a\n /b", 0) == len(" // a\n ")
