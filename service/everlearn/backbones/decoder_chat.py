"""Questions and answers as the tokens of a model's own chat template."""

import re
from collections.abc import Sequence
from typing import Any

from PIL import Image
from tokenizers import Tokenizer


class Chat:
    def __init__(self, processor: Any, size: int, stops: Sequence[int]) -> None:
        tokenizer = processor.tokenizer
        self._processor = processor
        self.image_token: int = processor.image_token_id
        self.stops = frozenset({*stops, tokenizer.eos_token_id})
        self.end: int = tokenizer.eos_token_id
        # The processor works on pixels to learn what surrounds an image, so it is asked only once.
        blank = Image.new("RGB", (size, size))
        expanded = processor(text=processor.image_token, images=[blank], add_special_tokens=False)
        self._image: list[int] = list(expanded["input_ids"][0])
        self._tokenizer: Tokenizer = tokenizer.backend_tokenizer
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        marks = [mark for mark in tokenizer.get_added_vocab() if len(mark.strip()) > 1]
        self._marks = re.compile(f"(?={'|'.join(map(re.escape, marks))})(.)", re.DOTALL)
        sample = self._render("?", frames=1)
        self._adds_start = not (tokenizer.bos_token and sample.startswith(tokenizer.bos_token))
        # An answer is tokenised as it stands after the prompt, such as in "Assistant: red".
        self._lead = "" if sample[-1].isspace() else sample[-1]

    def prompt(self, question: str, frames: int) -> list[int]:
        text = self._render(self._as_text(question), frames)
        tokens = self._tokenizer.encode(text, add_special_tokens=self._adds_start).ids
        return [part for t in tokens for part in (self._image if t == self.image_token else [t])]

    def answer(self, answer: str) -> list[int]:
        text = self._as_text(answer)
        spoken = self._plain(f"{self._lead} {text}" if self._lead else text)
        return spoken[len(self._plain(self._lead)) :]

    def decode(self, tokens: Sequence[int]) -> str:
        return self._tokenizer.decode(list(tokens)).strip()

    def _plain(self, text: str) -> list[int]:
        return self._tokenizer.encode(text, add_special_tokens=False).ids

    def _render(self, question: str, frames: int) -> str:
        content = [*[{"type": "image"}] * frames, {"type": "text", "text": question}]
        return self._processor.apply_chat_template(
            [{"role": "user", "content": content}], add_generation_prompt=True
        )

    def _as_text(self, text: str) -> str:
        """A user's "<image>" becomes "< image>", which is no control token."""
        return self._marks.sub(r"\1 ", text)
