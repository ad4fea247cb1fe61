"""The command that compares methods."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

from everlearn.cli.output import AsJson, show

app = typer.Typer()


@app.command(rich_help_panel="Review")
def bench(
    stream: Annotated[
        Path, typer.Argument(metavar="STREAM", exists=True, dir_okay=False, help="A YAML recipe.")
    ],
    out: Annotated[Path, typer.Option(help="The folder for the results.")] = Path("bench-results"),
    data: Annotated[
        Path | None, typer.Option(help="The folder that the recipe's paths start from.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Compare methods on a stream of tasks, on this machine."""
    from everlearn.bench import run_bench
    from everlearn.settings import Settings

    with redirect_stdout(sys.stderr if as_json else sys.stdout):
        files = run_bench(stream, out, data, Settings())
    show(as_json, {"files": files}, *(f"Wrote {file}" for file in files))
