"""Builds VQA states from lessons with the real kind, and no registry."""

from everlearn.domain.course import Course
from everlearn.domain.errors import Interrupted
from everlearn.domain.plan import Example, Lesson
from everlearn.domain.predictions import Query
from everlearn.domain.recipe import Training
from everlearn.features import Features
from everlearn.kinds import open_kind, pin_recipe
from tests.tiny import picture
from tests.tiny_vqa import SETTINGS


def course(*lessons):
    """Each lesson is (task, examples), or (task, examples, expert)."""
    plan = tuple(Lesson(task=task, expert=(*rest, None)[0]) for task, _, *rest in lessons)
    return Course(plan, tuple(lesson[1] for lesson in lessons))


class Classroom:
    """Also the `Run` that the kind learns in. It interrupts at the `stop_at`-th report."""

    def __init__(self, backbone, settings, blobs, method=None, **training):
        recipe = pin_recipe("vqa", backbone, method, Training(**SETTINGS | training))
        self.kind, self.blobs = open_kind(recipe, settings, blobs), blobs
        self.scratch = settings.data_dir / "work"
        self.scratch.mkdir(parents=True, exist_ok=True)
        self.stages, self.stop_at = [], None
        self._features, self._learned, self._checkpoints = Features(settings, blobs), {}, {}

    def examples(self, question, answers, count=8, seed=0):
        return [
            Example(media=self.blobs.put(picture(colour, n)), question=question, target=answer)
            for colour, answer in answers.items()
            for n in range(seed, seed + count)
        ]

    def artifacts(self, *lessons):
        steps = self.kind.steps(course(*lessons))
        for step in steps:
            if step.key not in self._learned:
                needs = [self._learned[key] for key in step.needs]
                self._learned[step.key] = self.kind.learn(step, needs, self)
        return [self._learned[step.key] for step in steps]

    def build(self, *lessons):
        return self.kind.compose(course(*lessons), self.artifacts(*lessons))

    def ask(self, state, examples):
        queries = [Query(question=e.question, choices=e.choices) for e in examples]
        return self.kind.predictor(state).predict(self.features(examples), queries)

    def accuracy(self, state, examples):
        said = zip(self.ask(state, examples), examples, strict=True)
        return sum(a.answer == example.target for a, example in said) / len(examples)

    def encode(self, examples):
        self._features.fill(self.kind, examples)

    def features(self, examples):
        return self._features.of(self.kind, examples)

    def progress(self, stage, fraction):
        self.stages.append(stage)
        if len(self.stages) == self.stop_at:
            raise Interrupted

    def checkpoint_due(self):
        return False

    def save_checkpoint(self, step, artifact):
        self._checkpoints[step.key] = artifact

    def checkpoint(self, step):
        return self._checkpoints.get(step.key)
