"""An explanation as plain data. Outside `findings`, one of those is given by its position."""

from __future__ import annotations

import json
from dataclasses import fields, is_dataclass
from typing import Any

from tenbuf.explanation.amounts import Amount
from tenbuf.explanation.model import Finding, Report
from tenbuf.locations import Location

VERSION = 1


def as_data(explanation: Report) -> dict[str, Any]:
    numbers = {finding: number for number, finding in enumerate(explanation.findings)}

    def record(item: Any) -> dict[str, Any]:
        found = {field.name: getattr(item, field.name) for field in fields(item) if field.repr}
        amounts = {name: each for name, each in found.items() if isinstance(each, Amount)}
        trees = {name: each.expression for name, each in amounts.items() if each.expression != each.value}
        return {name: plain(each) for name, each in found.items()} | ({"expressions": trees} if trees else {})

    def plain(item: Any) -> Any:
        if isinstance(item, Finding):
            return numbers[item] if item in numbers else record(item)
        if isinstance(item, Amount):
            return item.formula if item.value is None else item.value
        if isinstance(item, Location):
            return {"line": item.line, "column": item.column}
        if type(item) is tuple:
            return list(map(plain, item))
        return record(item) if is_dataclass(item) else item

    return {
        "version": VERSION,
        **record(explanation),
        "findings": list(map(record, explanation.findings)),
        "warnings": [
            {"severity": each.severity, "message": each.message, "location": plain(each.location)}
            for each in explanation.warnings
        ],
    }


def as_json(explanation: Report) -> str:
    return json.dumps(as_data(explanation)) + "\n"
