"""The OpenAPI schema, with what FastAPI cannot see: keys, errors and bodies read by hand."""

from typing import Any

from fastapi import FastAPI

from everlearn.api.asking import Asking

_ERROR = {"application/json": {"schema": {"$ref": "#/components/schemas/Failure"}}}
_RETRY = {
    "Retry-After": {"description": "Seconds; with 429 and 503.", "schema": {"type": "integer"}}
}
_ERRORS = {
    "4XX": {"description": "The request was refused.", "content": _ERROR, "headers": _RETRY},
    "5XX": {"description": "The service is in trouble.", "content": _ERROR, "headers": _RETRY},
}
BINARY = {"type": "string", "format": "binary"}


def describe(app: FastAPI) -> dict[str, Any]:
    schema = FastAPI.openapi(app)
    for path in schema["paths"].values():
        for operation in path.values():
            operation["responses"].pop("422", None)
            operation["responses"] |= _ERRORS
    # FastAPI describes events with a keyword that OpenAPI 3.1 lacks.
    events = schema["paths"]["/v1/jobs/{job_id}/events"]["get"]["responses"]["200"]["content"]
    events["text/event-stream"] = {"schema": events["text/event-stream"]["itemSchema"]}
    components = schema["components"]
    for name in ("HTTPValidationError", "ValidationError"):
        del components["schemas"][name]
    components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    return schema


def form_or_json(form: type[Asking]) -> dict[str, Any]:
    """A body with the same fields either way. Media are files in a form, and base64 in JSON."""
    as_json = form.model_json_schema()
    files = {name: {"type": "array", "items": BINARY} for name in form.media_fields}
    as_form = as_json | {"properties": as_json["properties"] | files}
    content = {"multipart/form-data": {"schema": as_form}, "application/json": {"schema": as_json}}
    return {"requestBody": {"required": True, "content": content}}


def file_of(*media_types: str) -> dict[int | str, dict[str, Any]]:
    return {200: {"content": {media_type: {"schema": BINARY} for media_type in media_types}}}
