"""One version's answers."""

from collections.abc import Sequence
from math import exp

import torch
from numpy import ndarray

from everlearn.backbones.heap import trim_heap
from everlearn.backbones.vlm import Offset, Vlm
from everlearn.domain.errors import BadInput
from everlearn.domain.predictions import Answer, Prediction, Query

SPARE_TOKENS = 20  # that an answer may run beyond the longest one taught
CHOICES_AT_ONCE = 8


class VqaPredictor:
    """Answers each question alone: in 16 bits, a batch's other rounding would tip close calls."""

    def __init__(self, vlm: Vlm, offset: Offset, answers: Sequence[str]) -> None:
        """`answers` are those taught, the most common first."""
        self._vlm = vlm
        self._network, self.nbytes = vlm.for_serving(offset)
        trim_heap()  # of what loading needed, and of the versions that this one displaced
        tokens = {answer: vlm.tokenize(answer) for answer in answers}
        # A tokenizer may drop case and accents, and space out punctuation.
        self._spellings = {vlm.decode(tokens[answer]): answer for answer in reversed(answers)}
        self._max_tokens = max(map(len, tokens.values()), default=0) + SPARE_TOKENS

    def check(self, query: Query) -> None:
        if not (query.question or "").strip():
            raise BadInput("This model answers questions: send a `question` with the image.")
        if not all(choice.strip() for choice in query.choices):
            raise BadInput("One of the `choices` is empty. Give each of them some text.")

    @torch.inference_mode()
    def predict(self, features: Sequence[ndarray], queries: Sequence[Query]) -> list[Prediction]:
        return [self._answer(*pair) for pair in zip(features, queries, strict=True)]

    def _answer(self, features: ndarray, query: Query) -> Answer:
        question = query.question or ""
        if query.choices:
            text, score = self._choose(features, question, list(dict.fromkeys(query.choices)))
        else:
            tokens, likelihood = self._network.generate(features, question, self._max_tokens)
            text, score = self._vlm.decode(tokens), exp(likelihood)
            text = self._spellings.get(text, text)
        return Answer(answer=text, score=score)

    def _choose(self, features: ndarray, question: str, choices: list[str]) -> tuple[str, float]:
        likelihoods = []
        for start in range(0, len(choices), CHOICES_AT_ONCE):
            some = choices[start : start + CHOICES_AT_ONCE]
            same = [features] * len(some), [question] * len(some)
            likelihoods.append(self._network.log_likelihood(*same, some))
        score, best = torch.cat(likelihoods).softmax(0).max(0)
        return choices[int(best)], float(score)
