"""Clients that teach, cancel, query and roll back over HTTP, and write down what they hear."""

import itertools
import random
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx

from tests import tiny
from tests.cluster.checker import Answer, Ledger, Order, Rollback

PATIENCE_SECONDS = 500
PROBE = tiny.picture("red", seed=10**6)


class Clients:
    """Of one model. They send a request again, to either replica, until it is answered."""

    def __init__(self, replicas, backbone, seed):
        self.ledger = Ledger()
        self._replicas = replicas
        self._seed = seed
        self._tasks = itertools.count()
        self._done = threading.Event()
        self.model = replicas[0].create("classifier", backbone, gate={"enabled": False})
        self._path = f"/v1/models/{self.model}"
        self._teach(random.Random(seed), may_cancel=False)

    @contextmanager
    def at_work(self):
        habits = [(self._teach, 2), (self._teach, 2), (self._roll_back, 5), (self._query, 0.5)]
        self._done.clear()
        with ThreadPoolExecutor(len(habits)) as pool:
            running = [pool.submit(self._repeat, n, *habit) for n, habit in enumerate(habits)]
            try:
                yield self
            finally:
                self._done.set()
        for client in running:
            client.result()

    def close_the_books(self):
        """Ask what became of everything, and query every version once more."""
        ledger, chance = self.ledger, random.Random(self._seed)
        ledger.jobs = self._all(chance, "/v1/jobs", model=self.model)
        ledger.versions = self._all(chance, f"{self._path}/versions")[::-1]
        ledger.history = self._all(chance, f"{self._path}/history")[::-1]
        for version in ledger.versions[1:]:
            self._query(chance, version=version["number"])
        return ledger

    def _repeat(self, number, habit, pause):
        chance = random.Random(f"{self._seed} {number}")
        while not self._done.wait(chance.uniform(0, 2 * pause)):
            habit(chance)

    def _teach(self, chance, may_cancel=True):
        number = next(self._tasks)
        task, colours = f"task-{number}", chance.sample(sorted(tiny.COLOURS), 2)
        labels = {f"{colour} {number}": colour for colour in colours}
        upload = tiny.colour_task(labels, seed=20 * number)
        request = {"params": {"name": task}, "content": upload, "key": uuid.uuid4().hex}
        sent = time.monotonic()
        accepted = self._send(chance, "POST", f"{self._path}/tasks", **request)
        if not self._expect(accepted, 202):
            return
        order = Order(task, sent, ids=[accepted.json()["id"]])
        self.ledger.orders.append(order)
        path = f"/v1/jobs/{order.ids[0]}"
        if chance.random() < 0.2:
            again = self._send(chance, "POST", f"{self._path}/tasks", **request)
            order.ids += [again.json()["id"]] if self._expect(again, 202) else []
        if may_cancel and chance.random() < 0.1:
            time.sleep(chance.uniform(0, 0.3))
            answer = self._send(chance, "POST", f"{path}/cancel")
            order.cancelled = self._expect(answer, 200, 409) and answer.status_code == 200
        while time.monotonic() < sent + PATIENCE_SECONDS:
            answer = self._send(chance, "GET", path, params={"wait": 10})
            if not self._expect(answer, 200):
                return
            if answer.json()["state"] not in ("queued", "running"):
                order.job, order.answered = answer.json(), time.monotonic()
                self._query_every_replica(chance)
                return

    def _roll_back(self, chance):
        model = self._send(chance, "GET", self._path)
        if not self._expect(model, 200) or (head := model.json()["head"]) == 1:
            return
        # Often far back, which keeps plans short however long the run is.
        target = 1 if chance.random() < 0.4 else chance.randrange(1, head)
        body, sent = {"version": target, "expected_head": head}, time.monotonic()
        answer = self._send(chance, "POST", f"{self._path}/rollback", json=body)
        if self._expect(answer, 200, 409) and answer.status_code == 200:
            self.ledger.rollbacks.append(Rollback(head, target, sent, time.monotonic()))
            self._query_every_replica(chance)

    def _query_every_replica(self, chance):
        for replica in self._replicas:
            self._query(chance, first=replica)

    def _query(self, chance, version=None, first=None):
        sent = time.monotonic()
        request = {"data": classify_fields(version), "files": {"image": PROBE}}
        answer = self._send(chance, "POST", f"{self._path}/classify", first=first, **request)
        if self._expect(answer, 200):
            said = answer.json()
            self.ledger.answers.append(
                Answer(version, said["version"], scores_of(said), sent, time.monotonic())
            )

    def _all(self, chance, path, **params):
        items, cursor = [], {}
        while True:
            page = self._send(chance, "GET", path, params=params | cursor).raise_for_status().json()
            items += page["items"]
            if not page["next"]:
                return items
            cursor = {"cursor": page["next"]}

    def _send(self, chance, method, path, key=None, first=None, **request):
        headers = {"Idempotency-Key": key or uuid.uuid4().hex}
        replica, deadline = first, time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            replica = replica or chance.choice(self._replicas)
            try:
                answer = replica.http.request(method, path, headers=headers, **request)
                if answer.status_code not in (429, 503):
                    return answer
                self.ledger.retries[answer.json()["error"]["code"]] += 1
            except httpx.TransportError:
                self.ledger.retries["no connection"] += 1
            replica = None
            time.sleep(0.3)
        raise AssertionError(f"no replica ever answered {method} {path}")

    def _expect(self, answer, *statuses):
        if answer.status_code not in statuses:
            self.ledger.surprises.append(f"{answer.url.path}: {answer.status_code} {answer.text}")
        return answer.status_code in statuses


def classify_fields(version):
    return {"top_k": 1000} | ({} if version is None else {"version": version})


def scores_of(classified):
    return {(top["task"], top["label"]): top["score"] for top in classified["results"][0]["top"]}
