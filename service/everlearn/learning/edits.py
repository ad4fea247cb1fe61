"""Each edit of a model is an edit of its plan, as if the result had been uploaded that way."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field

from everlearn.datasets.names import clean, one_line
from everlearn.domain.course import Course, Task
from everlearn.domain.edits import (
    AddExpert,
    Correct,
    DeleteExamples,
    Edit,
    Mode,
    RemoveTask,
    RenameLabels,
    Teach,
)
from everlearn.domain.errors import BadInput, Conflict, NotFound
from everlearn.domain.limits import Limits
from everlearn.domain.plan import Example, Lesson, Plan
from everlearn.domain.text import counted, some
from everlearn.domain.versions import Change
from everlearn.learning.shelf import read_course, read_examples, store_examples
from everlearn.storage import Blobs

ReadLessons = Callable[[Teach | AddExpert, Course], Sequence[Lesson]]


@dataclass(frozen=True)
class Edited:
    plan: Plan
    change: Change
    taught: tuple[str, ...] = ()  # the tasks that got a lesson
    renamed: Mapping[str, str] = field(default_factory=dict)  # labels of `change.task`


def apply_edit(edit: Edit, plan: Plan, read: ReadLessons, blobs: Blobs, limits: Limits) -> Edited:
    """Raises `NotFound` or `Conflict` if the edit does not apply to this plan."""
    course = read_course(blobs, plan)
    match edit:
        case Teach() | AddExpert():
            if isinstance(edit, AddExpert) or not edit.options.split_by:
                _check_mode([edit.task], edit.mode, course)  # before a long read
            return add_lessons(course, read(edit, course), edit.task, edit.mode, blobs)
        case Correct():
            return _correct(edit, course, blobs, limits)
        case RenameLabels():
            return _rename(edit, course, blobs, limits)
        case DeleteExamples():
            return _delete_examples(edit, course, blobs)
        case RemoveTask():
            find_task(course, edit.task)
            change = Change(action="remove", task=edit.task, summary=f"Removed {edit.task}")
            return Edited(_without(plan, [edit.task]), change)


def find_task(course: Course, name: str) -> Task:
    if name not in course.tasks:
        known = f"Its tasks are {some(course.tasks)}." if course.tasks else "Teach it one first."
        raise NotFound(f"This version has no task {name!r}. {known}", code="task_not_found")
    return course.tasks[name]


def add_lessons(
    course: Course, lessons: Sequence[Lesson], name: str, mode: Mode, blobs: Blobs
) -> Edited:
    """`name` is the upload's, which may hold one lesson for each of several tasks."""
    tasks = tuple(lesson.task for lesson in lessons)
    _check_mode(tasks, mode, course)
    plan = (*(_without(course.plan, tasks) if mode == "replace" else course.plan), *lessons)
    _check_learnable(read_course(blobs, plan), tasks)

    named = tasks[0] if len(tasks) == 1 else f"{len(tasks)} tasks ({some(tasks)})"
    examples = sum(len(read_examples(blobs, new.examples)) for new in lessons if new.examples)
    expert = any(lesson.expert for lesson in lessons)
    material = "an expert" if expert else counted(examples, "example")
    action, summary = {
        "new": ("expert" if expert else "teach", f"Taught {named} from {material}"),
        "append": ("append", f"Appended {material} to {named}"),
        "replace": ("replace", f"Replaced {named} with {material}"),
    }[mode]
    task = tasks[0] if len(tasks) == 1 else name
    return Edited(plan, Change(action=action, task=task, summary=summary), tasks)


def _check_mode(tasks: Sequence[str], mode: Mode, course: Course) -> None:
    taken = [task for task in tasks if task in course.tasks]
    if mode == "new" and taken:
        raise Conflict(
            f"The model already has a task {some(taken)}. "
            "Choose another name, or send mode=append or mode=replace.",
            code="task_exists",
        )
    if mode != "new" and not taken:
        raise NotFound(
            f"The model has no task {some(tasks)} to {mode}. Leave out `mode` to teach it anew.",
            code="task_not_found",
        )


def _check_learnable(course: Course, tasks: Collection[str]) -> None:
    # Of a split upload, a rare task may be held out whole; it is scored like the others.
    if not any(course.tasks[name].train or course.tasks[name].experts for name in tasks):
        raise BadInput(
            f"Task {some(tasks)} would have only held-out examples, and nothing to learn from. "
            "Give it training examples, or score these with an evaluation.",
            code="no_examples",
        )


def _without(plan: Plan, tasks: Collection[str]) -> Plan:
    return tuple(lesson for lesson in plan if lesson.task not in tasks)


def _correct(edit: Correct, course: Course, blobs: Blobs, limits: Limits) -> Edited:
    corrected = []
    for example in _find_examples(find_task(course, edit.task), edit.targets):
        target = _checked_target(edit.targets[example.id], example, limits)
        if example.choices and target not in example.choices:
            raise BadInput(
                f"{target!r} is not a choice of example {example.id}: "
                f"pick one of {some(example.choices)}."
            )
        corrected.append(example.replace(target=target, answers=()))
    lesson = Lesson(task=edit.task, examples=store_examples(blobs, corrected))
    summary = f"Corrected {counted(len(corrected), 'example')} of {edit.task}"
    change = Change(action="correct", task=edit.task, summary=summary)
    return Edited((*course.plan, lesson), change, (edit.task,))


def _find_examples(task: Task, ids: Collection[str]) -> list[Example]:
    if not ids:
        raise BadInput("No example was named. Give the id of at least one.")
    examples = {example.id: example for example in (*task.train, *task.test)}
    if missing := [wanted for wanted in ids if wanted not in examples]:
        raise NotFound(
            f"Task {task.name!r} has no example {some(missing)}. List its examples for their ids.",
            code="example_not_found",
        )
    return [examples[wanted] for wanted in dict.fromkeys(ids)]


def _checked_target(text: str, example: Example | None, limits: Limits) -> str:
    target = one_line(clean(text))  # as in an upload
    if not target:
        raise BadInput("A label or an answer cannot be empty. Give its text.")
    if example and example.question is not None:
        limits.check("text_length", len(target), "characters in an answer")
    else:
        limits.check("label_length", len(target), "characters in a label")
    return target


def _rename(edit: RenameLabels, course: Course, blobs: Blobs, limits: Limits) -> Edited:
    task = find_task(course, edit.task)
    if not edit.labels:
        raise BadInput('No label was named. Send {"labels": {"old": "new"}}.')
    labels = set(task.labels)
    if missing := [old for old in edit.labels if old not in labels]:
        raise NotFound(
            f"Task {task.name!r} has no label {some(missing)}. Its labels are {some(task.labels)}.",
            code="label_not_found",
        )
    sample = next(iter(task.train or task.test), None)
    names = {old: _checked_target(new, sample, limits) for old, new in edit.labels.items()}

    def renamed(texts: Sequence[str]) -> tuple[str, ...]:
        return tuple(names.get(text, text) for text in texts)

    def rewrite(lesson: Lesson, examples: Sequence[Example]) -> Lesson:
        relabelled = (
            example.replace(
                target=names.get(example.target, example.target),
                answers=renamed(example.answers),
                choices=tuple(dict.fromkeys(renamed(example.choices))),
            )
            for example in examples
        )
        # A label that another is merged into keeps its own description.
        moved = {names[old]: text for old, text in lesson.descriptions.items() if old in names}
        kept = {label: text for label, text in lesson.descriptions.items() if label not in names}
        return lesson.replace(
            examples=store_examples(blobs, relabelled),
            expert=lesson.expert and lesson.expert.replace(labels=renamed(lesson.expert.labels)),
            descriptions=dict(sorted((moved | kept).items())),
        )

    plan = tuple(
        rewrite(lesson, examples) if lesson.task == task.name else lesson
        for lesson, examples in zip(course.plan, course.examples, strict=True)
    )
    verb = "Merged" if len(set(renamed(task.labels))) < len(labels) else "Renamed"
    pairs = some([f"{old} → {new}" for old, new in names.items()], quote=False)
    change = Change(action="rename", task=task.name, summary=f"{verb} {pairs} in {task.name}")
    return Edited(plan, change, renamed=names)


def _delete_examples(edit: DeleteExamples, course: Course, blobs: Blobs) -> Edited:
    task = find_task(course, edit.task)
    doomed = {example.id for example in _find_examples(task, edit.ids)}
    if not task.experts and all(example.id in doomed for example in task.train or task.test):
        raise BadInput(
            f"That would leave task {task.name!r} nothing to learn. Remove the task instead."
        )
    plan = []
    for lesson, examples in zip(course.plan, course.examples, strict=True):
        if lesson.task == task.name:
            kept = [example for example in examples if example.id not in doomed]
            lesson = lesson.replace(examples=store_examples(blobs, kept))
        plan.append(lesson)
    summary = f"Deleted {counted(len(doomed), 'example')} from {task.name}"
    change = Change(action="delete_examples", task=task.name, summary=summary)
    return Edited(_drop_empty_lessons(plan, task), change)


def _drop_empty_lessons(plan: Sequence[Lesson], task: Task) -> Plan:
    """The task's last lesson takes over the prompt and descriptions that the others brought."""
    kept = [lesson for lesson in plan if lesson.examples or lesson.expert]
    if any(old.prompt or old.descriptions for old in plan if not (old.examples or old.expert)):
        last = max(n for n, lesson in enumerate(kept) if lesson.task == task.name)
        kept[last] = kept[last].replace(prompt=task.prompt, descriptions=task.descriptions)
    return tuple(kept)
