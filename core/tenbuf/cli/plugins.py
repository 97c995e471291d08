"""`tenbuf plugins`."""

import textwrap
from typing import Annotated, Any

import typer

from tenbuf.bufferization.pipeline import pipeline
from tenbuf.cli import options
from tenbuf.cli.files import STANDARD, write_text
from tenbuf.errors import OptionError
from tenbuf.plugins.context import Context
from tenbuf.plugins.loading import Plugin

WIDTH = 100
ROLES = {"defined_by": "op", "bufferized_by": "interface", "given_a_meaning_by": "meaning"}


@options.with_groups
def plugins(
    op: Annotated[
        str | None, typer.Argument(metavar="[OP]", help="Say who handles this op.", show_default=False)
    ] = None,
    steps: Annotated[bool, typer.Option("--steps", help="List the steps of `bufferize`, in order.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    *,
    context: Context,
) -> None:
    """List the plugins, with their ops and passes."""
    import json

    if steps and op is not None:
        raise typer.BadParameter("it takes no OP", param_hint="--steps")
    if steps:
        rows = _steps(context)
        text = json.dumps(rows, indent=2) if as_json else _spell_table(rows)
    elif op is None:
        listed = [_describe(plugin) for plugin in context.plugins]
        text = json.dumps(listed, indent=2) if as_json else "\n".join(map(_spell_plugin, listed))
    else:
        handlers = _handlers(context, op)
        text = json.dumps({"op": op, **handlers}, indent=2) if as_json else _spell_handlers(op, handlers)
    write_text(STANDARD, text + "\n")


def _release(plugin: Plugin) -> dict[str, Any]:
    origin = plugin.distribution
    return {"name": plugin.name, "distribution": origin and origin.name, "version": origin and origin.version}


def _describe(plugin: Plugin) -> dict[str, Any]:
    literals = sorted(each.sigil + each.name for each in plugin.literals)
    return {
        **_release(plugin),
        "ops": sorted(kind.name for kind in plugin.ops),
        "interfaces": sorted(plugin.interfaces),
        "meanings": sorted(plugin.meanings),
        "types": [name for name in literals if name[0] == "!"],
        "attributes": [name for name in literals if name[0] == "#"],
        "steps": [step.name for step in plugin.steps],
        "passes": sorted(each.name for each in plugin.passes),
    }


def _steps(context: Context) -> list[dict[str, str]]:
    owners = {step.name: plugin.name for plugin in context.plugins for step in plugin.steps}
    return [
        {
            "stage": step.phase.name,
            "step": step.name,
            "plugin": owners.get(step.name, "core"),
            "summary": step.summary,
        }
        for step in pipeline(context)
    ]


def _spell_table(rows: list[dict[str, str]]) -> str:
    widths = {key: max(len(row[key]) for row in rows) for key in rows[0]}
    return "\n".join("  ".join(row[key].ljust(widths[key]) for key in row).rstrip() for row in rows)


def _handlers(context: Context, op: str) -> dict[str, Any]:
    releases = {str(plugin): _release(plugin) for plugin in context.plugins}
    core = {"name": "the core", "distribution": "tenbuf", "version": None}
    providers = {role: context.providers.get((table, op)) for role, table in ROLES.items()}
    if not any(providers.values()):
        raise OptionError(context.explain_unknown(op))
    return {role: provider and releases.get(provider, core) for role, provider in providers.items()}


def _spell_release(release: dict[str, Any]) -> str:
    origin = " ".join(filter(None, (release["distribution"], release["version"])))
    return f"{release['name']} ({origin or 'not installed'})"


def _spell_plugin(described: dict[str, Any]) -> str:
    lists = [f"{key}: {' '.join(names)}" for key, names in described.items() if names and type(names) is list]
    wrapper = textwrap.TextWrapper(WIDTH, "  ", "    ", break_on_hyphens=False, break_long_words=False)
    return "\n".join([_spell_release(described), *map(wrapper.fill, lists)])


def _spell_handlers(op: str, handlers: dict[str, Any]) -> str:
    lines = [f"  {role.replace('_', ' ')} {_spell_release(who)}" for role, who in handlers.items() if who]
    return "\n".join([op, *lines])
