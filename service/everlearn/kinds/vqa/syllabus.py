"""What each step trains on, replays and calibrates with. All of it derives from the plan."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

from everlearn.domain.course import Course
from everlearn.domain.plan import Example, Expert
from everlearn.domain.record import fingerprint
from everlearn.methods.vqa_presets import VqaMethod

# A task sets a tenth aside, within these bounds. With fewer, it trains on all that it has.
FEWEST_SET_ASIDE, MOST_SET_ASIDE = 8, 64
MOST_CORRECTIONS = 16  # a larger append is more data, not a list of corrections


@dataclass(frozen=True)
class Unit:
    """A lesson that has something to teach."""

    task: str
    lessons: int  # of the plan, up to and including this one
    position: int  # of its task among the tasks; names decide nothing
    examples: dict[str, Example]  # those for training, by id and in its order
    expert: Expert | None
    append: bool

    @property
    def corrects(self) -> bool:
        return self.append and len(self.examples) <= MOST_CORRECTIONS

    @property
    def content(self) -> str:
        taught = [(key, e.question, e.target, e.video) for key, e in self.examples.items()]
        expert = self.expert and (self.expert.weights, self.expert.strength)
        return fingerprint(self.position, taught, expert)


@dataclass
class Material:
    train: list[Example] = field(default_factory=list)
    # The replay buffer: earlier corrections, and a sample of each task.
    corrections: list[Example] = field(default_factory=list)
    replay: list[list[Example]] = field(default_factory=list)
    neighbours: list[Example] = field(default_factory=list)  # its part from the lesson's own task
    # Each task's slice. Empty unless the lesson has one, since the rest would all vote for k = 0.
    calibration: list[list[Example]] = field(default_factory=list)

    @property
    def buffered(self) -> int:
        return len(self.corrections) + sum(map(len, self.replay))


def units(course: Course) -> list[Unit]:
    trainable = {example.id for task in course.tasks.values() for example in task.train}
    positions: dict[str, int] = {}
    found = []
    for n, (lesson, examples) in enumerate(zip(course.plan, course.examples, strict=True), 1):
        latest = {example.id: example for example in examples}
        taught = {key: latest[key] for key in sorted(latest.keys() & trainable)}
        if taught or lesson.expert:
            append = lesson.task in positions and not lesson.expert
            position = positions.setdefault(lesson.task, len(positions))
            found.append(Unit(lesson.task, n, position, taught, lesson.expert, append))
    return found


def material(syllabus: Sequence[Unit], method: VqaMethod, replay_size: int) -> Material:
    """For the last of the units."""
    last = syllabus[-1]
    owners: dict[str, Unit] = {}  # of each example, the unit whose label wins
    aside: set[str] = set()
    for unit in syllabus:
        aside.difference_update(unit.examples)
        if method.calibrated and not unit.append:
            aside.update(_set_aside(unit, seen=owners))
        owners |= dict.fromkeys(unit.examples, unit)

    def by_task(keys: Iterable[str]) -> list[list[Example]]:
        tasks: dict[int, list[Example]] = {}
        for key in sorted(keys):  # ids are hashes, so any first few are a fair sample
            tasks.setdefault(owners[key].position, []).append(owners[key].examples[key])
        return [tasks[position] for position in sorted(tasks)]

    result = Material()
    if not aside.isdisjoint(last.examples):
        result.calibration = by_task(aside)
    own = owners.keys() if method.rehearsal == "all" else last.examples.keys()
    result.train = [example for task in by_task(own - aside) for example in task]
    if method.rehearsal == "buffer":
        earlier = owners.keys() - own - aside
        corrected = {key for key in earlier if owners[key].corrects}
        result.corrections = in_turns(by_task(corrected))[:replay_size]
        others = in_turns(by_task(earlier - corrected))[: replay_size - len(result.corrections)]
        result.replay = by_task(example.id for example in others)
        result.neighbours = [e for e in others if owners[e.id].position == last.position]
    return result


def in_turns(tasks: Sequence[Sequence[Example]]) -> list[Example]:
    """One from each task, then another from each, so that any prefix is balanced."""
    return [example for turn in zip_longest(*tasks) for example in turn if example]


def _set_aside(unit: Unit, seen: Collection[str]) -> list[str]:
    # By image, so that tasks that share their images set the same ones aside.
    fresh = sorted(
        (key for key in unit.examples if key not in seen), key=lambda k: unit.examples[k].media
    )
    if unit.expert:  # nothing trains on them
        return fresh[:MOST_SET_ASIDE]
    needed = set({unit.examples[key].target: key for key in fresh}.values())  # one of each answer
    spare = [key for key in fresh if key not in needed][: min(len(fresh) // 10, MOST_SET_ASIDE)]
    return spare if len(spare) >= FEWEST_SET_ASIDE else []
