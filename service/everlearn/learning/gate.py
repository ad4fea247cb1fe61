"""The check that a new version passes before it is served."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from everlearn.domain.plan import Example
from everlearn.domain.recipe import GateRules
from everlearn.domain.scores import Outcome, Verdict
from everlearn.domain.text import counted, some
from everlearn.domain.versions import Diagnostics
from everlearn.learning.chance import beyond_chance, enough_to_tell
from everlearn.learning.grading import can_be_scored, credits, has_labels, score, weights
from everlearn.learning.lineage import Memory, Sheet

# The chance that a check cries wolf when the true fall is just at its margin. It is shared out
# among the tasks or labels that the check looks at.
_LEVEL = 0.025
# "Worse than before" has no margin and meets every daily append, so it asks for more evidence.
_LEVEL_WITHOUT_MARGIN = 0.005
_LABELS_NAMED = 5
_CHECK_THE_LESSON = "Check that the lesson's labels or answers are right."

Shared = list[tuple[Memory, Outcome]]


@dataclass(frozen=True)
class Pairs:
    """Two versions' credit on the same examples."""

    examples: Sequence[Example]
    before: Sequence[float]
    after: Sequence[float]

    @classmethod
    def of(cls, rows: Sequence[tuple[Example, str | None, str | None]]) -> "Pairs":
        examples = [example for example, _, _ in rows]
        before = credits(examples, (said or "" for _, said, _ in rows))
        return cls(examples, before, credits(examples, (said or "" for _, _, said in rows)))

    def fell(self, level: float, *, points: float = 0, share: float = 0) -> bool:
        """Whether, beyond chance, the score lost more than these points, or this share."""
        terms = zip(weights(self.examples), self.before, self.after, strict=True)
        excess = [w * ((1 - share) * was - now - points / 100) for w, was, now in terms]
        return beyond_chance(excess, level)

    def __str__(self) -> str:
        was, now = score(self.examples, self.before), score(self.examples, self.after)
        return f"from {was:.1f} to {now:.1f} on {counted(len(self.examples), 'held-out example')}"


def judge(
    sheets: Sequence[Sheet], diagnostics: Diagnostics, rules: GateRules, *, removal: bool
) -> Verdict:
    if not diagnostics.finite:
        reason = "Its weights or outputs are not finite numbers. Try a lower learning rate."
        return Verdict(passed=False, reasons=[reason])
    if not rules.enabled:
        return Verdict(unchecked=["The gate is off for this model, so no score was checked."])
    if removal:
        return Verdict()
    level = _LEVEL / max(1, sum(bool(sheet.past) for sheet in sheets))
    taught = max(1, sum(sheet.taught for sheet in sheets))
    reasons, standing = [], []
    for sheet in sheets:
        fall = _forgotten(sheet, rules.max_drop, level)
        if fall := fall or _not_learned(sheet, _LEVEL_WITHOUT_MARGIN / taught):
            reasons.append(fall)
        else:  # a task that fell among its own labels has, of course, fallen among all
            standing.append(sheet)
    unchecked = list(_unchecked_tasks(sheets, level))
    if rules.scope == "all":
        labelled = [sheet for sheet in standing if has_labels(sheet.task)]
        reasons += _crowded_out(labelled, 3 * rules.max_drop, level)
        reasons += _stolen_labels(labelled)
        reasons += _duplicates(labelled, _LEVEL / taught)
        unchecked += _unchecked_labels(labelled)
    reasons += _bent_stack(diagnostics)
    return Verdict(passed=not reasons, reasons=reasons, unchecked=unchecked)


def _forgotten(sheet: Sheet, max_drop: float, level: float) -> str | None:
    pairs = Pairs.of([(old.example, old.peak, new.predicted) for old, new in sheet.comparable()])
    if not pairs.fell(level, points=max_drop):
        return None
    fall = f"Task {sheet.task.name!r} is more than {max_drop:g} points below its best"
    return f"{fall}: it fell {pairs}." + (f" {_CHECK_THE_LESSON}" if sheet.taught else "")


def _not_learned(sheet: Sheet, level: float) -> str | None:
    if sheet.before is None:
        return None
    # A task with a past was asked among its old labels, so a new one may take an example.
    ceded = sheet.new_labels if sheet.past else ()
    rows = zip(sheet.task.test, sheet.before, sheet.predicted, strict=True)
    pairs = Pairs.of([row for row in rows if row[2] not in ceded])
    if not pairs.fell(level):
        return None
    return f"This lesson made task {sheet.task.name!r} worse: it fell {pairs}. {_CHECK_THE_LESSON}"


def _shared(sheet: Sheet) -> Shared:
    return [(sheet.past[new.id], new) for new in sheet.outcomes if new.id in sheet.past]


def _among_all_labels(shared: Shared) -> Pairs:
    # By name alone: an image that gets its own label from another task has lost nothing.
    return Pairs.of([(old.example, old.parent_all, new.predicted_all) for old, new in shared])


def _crowded_out(sheets: Sequence[Sheet], margin: float, level: float) -> Iterator[str]:
    for sheet in sheets:
        pairs = _among_all_labels(_shared(sheet))
        if pairs.fell(level, points=margin):
            yield (
                f"Other labels take the images of task {sheet.task.name!r}: "
                f"among all labels it fell {pairs}."
            )


def _by_label(sheets: Sequence[Sheet]) -> tuple[dict[tuple[str, str], Shared], float]:
    """Each old label's examples, and the level at which to test each."""
    by_label: defaultdict[tuple[str, str], Shared] = defaultdict(list)
    for sheet in sheets:
        for old, new in _shared(sheet):
            by_label[sheet.task.name, old.example.target].append((old, new))
    # A new label can take half of about one old one, so few new labels make for few suspects.
    suspects = min(len(by_label), sum(len(sheet.new_labels) for sheet in sheets) or len(by_label))
    return by_label, _LEVEL / max(1, suspects)


def _stolen_labels(sheets: Sequence[Sheet]) -> list[str]:
    by_label, level = _by_label(sheets)
    reasons = []
    for (task, label), shared in by_label.items():
        pairs = _among_all_labels(shared)
        if pairs.fell(level, share=0.5):
            thief = _most_common_mistake([new for _, new in shared], label)
            reasons.append(
                f"Label {label!r} of task {task!r} lost over half of its recall, "
                f"{pairs}, mostly to {thief}."
            )
    if (more := len(reasons) - _LABELS_NAMED) > 0:
        return [*reasons[:_LABELS_NAMED], f"So did {counted(more, 'more label')}."]
    return reasons


def _most_common_mistake(outcomes: Sequence[Outcome], label: str) -> str:
    wrong = Counter(
        (o.predicted_all, o.predicted_task) for o in outcomes if o.predicted_all != label
    )
    thief, task = wrong.most_common(1)[0][0]
    return f"{thief!r} of task {task!r}"


def _duplicates(sheets: Sequence[Sheet], level: float) -> Iterator[str]:
    """When two labels name the same images, one of them loses, and it may be the new one."""
    for sheet in (sheet for sheet in sheets if sheet.taught and not sheet.past and sheet.outcomes):
        rows = zip(sheet.task.test, sheet.outcomes, strict=True)
        pairs = Pairs.of([(e, said.predicted, said.predicted_all) for e, said in rows])
        if not pairs.fell(level, share=0.5):
            continue
        own = _images(sheet)
        shared = {other.task.name: own & _images(other) for other in sheets if other is not sheet}
        if 2 * len(set().union(*shared.values())) >= len(own):
            originals = some([task for task, images in shared.items() if images])
            yield (
                f"Task {sheet.task.name!r} is made of the images of {originals}, and cannot be "
                f"told apart: among all labels, its score falls {pairs}. If the same images are "
                "meant to have a label in each task, set the gate's scope to `task`."
            )


def _images(sheet: Sheet) -> set[str]:
    return {example.media for example in (*sheet.task.train, *sheet.task.test)}


def _bent_stack(diagnostics: Diagnostics) -> Iterator[str]:
    error, limit = diagnostics.orthogonality_error, diagnostics.max_orthogonality_error
    if error is not None and limit is not None and error >= limit:
        yield (
            f"The stack's orthogonality error is {error:.3f}. From {limit:g} on it damages what "
            "the backbone knows: remove a task, or use the method `anchored`."
        )


def _unchecked_tasks(sheets: Sequence[Sheet], level: float) -> Iterator[str]:
    causes: defaultdict[str, list[str]] = defaultdict(list)
    for sheet in sheets:
        compared = len(sheet.past) or len(sheet.outcomes)
        if not sheet.task.test:
            causes["no held-out examples"].append(sheet.task.name)
        elif not can_be_scored(sheet.task):
            causes["one label, so no score of its own"].append(sheet.task.name)
        elif not enough_to_tell(compared, level if sheet.past else _LEVEL_WITHOUT_MARGIN):
            causes["too few held-out examples to tell a fall from chance"].append(sheet.task.name)
    for cause, tasks in causes.items():
        yield f"{'Task' if len(tasks) == 1 else 'Each of the tasks'} {some(tasks)} has {cause}."


def _unchecked_labels(sheets: Sequence[Sheet]) -> Iterator[str]:
    by_label, level = _by_label(sheets)
    few = [task for (task, _), shared in by_label.items() if not enough_to_tell(len(shared), level)]
    if few:
        yield (
            f"Whether a single label lost half of its recall: in {some(dict.fromkeys(few))}, "
            f"there are too few held-out images for {counted(len(few), 'label')}."
        )
