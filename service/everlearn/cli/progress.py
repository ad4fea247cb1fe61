"""Progress on stderr: a bar on a terminal, and a line for each stage in a log."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from everlearn.cli.output import note, stderr
from everlearn.domain.text import printable

if TYPE_CHECKING:
    from everlearn.client.progress import OnProgress, Progress


@contextmanager
def progress_bar(quiet: bool = False) -> Iterator["OnProgress"]:
    from rich import progress

    bar = progress.Progress(
        progress.SpinnerColumn(),
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        console=stderr,
        transient=True,
        disable=quiet or not stderr.is_terminal,
    )
    task = bar.add_task("", visible=False)
    stage = notice = None

    def update(now: "Progress") -> None:
        nonlocal stage, notice
        if now.stage != stage:
            bar.reset(task, description=printable(now.stage), total=1, visible=True)
            if not quiet and not stderr.is_terminal:
                note(f"{now.stage}...")
        if now.notice and now.notice != notice:
            note(now.notice, "yellow")
        bar.update(task, completed=now.fraction)
        stage, notice = now.stage, now.notice

    with bar:
        yield update
