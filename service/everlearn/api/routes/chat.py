"""VQA in the form of OpenAI's chat completions, so that their clients work."""

import time
from typing import Annotated, Literal
from uuid import uuid4

from fastapi import Response
from fastapi.sse import format_sse_event
from pydantic import ConfigDict, Field

from everlearn.api.asking import check_texts, decode, predict, refusal
from everlearn.api.calls import Reading
from everlearn.api.fields import MODEL_AT_VERSION, Strict, Text, split_model_at_version
from everlearn.api.guard import check_model, guarded
from everlearn.domain.errors import BadInput, TooLarge
from everlearn.domain.predictions import Answer, Query
from everlearn.domain.record import Record

router = guarded("predict", tag="predictions", limit="prediction_bytes")


class Url(Record):
    url: str


class ContentPart(Record):
    type: str
    text: Text | None = None
    image_url: Url | None = None
    video_url: Url | None = None


class Message(Record):
    role: str
    content: Text | Literal[""] | list[ContentPart] | None = None

    @property
    def parts(self) -> list[ContentPart]:
        if isinstance(self.content, str):
            return [ContentPart(type="text", text=self.content or None)]
        return self.content or []


class Chat(Strict):
    """Other fields, such as `temperature`, are ignored: the same question gets the same answer."""

    model_config = ConfigDict(extra="ignore")

    model: Annotated[
        str, Field(pattern=MODEL_AT_VERSION, description="`name`, `name@3` or `name@alias`.")
    ]
    messages: list[Message]
    stream: bool | None = False
    n: Literal[1] | None = 1


class Reply(Record):
    role: Literal["assistant"] = "assistant"
    content: str


class Choice(Record):
    index: int = 0
    message: Reply
    finish_reason: Literal["stop"] = "stop"


class ChunkChoice(Record):
    index: int = 0
    delta: Reply
    finish_reason: Literal["stop"] = "stop"


class Envelope(Record):
    id: str
    created: int
    model: str  # with the version that answered, as in `name@3`


class Completion(Envelope):
    object: Literal["chat.completion"] = "chat.completion"
    choices: list[Choice]


class Chunk(Envelope):
    object: Literal["chat.completion.chunk"] = "chat.completion.chunk"
    choices: list[ChunkChoice]


@router.post(
    "/chat/completions",
    response_model=Completion,
    responses={200: {"content": {"text/event-stream": {"schema": {"type": "string"}}}}},
)
async def complete_chat(call: Reading, chat: Chat) -> Response | Completion:
    """Answers the user's last message, about the latest image or clip that came as a data URL."""
    name, reference = split_model_at_version(chat.model)
    check_model(call.key, name)
    said = [message.parts for message in chat.messages if message.role == "user"]
    url, video = _latest_media(said)
    question = " ".join(part.text for part in said[-1] if part.text)
    check_texts(call.limits, "text_length", [question], "question")

    items = [(decode(url), Query(question=question))]
    number, results = await predict(call, name, reference, "vqa", items, video=video)
    if refused := refusal(results):
        status, problem = refused
        failure = TooLarge if status == TooLarge.status else BadInput
        raise failure(problem.message, code=problem.code)
    assert isinstance(results[0], Answer)

    reply = Reply(content=results[0].answer)
    about = Envelope(
        id=f"chatcmpl-{uuid4().hex}", created=int(time.time()), model=f"{name}@{number}"
    )
    if not chat.stream:
        return Completion(**dict(about), choices=[Choice(message=reply)])
    # An answer is a few words, so it goes in one chunk.
    chunk = Chunk(**dict(about), choices=[ChunkChoice(delta=reply)]).model_dump_json()
    events = b"".join(format_sse_event(data_str=data) for data in (chunk, "[DONE]"))
    return Response(events, media_type="text/event-stream")


def _latest_media(said: list[list[ContentPart]]) -> tuple[str, bool]:
    for parts in reversed(said):
        images = [(part.image_url.url, False) for part in parts if part.image_url]
        clips = [(part.video_url.url, True) for part in parts if part.video_url]
        match images + clips:
            case [(url, video)] if url.startswith("data:"):
                return url, video
            case [_]:
                raise BadInput("No URL is fetched. Send `data:image/jpeg;base64,...` as the `url`.")
            case [_, *_]:
                raise BadInput("A question is about one image or clip. Send one in a message.")
    raise BadInput("No message has an image. Add an `image_url` part with a data URL.")
