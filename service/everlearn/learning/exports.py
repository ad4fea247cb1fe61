"""A version, or one task's expert, as a file to take away."""

from pathlib import Path
from zipfile import ZipFile

from everlearn.domain.edits import Export
from everlearn.domain.errors import BadInput, Gone
from everlearn.domain.reports import File
from everlearn.domain.versions import Build
from everlearn.learning.edits import find_task
from everlearn.learning.run import JobRun
from everlearn.learning.shelf import read_course
from everlearn.storage import Blobs


def export(work: Export, model: str, version: Build, run: JobRun, blobs: Blobs) -> File:
    run.progress("exporting", 0)
    file, stem = run.scratch / "export", f"{model}-v{work.version}"
    if work.task:
        name = f"{stem}-{work.task}.safetensors"
        _write_expert(work.task, version, run, blobs, file)
    else:
        form = work.form or run.kind.export_forms[0]
        name = f"{stem}-{form}.zip"
        _write_model(form, model, work.version, version, run, file)
    size = file.stat().st_size
    return File(name=name, blob=blobs.put_file(file), size=size)


def _write_expert(task: str, version: Build, run: JobRun, blobs: Blobs, file: Path) -> None:
    course = read_course(blobs, version.plan)
    find_task(course, task)
    stored = run.steps.take(version.steps)
    if not stored.keys() >= set(version.steps):
        raise Gone("This version's experts were pruned. Use another version, or restore a backup.")
    run.kind.export_expert(course, [stored[key] for key in version.steps], task, file)


def _write_model(
    form: str, model: str, number: int, version: Build, run: JobRun, file: Path
) -> None:
    if form not in run.kind.export_forms:
        forms = " or ".join(run.kind.export_forms)
        raise BadInput(f"A {version.recipe.kind} model has no format {form!r}. Ask for {forms}.")
    folder = run.scratch / form
    folder.mkdir()
    facts = version.model_dump(mode="json", include={"recipe", "runtime", "tasks", "metrics"})
    run.kind.export(version.state, form, {"model": model, "version": number, **facts}, folder)
    members = sorted(member for member in folder.rglob("*") if member.is_file())
    # Weights hardly compress, so they are stored as they are.
    with ZipFile(file, "w", strict_timestamps=False) as bundle:
        for done, member in enumerate(members):
            run.progress("packing", done / len(members))
            bundle.write(member, member.relative_to(folder))
