"""`tenbuf bufferize`."""

import gc

import tenbuf
from tenbuf.cli import contexts, options
from tenbuf.cli.files import STANDARD, display_name, read_text, report, write_text
from tenbuf.cli.progress import status_line
from tenbuf.limits import bulk_work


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
    context = contexts.make_context(plugins, blocked)
    text = read_text(file)
    with bulk_work, status_line("bufferizing") as progress:
        module = tenbuf.bufferize(text, filename=display_name(file), context=context, **chosen)
        progress("printing")
        text = str(module)
        gc.freeze()  # The process is about to end; collecting a large program first would only cost time.
    report(module.warnings)
    write_text(output, text)
