"""Versions' outcomes written out by hand."""

from everlearn.domain.course import Task
from everlearn.domain.plan import Example
from everlearn.domain.scores import Outcome
from everlearn.learning.grading import credit


def labelled(name, targets):
    test = [Example(media=f"{name}{n}", target=t, split="test") for n, t in enumerate(targets)]
    return Task(name, test=test)


def outcomes(task, said, among_all=None):
    return [
        Outcome(
            id=example.id,
            task=task.name,
            media=example.media,
            target=example.target,
            predicted=own,
            confidence=1,
            credit=credit(example, own),
            predicted_all=wider,
            predicted_task=task.name if wider == own else "other",
            credit_all=credit(example, wider),
        )
        for example, own, wider in zip(task.test, said, among_all or said, strict=True)
    ]
