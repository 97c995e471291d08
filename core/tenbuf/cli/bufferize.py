"""`tenbuf bufferize`."""

from tenbuf.cli import contexts, options
from tenbuf.cli.files import STANDARD
from tenbuf.cli.job import bufferize_file, make_context


def bufferize(
    file: options.File,
    output: options.Output = STANDARD,
    donate: options.Donate = None,
    allow_unknown_ops: options.AllowUnknownOps = False,
    arena: options.Arena = False,
    hoist_padding: options.HoistPadding = False,
    plugins: contexts.Plugins = None,
    blocked: contexts.Blocked = None,
    version: options.Version = False,
) -> None:
    """Turn a tensor program into a memref program."""
    chosen = options.bufferize_options(donate, allow_unknown_ops, arena, hoist_padding)
    bufferize_file(file, output, context=make_context(plugins, blocked), **chosen)
