"""The path of every prediction: read the body, find the version, hand both to serving."""

import base64
import io
from collections.abc import Sequence
from functools import partial
from typing import Annotated, Any, ClassVar, TypeVar

from fastapi.exceptions import RequestValidationError
from pydantic import BeforeValidator, PlainValidator, ValidationError, WithJsonSchema
from pydantic_core import from_json

from everlearn.api.calls import Call
from everlearn.api.fields import Reference, Strict
from everlearn.api.multipart import MultipartSpool, Part, is_multipart
from everlearn.domain.errors import BadInput, Problem, TooLarge
from everlearn.domain.limits import Limits
from everlearn.domain.predictions import Failure, Prediction, Query
from everlearn.domain.recipe import KindName
from everlearn.serving import Media

Item = TypeVar("Item")

_MENDS = {
    "classifier": "Have it classify an image, or put the question to a vqa model.",
    "vqa": "Ask it a question to answer, or have a classifier classify the image.",
}
_NOT_BASE64 = Problem(
    code="bad_base64",
    message="This is not base64 or a base64 data URL. Send the file's content: no URL is fetched.",
)


def decode(media: object) -> bytes | Failure:
    """A form's file, or JSON's base64. A bad one fails alone, as a broken image does."""
    if isinstance(media, bytes):
        return media
    if not isinstance(media, str):
        raise ValueError("media are base64 strings")
    text = media.partition(";base64,")[2] if media.startswith("data:") else media
    try:
        content = base64.b64decode(text.replace("\n", "").replace("\r", ""), validate=True)
    except ValueError:
        content = b""
    return content or Failure(error=_NOT_BASE64)


def _listed(value: object) -> object:
    return value if isinstance(value, list) else [value]


_ONE_OR_MORE = {"anyOf": [{"type": "array", "items": {"type": "string"}}, {"type": "string"}]}
Several = Annotated[list[Item], BeforeValidator(_listed), WithJsonSchema(_ONE_OR_MORE)]
Content = Annotated[bytes | Failure, PlainValidator(decode)]


class Asking(Strict):
    media_fields: ClassVar[tuple[str, ...]]
    version: Reference = "head"


Form = TypeVar("Form", bound=Asking)


async def read_form(call: Call, form: type[Form]) -> Form:
    content_type = call.request.headers.get("content-type", "")
    fields: object
    if is_multipart(content_type):
        fields = await _multipart_fields(call, content_type, form.media_fields)
    elif content_type.lower().startswith("application/json"):
        fields = _json_fields(await call.request.body())
    else:
        raise BadInput("Send the body as multipart/form-data, or as application/json.")
    try:
        return form.model_validate(fields)
    except ValidationError as error:
        faults = [{**fault, "loc": ("body", *fault["loc"])} for fault in error.errors()]
        raise RequestValidationError(faults) from None


async def predict(
    call: Call,
    model: str,
    reference: int | str,
    kind: KindName,
    items: Sequence[tuple[bytes | Failure, Query]],
    *,
    video: bool = False,
) -> tuple[int, list[Prediction | Failure]]:
    """The version's number, and a result for each item."""
    backend = call.backend
    call.limits.check("prediction_items", len(items), "items in one request")
    version = await backend.look_up(call.registry.versions.servable, model, reference)
    if (actual := version.recipe.kind) != kind:
        raise BadInput(f"{model!r} is a {actual} model. {_MENDS[actual]}", code="wrong_kind")
    usable = [(Media(data, video), query) for data, query in items if isinstance(data, bytes)]
    predicted = iter(await backend.serving.predict(version, usable) if usable else ())
    results = [next(predicted) if isinstance(data, bytes) else data for data, _ in items]
    failed = sum(isinstance(result, Failure) for result in results)
    backend.metrics.predictions.labels(kind, "answered").inc(len(results) - failed)
    backend.metrics.predictions.labels(kind, "failed").inc(failed)
    return version.number, results


def refusal(results: Sequence[Prediction | Failure]) -> tuple[int, Problem] | None:
    """The status and the error of a call in which every item was bad."""
    problems = [result.error for result in results if isinstance(result, Failure)]
    if len(problems) < len(results):
        return None
    too_large = all(problem.code == TooLarge.code for problem in problems)
    return (TooLarge if too_large else BadInput).status, problems[0]


def check_texts(limits: Limits, limit: str, texts: Sequence[str], what: str) -> None:
    limits.check("labels", len(texts), f"{what}s in one request")
    limits.check(limit, max(map(len, texts), default=0), f"characters in a {what}")
    if not all(text.strip() for text in texts):
        raise BadInput(f"A {what} is blank. Give it some text, or leave it out.")


def _json_fields(body: bytes) -> object:
    try:
        fields = from_json(body, cache_strings=False)
    except ValueError as error:
        raise BadInput(f"The body is not valid JSON: {error}.") from None
    if isinstance(fields, dict):
        return {name: value for name, value in fields.items() if value is not None}
    return fields


async def _multipart_fields(call: Call, content_type: str, media: Sequence[str]) -> dict[str, Any]:
    spool = io.BytesIO()
    form = MultipartSpool(content_type, spool, partial(_check_count, call.limits))
    async for chunk in call.request.stream():
        form.write(chunk)
    content, fields = spool.getvalue(), dict[str, list[Any]]()
    for part in form.finish():
        value = content[part.start : part.start + part.size]
        parsed = value if part.field in media else _text(part, value, media)
        fields.setdefault(part.field, []).append(parsed)
    return {name: values if len(values) > 1 else values[0] for name, values in fields.items()}


def _text(part: Part, value: bytes, media: Sequence[str]) -> str:
    try:
        return value.decode()
    except UnicodeDecodeError:
        raise BadInput(
            f"The field {part.field[:80]!r} is not UTF-8 text. "
            f"Send files as {' or '.join(f'`{name}`' for name in media)}."
        ) from None


def _check_count(limits: Limits, _: Part, count: int) -> None:
    limits.check("labels", count - 4 * limits.prediction_items, "fields in one request")
