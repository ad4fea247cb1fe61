"""Commands that change what a model knows. Each makes a version."""

from typing import Annotated, Literal

import typer

from everlearn.cli import options
from everlearn.cli.following import follow
from everlearn.cli.options import DryRun, ModelName, Promote, TaskName, Url, Wait, connect
from everlearn.cli.output import AsJson
from everlearn.cli.progress import progress_bar

app = typer.Typer()
command = app.command(rich_help_panel="Teach")


@command
def teach(
    model: ModelName,
    task: TaskName,
    data: Annotated[str, typer.Argument(metavar="DATA", help="A folder or an archive.")],
    append: options.Append = False,
    replace: options.Replace = False,
    prompt: options.Prompt = None,
    columns: options.Columns = None,
    queue: Annotated[
        Literal["cpu", "gpu"] | None, typer.Option(help="Leave it to workers of this sort.")
    ] = None,
    promote: Promote = True,
    dry_run: DryRun = False,
    wait: Wait = True,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Teach a task from a folder or an archive."""
    client = connect(url)
    with progress_bar() as on_progress:
        job = client.model(model).teach(
            task,
            data,
            mode=options.mode(append, replace),
            prompt=prompt,
            columns=options.pairs(columns),
            queue=queue,
            promote=promote,
            dry_run=dry_run,
            wait=False,
            on_progress=on_progress,
        )
    follow(client, job, wait, as_json)


@command
def correct(
    model: ModelName,
    task: TaskName,
    targets: Annotated[
        list[str],
        typer.Argument(metavar="ID=TARGET...", help="An example, and its right label or answer."),
    ],
    promote: Promote = True,
    dry_run: DryRun = False,
    wait: Wait = True,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Correct examples' labels or answers."""
    client, right = connect(url), options.pairs(targets)
    job = client.model(model).correct(task, right, promote=promote, dry_run=dry_run, wait=False)
    follow(client, job, wait, as_json)


@command
def rename(
    model: ModelName,
    task: TaskName,
    old: Annotated[list[str], typer.Argument(metavar="OLD...", help="One label, or several.")],
    new: Annotated[str, typer.Argument(metavar="NEW", help="The name that they get.")],
    promote: Promote = True,
    dry_run: DryRun = False,
    wait: Wait = True,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Rename a label, or merge several."""
    client, labels = connect(url), dict.fromkeys(old, new)
    remote = client.model(model)
    job = remote.rename_labels(task, labels, promote=promote, dry_run=dry_run, wait=False)
    follow(client, job, wait, as_json)


@command
def forget(
    model: ModelName,
    task: TaskName,
    examples: Annotated[
        list[str] | None,
        typer.Option("--example", metavar="ID", help="Forget only this example. Repeatable."),
    ] = None,
    promote: Promote = True,
    dry_run: DryRun = False,
    wait: Wait = True,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Take out a task or some examples, as if never taught."""
    client = connect(url)
    remote = client.model(model)
    if examples:
        job = remote.delete_examples(task, examples, promote=promote, dry_run=dry_run, wait=False)
    else:
        job = remote.forget(task, promote=promote, dry_run=dry_run, wait=False)
    follow(client, job, wait, as_json)
