"""LALR tables by their grammar. Building a wheel fills this in, so that no start waits for lark."""

from typing import Any

TABLES: dict[str, Any] = {}
