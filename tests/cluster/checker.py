"""Judges a run by what one model's clients sent and were told, never by a look inside."""

import bisect
import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import accumulate, pairwise


@dataclass
class Order:
    """An upload that got its 202. Each is for a task of its own name."""

    task: str
    sent: float
    ids: list[str]  # one for each time that it was sent
    cancelled: bool = False
    job: dict | None = None  # as it was first seen to have ended
    answered: float = math.inf


@dataclass
class Rollback:
    previous: int
    head: int
    sent: float
    answered: float


@dataclass
class Answer:
    asked_for: int | None  # None: the head
    version: int
    scores: dict[tuple[str, str], float]  # by task and label
    sent: float
    answered: float


@dataclass
class Ledger:
    orders: list[Order] = field(default_factory=list)
    rollbacks: list[Rollback] = field(default_factory=list)
    answers: list[Answer] = field(default_factory=list)
    surprises: list[str] = field(default_factory=list)
    retries: Counter = field(default_factory=Counter)
    # Read once the run is over, oldest first.
    jobs: list[dict] = field(default_factory=list)
    versions: list[dict] = field(default_factory=list)
    history: list[dict] = field(default_factory=list)


def violations(ledger):
    """Sentences, each beginning with the kind of promise that was broken."""
    return [
        *(f"unexpected: {surprise}" for surprise in ledger.surprises),
        *_lost_or_doubled(ledger),
        *_partial(ledger),
        *_stale(ledger),
    ]


def _lost_or_doubled(ledger):
    jobs = {job["id"]: job for job in ledger.jobs}
    made = defaultdict(list)
    for version in ledger.versions[1:]:
        made[version["change"]["task"]].append(version["number"])
    for extra in jobs.keys() - {order.ids[0] for order in ledger.orders}:
        yield f"doubled: nobody was given the job {extra}"
    for order in ledger.orders:
        seen, last = order.job, jobs.get(order.ids[0])
        if len(set(order.ids)) > 1:
            yield f"doubled: {order.task} became the jobs {order.ids}"
        if not (seen and last):
            yield f"lost: the job for {order.task} never ended"
            continue
        if any(seen[name] != last[name] for name in ("state", "version", "finished_at")):
            yield f"doubled: {order.task} ended twice, as {seen['state']} and as {last['state']}"
        if seen["state"] != ("cancelled" if order.cancelled else "succeeded"):
            yield f"lost: {order.task} {seen['state']} with {seen['error']}"
        promised = [] if seen["version"] is None else [seen["version"]]
        if made[order.task] != promised:
            kind = "doubled" if len(made[order.task]) > len(promised) else "lost"
            yield f"{kind}: {order.task} made the versions {made[order.task]}, not {promised}"


def _partial(ledger):
    versions = {version["number"]: version for version in ledger.versions}
    for number, version in list(versions.items())[1:]:
        tasks = [*versions.get(version["parent"], {}).get("tasks", []), version["change"]["task"]]
        scored = [task for task, score in version["metrics"]["tasks"].items() if score["examples"]]
        if not sorted(tasks) == sorted(version["tasks"]) == sorted(scored):
            yield f"partial: version {number} has {version['tasks']}, scores {scored}, not {tasks}"
    first = {}
    for answer in ledger.answers:
        labels = Counter(task for task, _ in answer.scores)
        if labels != dict.fromkeys(versions.get(answer.version, {}).get("tasks", []), 2):
            yield f"partial: version {answer.version} answered with the labels of {dict(labels)}"
        earlier = first.setdefault(answer.version, answer).scores
        if any(abs(score - earlier.get(key, -1)) > 1e-4 for key, score in answer.scores.items()):
            yield f"partial: version {answer.version} gave two different answers"
    for number in versions.keys() - first.keys() - {0}:
        yield f"partial: version {number} cannot answer"


def _stale(ledger):
    """The history puts the head's moves in order; the clients' own clocks must bear it out."""
    moves = ledger.history[1:]
    parents = {version["number"]: version["parent"] for version in ledger.versions}
    taught = {order.job["version"]: order for order in ledger.orders if order.job}
    told = {
        "learned": sorted((parents.get(n), n) for n in taught if n is not None and n in parents),
        "rollback": [(rollback.previous, rollback.head) for rollback in ledger.rollbacks],
    }
    logged = {
        reason: [(move["previous"], move["head"]) for move in moves if move["reason"] == reason]
        for reason in told
    }
    chained = all(a["head"] == b["previous"] for a, b in pairwise(ledger.history))
    if not chained or told != logged | {"learned": sorted(logged["learned"])}:
        yield "stale: the head's history is not what the clients did"
        return

    rollbacks = iter(ledger.rollbacks)
    causes = [taught[m["head"]] if m["reason"] == "learned" else next(rollbacks) for m in moves]
    # By when some client knew of this move or a later one.
    known = list(accumulate((cause.answered for cause in reversed(causes)), min))[::-1]
    for move, cause, time in zip(moves, causes, known, strict=True):
        if time < cause.sent:
            yield f"stale: the move to {move['head']} is logged before one that preceded it"
    for answer in ledger.answers:
        if answer.asked_for is None:
            latest = max(bisect.bisect_left(known, answer.sent) - 1, 0)
            possible = zip(moves[latest:], causes[latest:], strict=True)
            allowed = {move["head"] for move, cause in possible if cause.sent < answer.answered}
        else:
            allowed = {answer.asked_for}
        if answer.version not in allowed:
            yield f"stale: version {answer.version} answered in place of one of {sorted(allowed)}"
