"""A plan with its examples read, and with later lessons' corrections applied."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from everlearn.domain.plan import Example, Expert, Lesson, Plan


@dataclass
class Task:
    name: str
    prompt: str | None = None
    descriptions: dict[str, str] = field(default_factory=dict)
    experts: list[Expert] = field(default_factory=list)
    train: list[Example] = field(default_factory=list)
    test: list[Example] = field(default_factory=list)
    appended: set[str] = field(default_factory=set)  # ids named after the task's first lesson
    lessons: int = 0

    @property
    def labels(self) -> list[str]:
        taught = {example.target for example in (*self.train, *self.test)}
        return sorted(taught.union(*(expert.labels for expert in self.experts)))


@dataclass(frozen=True)
class Course:
    plan: Plan
    examples: tuple[Sequence[Example], ...]  # as uploaded, lesson by lesson

    @classmethod
    def of(cls, plan: Plan, read: Callable[[str], Sequence[Example]]) -> "Course":
        return cls(plan, tuple(read(lesson.examples) if lesson.examples else () for lesson in plan))

    def first(self, lessons: int) -> "Course":
        return Course(self.plan[:lessons], self.examples[:lessons])

    @cached_property
    def tasks(self) -> Mapping[str, Task]:
        """An example keeps the split that it first had, and takes the target that it last had."""
        tasks: dict[str, Task] = {}
        current: dict[tuple[str | None, str], Example] = {}
        members: dict[str, dict[tuple[str | None, str], None]] = {}
        for lesson, examples in zip(self.plan, self.examples, strict=True):
            task = tasks.setdefault(lesson.task, Task(lesson.task))
            keys = members.setdefault(lesson.task, {})
            for example in examples:
                key = _identity(lesson, example)
                earlier = current.get(key)
                current[key] = _corrected(earlier, example) if earlier else example
                keys[key] = None
                if task.lessons:
                    task.appended.add(example.id)
            task.prompt = lesson.prompt or task.prompt
            task.descriptions |= lesson.descriptions
            task.experts += [lesson.expert] if lesson.expert else []
            task.lessons += 1
        for name, keys in members.items():
            for example in map(current.__getitem__, keys):
                side = tasks[name].train if example.split == "train" else tasks[name].test
                side.append(example)
        return tasks


def _identity(lesson: Lesson, example: Example) -> tuple[str | None, str]:
    # A question has one answer in any task; an image may have a label in each task.
    return (lesson.task if example.question is None else None), example.id


def _corrected(earlier: Example, later: Example) -> Example:
    return earlier.replace(target=later.target, answers=later.answers)
