import threading
from concurrent.futures import ThreadPoolExecutor

from tests import tiny
from tests.api.calls import classify, head_of, items, refused

COLD = tiny.colour_task(["blue", "cyan"])
PICTURES = [tiny.picture(colour, 99) for colour in ("red", "blue", "green")]


def test_a_rollback_gives_the_earlier_outputs_exactly(site, taught):
    path, before = f"/v1/models/{taught}", classify(site, taught, *PICTURES).json()
    site.teach(taught, "cold", COLD)
    assert classify(site, taught, *PICTURES).json()["results"] != before["results"]
    refused(site.http.post(f"{path}/rollback", json={"expected_head": 1}), 409, "head_moved")
    moved = site.ask("POST", f"{path}/rollback", json={"expected_head": 2})
    assert (moved["head"], [change["task"] for change in moved["left_behind"]]) == (1, ["cold"])
    assert classify(site, taught, *PICTURES).json() == before

    site.teach(taught, "pale", tiny.colour_task(["white", "pink"]))
    assert site.ask("GET", f"{path}/versions/3")["tasks"] == ["warm", "pale"]
    history = [(m["previous"], m["head"], m["reason"]) for m in items(site, f"{path}/history")]
    assert history == [
        (1, 3, "learned"),
        (2, 1, "rollback"),
        (1, 2, "learned"),
        (0, 1, "learned"),
        (None, 0, "created"),
    ]


def test_a_rollback_that_might_be_misread_is_refused(site, taught):
    path = f"/v1/models/{taught}/rollback"
    for request in (
        {"params": {"version": 1}},
        {"json": {"to": 1}},
        {"json": {"version": True}},
        {"json": {"version": -1}},
        {"data": {"version": "1"}},
    ):
        refused(site.http.post(path, **request), 422)
    refused(site.http.post(path, json={"version": 7}), 404, "version_not_found")
    assert head_of(site, taught) == 1


def test_a_staged_version_is_tried_by_alias_and_then_promoted(site, taught):
    path, job = f"/v1/models/{taught}", site.teach(taught, "cold", COLD, promote=False)
    assert (job["version"], job["promoted"], head_of(site, taught)) == (2, False, 1)
    assert site.ask("PUT", f"{path}/aliases/canary", json={"version": 2})["aliases"] == {
        "canary": 2
    }
    tried = classify(site, taught, PICTURES[1], version="canary").json()
    assert (tried["version"], tried["results"][0]["label"]) == (2, "blue")
    assert site.ask("POST", f"{path}/versions/canary/promote")["head"] == 2
    assert classify(site, taught, PICTURES[1]).json() == tried
    assert site.ask("DELETE", f"{path}/aliases/canary")["aliases"] == {}
    for name in ("head", "3"):
        refused(site.http.put(f"{path}/aliases/{name}", json={"version": 1}), 422)


def test_a_promotion_never_silently_drops_later_work(site, taught):
    path, staged = f"/v1/models/{taught}", site.teach(taught, "cold", COLD, promote=False)
    site.teach(taught, "pale", tiny.colour_task(["white", "pink"]))
    assert "pale" in refused(site.http.post(f"{path}/versions/2/promote"), 409)

    again = site.wait(site.ask("POST", f"/v1/jobs/{staged['id']}/retry"))
    assert (again["version"], again["promoted"]) == (4, False)
    assert site.ask("POST", f"{path}/versions/4/promote")["left_behind"] == []
    assert [task["name"] for task in items(site, f"{path}/tasks")] == ["warm", "pale", "cold"]

    forced = site.ask("POST", f"{path}/versions/2/promote", json={"force": True})
    assert [change["version"] for change in forced["left_behind"]] == [3, 4]


def test_a_version_that_the_gate_held_can_be_promoted_by_hand(site, model):
    site.teach(model, "warm", tiny.colour_task(["red", "yellow"], test=20))
    swapped = tiny.colour_task({"red": "yellow", "yellow": "red"}, train=60, test=0, seed=100)
    job = site.teach(model, "warm", swapped, mode="append")
    assert (job["promoted"], job["gate"]["passed"], head_of(site, model)) == (False, False, 1)
    assert site.ask("POST", f"/v1/models/{model}/versions/2/promote")["head"] == 2


def test_clients_get_no_failed_or_stale_answer_while_the_head_moves(site, taught):
    path = f"/v1/models/{taught}"
    heads, answers = [1], []  # heads[-1] is the newest that has been confirmed
    done, answered = threading.Event(), threading.Semaphore(0)

    def keep_asking():
        while not done.is_set():
            confirmed = len(heads) - 1
            response = classify(site, taught, PICTURES[1])
            answers.append((confirmed, len(heads), response))
            answered.release()

    def confirm(head):
        heads.append(head)
        while answered.acquire(blocking=False):
            pass
        for _ in range(6):
            assert answered.acquire(timeout=120)

    with ThreadPoolExecutor(3) as threads:
        clients = [threads.submit(keep_asking) for _ in range(3)]
        try:
            confirm(site.teach(taught, "cold", COLD)["version"])
            confirm(site.teach(taught, "pale", tiny.colour_task(["white", "pink"]))["version"])
            for _ in range(5):
                confirm(site.ask("POST", f"{path}/rollback", json={"version": 1})["head"])
                confirm(site.ask("POST", f"{path}/versions/2/promote")["head"])
                confirm(site.ask("POST", f"{path}/versions/3/promote")["head"])
        finally:
            done.set()
    assert [client.exception() for client in clients] == [None] * 3

    for confirmed, under_way, response in answers:
        assert response.status_code == 200, response.text
        version, (result,) = response.json()["version"], response.json()["results"]
        assert version in heads[confirmed : under_way + 1]
        assert len(result["top"]) == {1: 2, 2: 4, 3: 5}[version]
