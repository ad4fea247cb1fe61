"""Files to take away. A worker makes each one once, while the request waits."""

from contextlib import suppress
from uuid import UUID

from anyio import to_thread
from fastapi import Response
from starlette.responses import FileResponse

from everlearn import kinds
from everlearn.api import waiting
from everlearn.api.calls import Call, Reading
from everlearn.api.fields import ModelName, Reference, TaskName
from everlearn.api.guard import guarded
from everlearn.api.openapi import file_of
from everlearn.api.orders import new_order, submit, version_with
from everlearn.domain.edits import Export
from everlearn.domain.errors import BadInput, Conflict, EverlearnError, Gone, Unavailable
from everlearn.domain.jobs import Job

ZIP, BYTES = "application/zip", "application/octet-stream"

router = guarded("teach", tag="exports")


@router.get(
    "/models/{model}/versions/{version}/export", response_class=Response, responses=file_of(ZIP)
)
async def export_version(
    call: Reading, model: ModelName, version: Reference, format: str | None = None
) -> Response:
    """A zip: `open_clip` (the default) or `onnx` for a classifier, `transformers` for VQA."""

    def draft() -> tuple[UUID, Export]:
        backend, model_id = call.backend, call.model_id()
        found = call.registry.versions.servable(model_id, version)
        forms = kinds.open_kind(found.recipe, backend.settings, backend.blobs).export_forms
        if format not in (None, *forms):
            raise BadInput(f"This model has no format {format!r:.80}. Use {' or '.join(forms)}.")
        return model_id, Export(version=found.number, form=format or forms[0])

    return await _download(call, *await call.backend.slowly(draft), ZIP)


@router.get("/models/{model}/experts/{task}", response_class=Response, responses=file_of(BYTES))
async def export_expert(
    call: Reading, model: ModelName, task: TaskName, version: Reference = "head"
) -> Response:
    """A task's weights as safetensors, which POST .../experts takes on any site."""

    def draft() -> tuple[UUID, Export]:
        model_id = call.model_id()
        return model_id, Export(version=version_with(call, model_id, version, task), task=task)

    return await _download(call, *await to_thread.run_sync(draft), BYTES)


async def _download(call: Call, model_id: UUID, export: Export, media_type: str) -> Response:
    job = await to_thread.run_sync(_kept_or_queued, call, model_id, export)
    while not job.finished:
        job = await waiting.wait(call, job, call.backend.settings.lease_seconds)
        if job.notice:
            raise Unavailable(f"The export is queued as job {job.id}. {job.notice}")
    if job.error:
        failure = EverlearnError if job.error.code == EverlearnError.code else BadInput
        raise failure(job.error.message, code=job.error.code)
    if not (job.report and job.report.file):
        raise Conflict(f"The export, job {job.id}, was cancelled. Ask for it again.")
    file = job.report.file
    path = await to_thread.run_sync(call.backend.blobs.path, file.blob)
    headers = {"ETag": f'"{file.blob}"', "Cache-Control": "private, no-cache"}
    return FileResponse(path, filename=file.name, media_type=media_type, headers=headers)


def _kept_or_queued(call: Call, model_id: UUID, export: Export) -> Job:
    with suppress(Gone):  # the file was pruned
        if job := call.registry.jobs.latest_export(model_id, export):
            if job.report and job.report.file:
                call.backend.blobs.stat(job.report.file.blob)
            return job
    job = submit(call, new_order(call, model_id, export))
    call.backend.wakeups.send("any")
    return job
