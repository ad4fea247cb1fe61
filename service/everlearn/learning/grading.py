"""From predictions to scores. An example with a question is an answer's; any other, a label's."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from math import fsum

from everlearn.domain.answers import plain_answer
from everlearn.domain.course import Task
from everlearn.domain.plan import Example
from everlearn.domain.scores import Outcome, TaskScore

Composition = tuple[str, str]  # a skill and a concept


def credit(example: Example, predicted: str) -> float:
    if example.question is None or example.choices:
        return float(predicted == example.target)
    said = plain_answer(predicted)
    if len(example.answers) < 2:
        return float(said == plain_answer(example.target))
    agree = sum(plain_answer(answer) == said for answer in example.answers)
    return _vqa_accuracy(agree, len(example.answers))


def _vqa_accuracy(agree: int, annotators: int) -> float:
    """VQAv2's min(agreeing / 3, 1), averaged over leaving each annotator out."""
    needed = min(3, annotators - 1)
    left_out_agrees = agree * min((agree - 1) / needed, 1)
    left_out_differs = (annotators - agree) * min(agree / needed, 1)
    return (left_out_agrees + left_out_differs) / annotators


def credits(examples: Sequence[Example], predicted: Iterable[str]) -> list[float]:
    return [credit(example, said) for example, said in zip(examples, predicted, strict=True)]


def weights(examples: Sequence[Example]) -> list[float]:
    """Each example's share of the score. Every label counts the same, as does every question."""
    groups = [example.target if example.question is None else None for example in examples]
    sizes = Counter(groups)
    return [1 / (len(sizes) * sizes[group]) for group in groups]


def score(examples: Sequence[Example], earned: Sequence[float]) -> float:
    return percent(fsum(w * c for w, c in zip(weights(examples), earned, strict=True)))


def score_of(examples: Sequence[Example], predicted: Iterable[str]) -> float:
    return score(examples, credits(examples, predicted))


def percent(share: float) -> float:
    return round(100 * share, 6)


def has_labels(task: Task) -> bool:
    return all(example.question is None for example in (*task.train[:1], *task.test[:1]))


def can_be_scored(task: Task) -> bool:
    """With one label to choose from, a task cannot be got wrong."""
    return bool(task.test) and not (has_labels(task) and len(task.labels) == 1)


def task_score(
    task: Task, outcomes: Sequence[Outcome], trained: Collection[Composition]
) -> TaskScore:
    if not outcomes:
        return TaskScore(score=None, examples=len(task.test))
    earned = [outcome.credit for outcome in outcomes]
    scored = can_be_scored(task)
    result = TaskScore(score=score(task.test, earned) if scored else None, examples=len(earned))
    if not has_labels(task):
        return result.replace(
            blind_baseline=blind_baseline(task.train, task.test),
            novel_composition=_novel_composition(task.test, earned, trained),
        )
    among_all = [outcome.credit_all for outcome in outcomes if outcome.credit_all is not None]
    return result.replace(
        accuracy=percent(sum(earned) / len(earned)) if scored else None,
        score_all_labels=score(task.test, among_all) if among_all else None,
    )


def blind_baseline(train: Sequence[Example], test: Sequence[Example]) -> float | None:
    """The better of the most common answer, and the most common answer to this very question."""
    if not train:
        return None
    overall = Counter(plain_answer(example.target) for example in train)
    by_question: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for example in train:
        by_question[plain_answer(example.question or "")][plain_answer(example.target)] += 1
    favourite = overall.most_common(1)[0][0]

    def guess(example: Example, seen: Counter[str]) -> str:
        if example.choices:
            return max(example.choices, key=lambda choice: seen[plain_answer(choice)])
        return favourite if seen is overall else seen.most_common(1)[0][0]

    same_question = (by_question.get(plain_answer(e.question or ""), overall) for e in test)
    return max(
        score_of(test, (guess(example, overall) for example in test)),
        score_of(test, map(guess, test, same_question)),
    )


def compositions(tasks: Iterable[Task]) -> set[Composition]:
    """The pairs of skill and concept that were trained on."""
    return {(e.skill, e.concept) for task in tasks for e in task.train if e.skill and e.concept}


def _novel_composition(
    test: Sequence[Example], earned: Sequence[float], trained: Collection[Composition]
) -> float | None:
    novel = [
        got
        for example, got in zip(test, earned, strict=True)
        if example.skill and example.concept and (example.skill, example.concept) not in trained
    ]
    return percent(fsum(novel) / len(novel)) if novel else None
