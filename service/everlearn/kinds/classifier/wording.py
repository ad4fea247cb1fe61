"""The text that stands for a label."""

from everlearn.domain.errors import BadInput

DEFAULT_PROMPT = "a photo of a {}."


def check_prompt(prompt: str | None) -> None:
    if prompt is not None and "{}" not in prompt:
        raise BadInput(
            f"The prompt {prompt!r} has no {{}} for the label. Write it like {DEFAULT_PROMPT!r}.",
            code="bad_prompt",
        )


def caption(label: str, prompt: str | None) -> str:
    return (prompt or DEFAULT_PROMPT).replace("{}", label.replace("_", " "))
