"""Writes the LALR tables of the tenbuf in the working directory into the module that is named."""

import sys
from pathlib import Path

sys.path.insert(0, "")

from tenbuf.text import affine_grammar, composites, format_grammar

grammars = (affine_grammar.GRAMMAR, composites.GRAMMAR, format_grammar.GRAMMAR)
with Path(sys.argv[1]).open("a", encoding="utf-8") as module:
    print(f"TABLES.update({ {grammar.text: grammar.table() for grammar in grammars}!r})", file=module)
