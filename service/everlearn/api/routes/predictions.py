"""Classifying images, and answering questions about images and clips."""

from collections.abc import Sequence
from typing import Annotated

from fastapi import Request, Response
from pydantic import Field
from pydantic_core import to_json

from everlearn.api.asking import (
    Asking,
    Content,
    Several,
    check_texts,
    predict,
    read_form,
    refusal,
)
from everlearn.api.calls import Call
from everlearn.api.fields import ModelName, Text
from everlearn.api.guard import guarded
from everlearn.api.openapi import form_or_json
from everlearn.domain.errors import BadInput
from everlearn.domain.predictions import Answers, Classifications, Failure, Prediction, Query

router = guarded("predict", tag="predictions", limit="prediction_bytes")


class Classifying(Asking):
    media_fields = ("image",)
    image: Several[Content]
    labels: Several[Text] = []
    task: Several[Text] = []
    prompt: str | None = None
    top_k: Annotated[int, Field(ge=1)] = 5


class Questioning(Asking):
    media_fields = ("image", "video")
    image: Several[Content] = []
    video: Several[Content] = []
    question: Several[Text]
    choices: Several[Text] = []


@router.post(
    "/models/{model}/classify",
    response_model=Classifications,
    openapi_extra=form_or_json(Classifying),
)
async def classify(request: Request, model: ModelName) -> Response:
    """Among `labels` and the labels of each `task`; with neither, among all learned labels.

    A label that was never taught is free text, worded by `prompt`. A bad image fails alone.
    """
    call = Call(request)
    form = await read_form(call, Classifying)
    if not form.image:
        raise BadInput("No image came with the request. Send at least one as `image`.")
    check_texts(call.limits, "label_length", form.labels, "label")
    check_texts(call.limits, "text_length", [form.prompt] if form.prompt else [], "prompt")
    query = Query(
        labels=tuple(form.labels),
        tasks=tuple(form.task),
        prompt=form.prompt or None,
        top_k=form.top_k,
    )
    items = [(image, query) for image in form.image]
    return _reply(model, *await predict(call, model, form.version, "classifier", items))


@router.post(
    "/models/{model}/answer", response_model=Answers, openapi_extra=form_or_json(Questioning)
)
async def answer(request: Request, model: ModelName) -> Response:
    """Several questions about one image or clip, one question about several, or as many of each.

    With `choices`, each answer is the likeliest of them.
    """
    call = Call(request)
    form = await read_form(call, Questioning)
    media, questions = form.image or form.video, form.question
    if bool(form.image) == bool(form.video) or not questions:
        raise BadInput("Send a `question`, with either `image` or `video`.")
    count = max(len(media), len(questions))
    if {len(media), len(questions)} - {1, count}:
        raise BadInput(
            f"There are {len(media)} files and {len(questions)} questions. "
            "Send one file, one question, or as many of each."
        )
    check_texts(call.limits, "text_length", questions, "question")
    check_texts(call.limits, "text_length", form.choices, "choice")
    choices = tuple(form.choices)
    items = [
        (media[n % len(media)], Query(question=questions[n % len(questions)], choices=choices))
        for n in range(count)
    ]
    answered = await predict(call, model, form.version, "vqa", items, video=bool(form.video))
    return _reply(model, *answered)


def _reply(model: str, version: int, results: Sequence[Prediction | Failure]) -> Response:
    body, status = {"model": model, "version": version, "results": results}, 200
    if refused := refusal(results):
        status, body["error"] = refused
    return Response(to_json(body), status, media_type="application/json")
