"""Small values to put in a registry."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

from everlearn.domain.edits import Teach
from everlearn.domain.recipe import GateRules, Recipe, Training
from everlearn.domain.versions import Build, Change, State
from everlearn.registry import Order

# A folder, not a hub name, so that nothing tries to download it.
RECIPE = Recipe(
    kind="classifier", backbone="/no/such/folder", revision="r", method="m", settings=Training()
)


def new_model(registry, name):
    registry.models.create(name, RECIPE, GateRules())
    return registry.models.id_of(name)


def order(model, task="t", **fields):
    return Order(model_id=model, work=Teach(task=task, upload="0" * 64), **fields)


def build(task="t", **fields):
    change = Change(action="teach", task=task, summary=f"Taught {task}")
    return Build(recipe=RECIPE, change=change, **{"state": State(facts={"task": task}), **fields})


def learn(registry, model, task="t", promote=True, key_name=None, **fields):
    """Take a job through to its version, and return the number."""
    registry.jobs.submit(order(model, task, promote=promote, key_name=key_name))
    head = registry.heads.get(model).number
    return registry.leases.commit(registry.leases.claim(), head, build(task, **fields))


def at_once(*calls):
    """Each call's result or exception, after starting them all together."""
    start = Barrier(len(calls))

    def run(call):
        start.wait()
        try:
            return call()
        except Exception as error:
            return error

    with ThreadPoolExecutor(len(calls)) as threads:
        return list(threads.map(run, calls))
