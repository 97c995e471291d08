"""LALR tables by their grammar. Building a wheel fills this in, so that no start waits for lark.

Without them, `tenbuf bufferize` takes 27% longer on the models.
"""

from typing import Any

TABLES: dict[str, Any] = {}
