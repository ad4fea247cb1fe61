"""Scoring a version on examples that it does not learn from."""

from collections.abc import Sequence

from everlearn.domain.course import Course, Task
from everlearn.domain.edits import Evaluate
from everlearn.domain.plan import Example
from everlearn.domain.reports import Evaluation, Finding
from everlearn.domain.text import counted, some
from everlearn.domain.versions import State
from everlearn.learning.grading import compositions, has_labels, task_score
from everlearn.learning.run import JobRun
from everlearn.learning.scoring import ALL_LABELS, Scorer, among_task, among_words

_SOURCES_NAMED = 20


def evaluate(
    work: Evaluate, examples: Sequence[Example], course: Course, state: State, run: JobRun
) -> Evaluation:
    """Labels are chosen among those of `work.task`, else among the examples' own."""
    taught = course.tasks[work.task] if work.task else Task("")
    task = Task(taught.name, experts=taught.experts, train=taught.train, test=list(examples))
    scorer = Scorer(run.kind, state, run, "scoring", len(examples))
    scopes = [among_task(task.name), ALL_LABELS]
    if not work.task:
        scopes = [among_words(task.labels, work.prompt)]
    if has_labels(task):
        scorer.predictor.check(scopes[0])
    run.encode(examples)
    outcomes = scorer.outcomes(task.name, examples, *scopes)
    score = task_score(task, outcomes, compositions(course.tasks.values()))
    return Evaluation(version=work.version, score=score, predictions=outcomes)


def caveats(work: Evaluate, examples: Sequence[Example], course: Course) -> list[Finding]:
    """What makes the score better or worse than the version deserves."""
    findings = []
    trained = {example.id for task in course.tasks.values() for example in task.train}
    if seen := [example.source for example in examples if example.id in trained]:
        message = f"This version trained on {counted(len(seen), 'example')} of these."
        findings.append(Finding(code="trained_on", message=message, sources=seen[:_SOURCES_NAMED]))
    task = course.tasks.get(work.task or "")
    if task and has_labels(task) and (foreign := {e.target for e in examples} - set(task.labels)):
        message = (
            f"Task {task.name!r} has no label {some(sorted(foreign))}, so those count as wrong."
        )
        findings.append(Finding(code="unknown_labels", message=message))
    return findings
