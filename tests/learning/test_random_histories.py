"""Whatever edits and moves led to it, the head is the build of its plan."""

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from everlearn.domain.edits import Correct, DeleteExamples, RemoveTask, RenameLabels
from tests.learning.studio import substance
from tests.tiny import colour_task, question_task

NAMES = ["a", "b"]
TARGETS = st.sampled_from(["red", "green", "blue", "yes"])
COLOURS = st.lists(st.sampled_from(["red", "green", "blue"]), min_size=1, max_size=2, unique=True)
PICK = st.integers(0, 100)
REFUSALS = {"bad_input", "no_examples"}


def upload(kind, colours, seed):
    if kind == "classifier":
        return colour_task(colours, train=2, test=1, seed=seed)
    return question_task("what colour is it?", {c: c for c in colours}, train=2, test=1, seed=seed)


class History(RuleBasedStateMachine):
    def __init__(self, studio, seen):
        super().__init__()
        self.studio, self.seen = studio, seen
        self.checked, self.latest = {}, 0

    def has_tasks(self):
        return bool(self.studio.head.tasks)

    def task(self, pick):
        tasks = self.studio.head.tasks
        return tasks[pick % len(tasks)].name

    def example(self, pick):
        examples = self.studio.examples(self.task(pick))
        return examples[pick % len(examples)]

    def edit(self, work, promote=True):
        before, job = self.studio.head, self.studio.attempt(work, promote)
        assert job.state == "succeeded" or job.error.code in REFUSALS, job.error
        assert self.studio.head == (self.studio.version(job.version) if job.promoted else before)
        if job.version:
            self.latest = job.version
            self.seen.add(self.studio.version(job.version).change.action)

    @rule(
        task=st.sampled_from(NAMES),
        colours=COLOURS,
        seed=st.integers(0, 3),
        mode=st.sampled_from(["append", "replace"]),
        promote=st.sampled_from([True, True, False]),
    )
    def teach(self, task, colours, seed, mode, promote):
        mode = mode if task in self.studio.head.metrics.tasks else "new"
        archive = upload(self.studio.recipe.kind, colours, seed)
        self.edit(self.studio.lesson(task, archive, mode=mode), promote)

    @precondition(has_tasks)
    @rule(pick=PICK, label=TARGETS, action=st.sampled_from(["correct", "rename", "delete"]))
    def amend(self, pick, label, action):
        task, example = self.task(pick), self.example(pick)
        edits = {
            "correct": Correct(task=task, targets={example.id: label}),
            "rename": RenameLabels(task=task, labels={example.target: label}),
            "delete": DeleteExamples(task=task, ids=(example.id,)),
        }
        self.edit(edits[action])

    @precondition(has_tasks)
    @rule(pick=PICK)
    def remove(self, pick):
        self.edit(RemoveTask(task=self.task(pick)))

    @precondition(lambda self: self.latest)
    @rule(pick=PICK, promote=st.booleans())
    def move(self, pick, promote):
        heads, number = self.studio.registry.heads, self.latest - pick % (self.latest + 1)
        if promote:
            heads.promote(self.studio.id, number, force=True)
        else:
            heads.roll_back(self.studio.id, number)
        self.seen.add("promotion" if promote else "rollback")

    @invariant()
    def the_head_is_a_fresh_build_of_its_plan(self):
        head = self.studio.head
        if (plan := repr(head.plan)) not in self.checked:
            self.checked[plan] = self.studio.built_afresh() if head.plan else head
        assert substance(head) == substance(self.checked[plan])


@pytest.mark.parametrize(("kind", "histories"), [("classifier", 8), ("vqa", 4)])
def test_the_head_always_equals_a_fresh_build_of_its_plan(make_studio, kind, histories):
    seen = set()
    run_state_machine_as_test(
        lambda: History(make_studio(kind, epochs=1), seen),
        settings=settings(
            max_examples=histories,
            stateful_step_count=14,
            phases=["generate"],
            suppress_health_check=list(HealthCheck),
        ),
    )
    assert len(seen) >= 6, "the histories are too alike to show anything"
