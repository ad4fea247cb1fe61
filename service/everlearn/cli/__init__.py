"""The `everlearn` command. Each command imports what it needs late, so that `--help` is quick."""

from typing import Annotated

import typer

from everlearn import __version__
from everlearn.cli import asking, bench, jobs, models, review, teaching, versions, weights
from everlearn.cli.errors import Commands
from everlearn.cli.site import site_app

app = typer.Typer(cls=Commands, no_args_is_help=True, pretty_exceptions_enable=False)
for commands in (models, teaching, asking, review, bench, versions, weights):
    app.add_typer(commands.app)
app.add_typer(jobs.app, name="jobs", rich_help_panel="Teach")
app.add_typer(site_app)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"everlearn {__version__}")
        raise typer.Exit


@app.callback()
def everlearn(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version)
    ] = False,
) -> None:
    """Teach vision-language models new tasks without forgetting the old ones."""
