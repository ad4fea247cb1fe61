"""States that are quicker to reach through the registry than by learning."""

import random

from everlearn.domain.edits import RemoveTask
from everlearn.domain.scores import Verdict
from everlearn.registry import Order
from tests.tiny import COLOURS, archive, picture

LABELS, VERSIONS, TASKS = 1000, 500, 30


def own_job(registry, model):
    """Queue a job and claim it in one transaction, so that the site's worker never sees it."""
    with registry.database.write():
        registry.jobs.submit(Order(model_id=model, work=RemoveTask(task="parts")))
        return registry.leases.claim()


def large_model(site, registry, backbone):
    """Version 1 is learned. The others are copies of it with more tasks and other scores."""
    colours = list(COLOURS)
    files = {
        f"{split}/part-{n:04}/0.png": picture(colours[n % len(colours)], 2 * n + side, size=8)
        for n in range(LABELS)
        for side, split in enumerate(("train", "test"))
    }
    name = site.create("classifier", backbone)
    site.teach(name, "parts", archive(files))
    model = registry.models.id_of(name)
    learned = registry.versions.build(model, 1)
    chance = random.Random(0)

    head = 1
    for number in range(2, VERSIONS + 1):
        others = [f"task-{n}" for n in range(number * TASKS // VERSIONS)]
        scores = learned.metrics.tasks["parts"]
        more = {task: scores.replace(score=chance.uniform(80, 84)) for task in others}
        held = number % 7 == 0
        build = learned.replace(
            tasks=[*learned.tasks, *(learned.tasks[0].replace(name=t, labels=[]) for t in others)],
            metrics=learned.metrics.replace(tasks=learned.metrics.tasks | more),
            gate=Verdict(passed=False, reasons=["It forgot."]) if held else Verdict(),
        )
        registry.leases.commit(own_job(registry, model), head, build)
        head = head if held else number
        if number % 45 == 0:
            head = registry.heads.roll_back(model, number - 4).head
    return name


PAGES = (
    "",
    "versions",
    f"versions/{VERSIONS}",
    "compare",
    "try",
    "activity",
    "tasks/parts",
    "tasks/parts?view=labels",
    "tasks/parts?view=examples",
)
