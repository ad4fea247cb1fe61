from tests import tiny
from tests.api.calls import head_of, items, refused
from tests.registry.records import at_once

WARM = tiny.colour_task(["red", "yellow"])


def test_each_changing_call_gives_its_first_answer_again(site, tiny_clip):
    def twice(method, path, **request):
        headers = {"Idempotency-Key": f"{method} {path}"}
        first = site.http.request(method, path, headers=headers, **request)
        assert first.is_success, first.text
        if first.status_code == 202:
            site.wait(first.json())
        second = site.http.request(method, path, headers=headers, **request)
        assert (second.status_code, second.text) == (first.status_code, first.text)
        return first

    path = "/v1/models/twice"
    twice("POST", "/v1/models", json={"name": "twice", "kind": "classifier", "backbone": tiny_clip})
    # Each form has another boundary, and is the same request.
    job = twice("POST", f"{path}/tasks?name=warm", files={"file": WARM}).json()
    twice("POST", f"{path}/tasks?name=cold&dry_run=true", content=WARM)
    twice("DELETE", f"{path}/tasks/warm")
    twice("POST", f"/v1/jobs/{job['id']}/retry")
    twice("POST", f"{path}/rollback")
    assert (head_of(site, "twice"), len(items(site, "/v1/jobs", model="twice"))) == (2, 4)
    twice("POST", f"{path}/versions/3/promote", json={"expected_head": 2})
    twice("PUT", f"{path}/aliases/stable", json={"version": "head"})
    twice("DELETE", f"{path}/aliases/stable")
    twice("DELETE", path)


def test_another_request_with_a_used_key_is_refused(site, model):
    path, headers = f"/v1/models/{model}", {"Idempotency-Key": model}
    refused(site.http.post(f"{path}/rollback", headers=headers), 409)  # which leaves the key free
    site.wait(site.ask("POST", f"{path}/tasks?name=warm", content=WARM, headers=headers))
    for route, content in [
        ("tasks?name=warm", WARM + b"!"),
        ("tasks?name=cold", WARM),
        ("rollback", b""),
    ]:
        response = site.http.post(f"{path}/{route}", content=content, headers=headers)
        refused(response, 422, "idempotency_key_reused")
    assert head_of(site, model) == 1


def test_copies_of_a_request_that_arrive_together_act_once(site, taught):
    def together(route, **request):
        path, headers = f"/v1/models/{taught}/{route}", {"Idempotency-Key": f"{taught} {route}"}
        answers = at_once(*[lambda: site.ask("POST", path, headers=headers, **request)] * 4)
        assert answers == [answers[0]] * 4
        return answers[0]

    site.wait(together("tasks?name=cold", content=tiny.colour_task(["blue", "cyan"])))
    assert len(items(site, "/v1/jobs", model=taught)) == 2
    assert together("rollback")["head"] == head_of(site, taught) == 1


def test_every_changing_route_takes_the_header(site):
    paths = site.ask("GET", "/openapi.json")["paths"]
    without = {
        operation["operationId"]
        for operations in paths.values()
        for method, operation in operations.items()
        if method != "get"
        and "idempotency-key" not in [p["name"] for p in operation.get("parameters", [])]
    }
    assert without == {"classify", "answer", "complete_chat"}
