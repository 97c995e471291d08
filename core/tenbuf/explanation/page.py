"""An explanation as one web page. All that comes from the input travels as JSON, and is shown as text."""

from __future__ import annotations

import json
from base64 import b64encode
from hashlib import sha256
from importlib.resources import files
from string import Template
from typing import Any

from tenbuf.explanation.data import as_data
from tenbuf.explanation.model import Holding, Report
from tenbuf.explanation.text import spell_cost

MAX_LINE = 400  # A model's weights may make a line of many megabytes.


def as_html(explanation: Report) -> str:
    template, style, script = (
        files(__package__).joinpath(f"page.{suffix}").read_text("utf-8") for suffix in ("html", "css", "js")
    )
    data = json.dumps(_page_data(explanation), separators=(",", ":")).replace("<", "\\u003c")
    digest = b64encode(sha256(script.encode()).digest()).decode()
    return Template(template).substitute(style=style, script=script, digest=digest, data=data)


def _page_data(explanation: Report) -> dict[str, Any]:
    data = as_data(explanation)
    for record, finding in zip(data["findings"], explanation.findings, strict=True):
        record.update(cost=finding.cost.as_bytes, detail=spell_cost(finding))
    for record, group in zip(data["groups"], explanation.groups, strict=True):
        record["cost"] = group.cost.as_bytes
    for record, profile in zip(data["profiles"], explanation.profiles, strict=True):
        record.update(
            lines=profile.lines, peak=profile.peak.as_bytes, is_static=profile.peak.value is not None
        )
        _weigh(record["holdings"], profile.holdings)
    totals = {name: getattr(explanation, name).as_bytes for name in ("allocated", "copied", "peak")}
    texts = {"source": _lines(explanation.source), "output": _lines(explanation.output)}
    return {**data, **totals, **texts, "origins": explanation.origins}


def _weigh(records: list[dict[str, Any]], holdings: tuple[Holding, ...]) -> None:
    for record, holding in zip(records, holdings, strict=True):
        record.update(size=holding.size.as_bytes, bytes=holding.size.estimate)
        _weigh(record["parts"], holding.parts)


def _lines(text: str) -> list[str]:
    return [line[:MAX_LINE] + "\u2026" * (len(line) > MAX_LINE) for line in text.rstrip().split("\n")]
