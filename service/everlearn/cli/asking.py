"""Commands that put a version to work."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import RenderableType

from everlearn.cli import options
from everlearn.cli.following import conclude, finish
from everlearn.cli.options import AtVersion, ModelName, Url, connect
from everlearn.cli.output import AsJson, ExitCode, count, line, note, show, table
from everlearn.cli.progress import progress_bar
from everlearn.domain.text import spreadsheet_cell

if TYPE_CHECKING:
    from everlearn.domain.predictions import Classification, Failure

app = typer.Typer()
command = app.command(rich_help_panel="Use")

_CSV_HEADERS = ("file", "version", "label", "task", "score", "unknown", "others", "error")

Csv = Annotated[
    Path | None,
    typer.Option("--csv", dir_okay=False, help="Write a row for each image to this file."),
]


@command
def classify(
    model: ModelName,
    images: Annotated[list[str], typer.Argument(metavar="IMAGES...", help="Files or folders.")],
    tasks: Annotated[
        list[str] | None, typer.Option("--task", help="Only this task's labels. Repeatable.")
    ] = None,
    labels: Annotated[
        list[str] | None, typer.Option("--label", help="A label, learned or not. Repeatable.")
    ] = None,
    prompt: options.Prompt = None,
    top_k: Annotated[int, typer.Option(min=1, help="How many labels to give for each.")] = 1,
    version: AtVersion = "head",
    csv_file: Csv = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Classify images, or whole folders into a CSV."""
    from everlearn.domain.predictions import Failure

    files, remote = list(_files(images)), connect(url).model(model)
    _check_folder_of(csv_file)
    with progress_bar(quiet=len(files) < 10) as on_progress:
        reply = remote.classify_many(
            files,
            on_progress,
            task=tasks or (),
            labels=labels or (),
            prompt=prompt,
            top_k=top_k,
            version=version,
        )
    named = list(zip(map(typer.format_filename, files), reply.results, strict=True))
    results = [{"file": file, **dict(result)} for file, result in named]
    failed = [(file, result) for file, result in named if isinstance(result, Failure)]
    good = [(file, result) for file, result in named if not isinstance(result, Failure)]
    if csv_file:
        rows = (_csv_row(file, reply.version, result) for file, result in named)
        _write_csv(csv_file, _CSV_HEADERS, rows)
    for_people = f"Wrote {count(len(named), 'row')} to {csv_file}." if csv_file else _labels(good)
    show(as_json, {**dict(reply), "results": results}, for_people)
    for file, failure in failed:
        note(f"Error: {file}: {failure.error.message}", "red")
    if failed:
        raise typer.Exit(ExitCode.FAILED if good else ExitCode.BAD_INPUT)


@command
def ask(
    model: ModelName,
    media: Annotated[str, typer.Argument(metavar="FILE", help="An image or a clip.")],
    questions: Annotated[list[str], typer.Argument(metavar="QUESTIONS...", help="One or more.")],
    choices: Annotated[
        list[str] | None, typer.Option("--choice", help="An answer to choose from. Repeatable.")
    ] = None,
    version: AtVersion = "head",
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Ask questions about an image or a clip."""
    from everlearn.domain.predictions import Failure

    remote = connect(url).model(model)
    reply = remote.ask_many(media, questions, choices=choices or (), version=version)
    rows = [
        (question, line(result.error.message, "red"), None)
        if isinstance(result, Failure)
        else (question, result.answer, f"{result.score:.0%}")
        for question, result in zip(questions, reply.results, strict=True)
    ]
    show(as_json, reply, table(["Question", "Answer", "Sure"], rows))
    if any(isinstance(result, Failure) for result in reply.results):
        raise typer.Exit(ExitCode.FAILED)


@command
def evaluate(
    model: ModelName,
    data: Annotated[str, typer.Argument(metavar="DATA", help="A labelled folder or archive.")],
    task: Annotated[
        str | None, typer.Option(help="Classify among this task's labels, not the data's own.")
    ] = None,
    prompt: options.Prompt = None,
    version: AtVersion = "head",
    columns: options.Columns = None,
    csv_file: Csv = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Score a version on labelled data, without learning it."""
    client = connect(url)
    _check_folder_of(csv_file)
    with progress_bar() as on_progress:
        job = client.model(model).evaluate(
            data,
            version=version,
            task=task,
            prompt=prompt,
            columns=options.pairs(columns),
            wait=False,
            on_progress=on_progress,
        )
    job = finish(client, job)
    if csv_file and job.report and job.report.evaluation:
        fields = ["source", "question", "target", "predicted", "confidence", "credit"]
        outcomes = job.report.evaluation.predictions
        _write_csv(csv_file, fields, ([getattr(o, field) for field in fields] for o in outcomes))
    conclude(client, job, as_json)


def _files(names: Iterable[str]) -> Iterator[Path]:
    from everlearn.client.media import existing, walk

    for path in map(existing, names):
        yield from walk(path) if path.is_dir() else [path]


def _labels(named: Iterable[tuple[str, "Classification"]]) -> RenderableType:
    rows = [
        (file, r.label, r.task, f"{r.score:.0%}", "unknown" if r.unknown else None, _others(r))
        for file, r in named
    ]
    return table(["File", "Label", "Task", "Sure", "Note", "Others"], rows)


def _csv_row(file: str, version: int, result: "Classification | Failure") -> Sequence[object]:
    from everlearn.domain.predictions import Failure

    if isinstance(result, Failure):
        return file, version, None, None, None, None, None, result.error.message
    score = round(result.score, 6)
    return file, version, result.label, result.task, score, result.unknown, _others(result), None


def _others(result: "Classification") -> str | None:
    return ", ".join(f"{other.label} {other.score:.0%}" for other in result.top[1:]) or None


def _check_folder_of(csv_file: Path | None) -> None:
    """Before the work, so that none of it is lost to a slip in the path."""
    if csv_file and not csv_file.parent.is_dir():
        raise typer.BadParameter(f"There is no folder {str(csv_file.parent)!r} for the CSV.")


def _write_csv(path: Path, headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(headers)
        writer.writerows(map(spreadsheet_cell, row) for row in rows)
