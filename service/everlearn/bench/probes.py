"""What a version keeps of the backbone's general knowledge, and how well it knows the unknown."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence

from everlearn.bench.material import Material
from everlearn.domain.course import Course
from everlearn.domain.plan import Example
from everlearn.domain.predictions import Classification
from everlearn.domain.versions import State
from everlearn.learning.grading import percent, score
from everlearn.learning.run import JobRun
from everlearn.learning.scoring import ALL_LABELS, Scorer, among_words


def zero_shot(examples: Sequence[Example], prompt: str | None, state: State, run: JobRun) -> float:
    """The score among the examples' own labels, as free text; of questions, the plain score."""
    run.encode(examples)
    scope = among_words(sorted({example.target for example in examples}), prompt)
    outcomes = Scorer(run.kind, state, run, "probing", len(examples)).outcomes("", examples, scope)
    return score(examples, [outcome.credit for outcome in outcomes])


def unknowns(material: Material, course: Course, state: State, run: JobRun) -> dict[str, float]:
    """Empty if the stream has no such probe, or too little was taught to tell."""
    if not (material.unknown or material.withheld):
        return {}
    known = {name: _novelty(task.test, state, run) for name, task in course.tasks.items()}
    everything = [novelty for task in known.values() for novelty in task]
    if not any(everything):
        return {}
    passed = sum(novelty <= 1 for novelty in everything) / len(everything)
    results = {"known images that pass": percent(passed)}
    for name, examples in material.unknown.items():
        results[f"AUROC, {name}"] = auroc(everything, _novelty(examples, state, run))
    for name, examples in material.withheld.items():
        # Against its own task's images, which are the ones that it resembles.
        siblings = known.get(name) or everything
        results[f"AUROC, withheld from {name}"] = auroc(siblings, _novelty(examples, state, run))
    return results


def auroc(known: Sequence[float], unknown: Sequence[float]) -> float:
    """The chance that an unknown image looks more novel than a known one; a tie counts half."""
    ranked = sorted(known)
    below = sum(bisect_left(ranked, novelty) + bisect_right(ranked, novelty) for novelty in unknown)
    return below / (2 * len(known) * len(unknown))


def _novelty(examples: Sequence[Example], state: State, run: JobRun) -> list[float]:
    run.encode(examples)
    said = Scorer(run.kind, state, run, "probing", len(examples)).predict(examples, ALL_LABELS)
    # An image without a novelty is never called unknown.
    return [p.novelty or 0 for (p,) in said if isinstance(p, Classification)]
