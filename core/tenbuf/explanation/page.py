"""An explanation as one web page. All that comes from the input travels as JSON, and is shown as text."""

from __future__ import annotations

import json
from base64 import b64encode
from hashlib import sha256
from importlib.resources import files
from string import Template
from typing import Any

from tenbuf.explanation.data import as_data
from tenbuf.explanation.model import Report

MAX_LINE = 400  # A model's weights may make a line of many megabytes.

# The files in assets/ that make up the script. They share one scope, and run in this order.
SCRIPTS = (
    *("util", "dom", "list"),  # tools
    *("amounts", "model", "stacking"),  # the report
    *("state", "actions"),  # what is shown, and how that changes
    *("axes", "timeline", "gestures", "tables", "search", "budget", "details", "code"),  # views
    *("toolbar", "sizes"),
    "main",
)


def as_html(explanation: Report) -> str:
    script = "\n".join(['"use strict";', *(_asset(f"{name}.js") for name in SCRIPTS)])
    return Template(_asset("page.html")).substitute(
        style=_asset("page.css"),
        script=script,
        digest=b64encode(sha256(script.encode()).digest()).decode(),
        data=json.dumps(_page_data(explanation), separators=(",", ":")).replace("<", "\\u003c"),
    )


def _asset(name: str) -> str:
    return files(__package__).joinpath("assets").joinpath(name).read_text("utf-8")


def _page_data(explanation: Report) -> dict[str, Any]:
    data = as_data(explanation)
    for record, profile in zip(data["profiles"], explanation.profiles, strict=True):
        record["lines"] = profile.lines
    for record, advice in zip(data["advice"], explanation.advice, strict=True):
        # The page puts in the new peak at the sizes that the user types.
        record["around"] = advice.message.split(f"to {advice.peak.as_bytes}", 1)
    texts = {"source": _lines(explanation.source), "output": _lines(explanation.output)}
    return {**data, **texts, "origins": explanation.origins}


def _lines(text: str) -> list[str]:
    return [line[:MAX_LINE] + "\u2026" * (len(line) > MAX_LINE) for line in text.rstrip().split("\n")]
