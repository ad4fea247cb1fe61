"""What the readers find, and what they note on the way."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from everlearn.domain.reports import Finding, Skipped

NamedSplit = Literal["train", "validation", "test"]
SHOWN = 20


class Unusable(Exception):
    """One file or row cannot be used. The message is the reason that the report gives."""


@dataclass(slots=True, eq=False)
class Media:
    name: str
    video: bool = False
    embedded: bool = False  # in a row of a table, and so in no folder
    digest: str = ""
    signature: bytes = b""
    problem: str | None = None
    named: bool = False  # by a manifest


@dataclass(slots=True, eq=False)
class Row:
    """An example as the upload gives it, before it is checked and given a side."""

    source: str
    media: Media
    target: str
    split: NamedSplit | None = None
    task: str = ""
    group: str = ""
    question: str | None = None
    answers: tuple[str, ...] = ()
    choices: tuple[str, ...] = ()
    skill: str | None = None
    concept: str | None = None

    @property
    def identity(self) -> tuple[str, str, str, tuple[str, ...]]:
        question = " ".join((self.question or "").casefold().split())
        return self.task, self.media.digest, question, self.choices


@dataclass
class Notes:
    skipped: list[Skipped] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)

    def skip(self, source: str, reason: object) -> None:
        self.skipped.append(Skipped(source=source, reason=str(reason)))

    def find(self, code: str, message: str, sources: Sequence[str]) -> None:
        """Nothing is noted without sources; `{}` in the message stands for their number."""
        if sources:
            message = message.replace("{}", f"{len(sources):,}", 1)
            self.findings.append(Finding(code=code, message=message, sources=list(sources[:SHOWN])))
