"""Commands that list versions and choose the one that is served."""

from typing import TYPE_CHECKING, Annotated

import typer

from everlearn.cli import reports
from everlearn.cli.options import Limit, ModelName, Url, connect, first
from everlearn.cli.output import AsJson, facts, line, show, table

if TYPE_CHECKING:
    from everlearn.domain.versions import Model, MovedModel, Version

app = typer.Typer()
command = app.command(rich_help_panel="Versions")

ExpectedHead = Annotated[int | None, typer.Option(help="Refuse, if the head is another version.")]


@command
def versions(
    model: ModelName,
    version: Annotated[
        str | None, typer.Argument(metavar="[VERSION]", help="Show this one.")
    ] = None,
    limit: Limit = 50,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """List the versions, or show one's scores and verdict."""
    remote = connect(url).model(model)
    info = remote.info()
    if version is not None:
        one = remote.version(version)
        about = facts(
            version=one.number,
            status=_status(one, info),
            parent=one.parent,
            change=_change(one),
            method=one.recipe.method,
            runtime=one.runtime,
            made=one.created_at,
        )
        show(as_json, one, about, "", *reports.scores(one.metrics), *reports.verdict(one.gate))
        return
    found = first(limit, remote.versions())
    rows = [
        (v.number, v.parent, v.metrics.average, v.metrics.forgetting, _status(v, info), _change(v))
        for v in found
    ]
    headers = ["Version", "Parent", "Average", "Forgetting", "Status", "Change"]
    show(as_json, found, table(headers, rows))


@command
def rollback(
    model: ModelName,
    version: Annotated[
        str | None, typer.Argument(metavar="[VERSION]", help="By default, the head's parent.")
    ] = None,
    expected_head: ExpectedHead = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Serve an earlier version, at once. Nothing is deleted."""
    _show_move(as_json, connect(url).model(model).rollback(version, expected_head=expected_head))


@command
def promote(
    model: ModelName,
    version: Annotated[str, typer.Argument(metavar="VERSION", help="A number, or an alias.")],
    force: Annotated[
        bool, typer.Option("--force", help="Even if that drops lessons which the head has.")
    ] = False,
    expected_head: ExpectedHead = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Serve a staged, held-back or undone version."""
    remote = connect(url).model(model)
    _show_move(as_json, remote.promote(version, force=force, expected_head=expected_head))


@command
def alias(
    model: ModelName,
    name: Annotated[str, typer.Argument(metavar="NAME", help="Such as 'stable'.")],
    version: Annotated[str, typer.Argument(metavar="[VERSION]", help="What it names.")] = "head",
    delete: Annotated[bool, typer.Option("--delete", help="Remove the alias.")] = False,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Name a version. The name works wherever a number does."""
    remote = connect(url).model(model)
    if delete:
        show(as_json, remote.delete_alias(name), f"Removed the alias {name}.")
    else:
        info = remote.set_alias(name, version)
        show(as_json, info, f"{name} is now version {info.aliases[name]} of {model}.")


@command
def history(model: ModelName, limit: Limit = 50, url: Url = None, as_json: AsJson = False) -> None:
    """List each move of the head: when, why and by whom."""
    moves = first(limit, connect(url).model(model).history())
    rows = [(move.at, move.previous, move.head, move.reason, move.by) for move in moves]
    show(as_json, moves, table(["When", "From", "To", "Why", "By"], rows))


def _show_move(as_json: bool, moved: "MovedModel") -> None:
    left = [f"Left behind in version {left.version}: {left.summary}" for left in moved.left_behind]
    show(as_json, moved, line(f"{moved.name} now serves version {moved.head}.", "green"), *left)


def _change(version: "Version") -> str:
    return version.change.summary if version.change else "The bare backbone"


def _status(version: "Version", model: "Model") -> str:
    marks = {
        "head": version.number == model.head,
        "held back": not version.gate.passed,
        "pruned": version.pruned,
    }
    aliases = (name for name, number in model.aliases.items() if number == version.number)
    return ", ".join([*filter(marks.get, marks), *aliases])
