"""What is asked of a version, and what it says."""

from dataclasses import dataclass

from everlearn.domain.errors import Problem
from everlearn.domain.record import Record


@dataclass(frozen=True)
class Query:
    # Classifiers: among `labels` and those of `tasks`; with neither, all learned labels.
    # A name that was never taught is free text, worded by `prompt`.
    labels: tuple[str, ...] = ()
    tasks: tuple[str, ...] = ()
    prompt: str | None = None
    top_k: int = 5
    # VQA.
    question: str | None = None
    choices: tuple[str, ...] = ()


class Candidate(Record):
    label: str
    task: str | None  # None for a free-text label
    score: float


class Classification(Candidate):
    top: list[Candidate]
    unknown: bool | None  # None when too few examples were taught to tell
    novelty: float | None  # above 1 is unknown


class Answer(Record):
    answer: str
    score: float


Prediction = Classification | Answer


class Failure(Record):
    """One bad item in a batch."""

    error: Problem


class Classifications(Record):
    model: str
    version: int
    results: list[Classification | Failure]


class Answers(Record):
    model: str
    version: int
    results: list[Answer | Failure]
