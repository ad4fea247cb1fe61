import re
from contextlib import closing

import pytest
from fastapi.routing import iter_route_contexts
from fastapi.testclient import TestClient

from everlearn.api import create_app
from tests.api.calls import items, refused, status_before_body
from tests.registry.records import learn, new_model, order

SCOPES = ("predict", "teach", "admin")
PUBLIC = {"/", "/docs", "/openapi.json", "/healthz", "/readyz", "/metrics", "/v1/site"}
# Every other route needs `teach`.
NEEDS = {
    "GET /v1/models": "predict",
    "GET /v1/models/{model}": "predict",
    "POST /v1/models/{model}/classify": "predict",
    "POST /v1/models/{model}/answer": "predict",
    "POST /v1/chat/completions": "predict",
    "POST /v1/models": "admin",
    "PATCH /v1/models/{model}": "admin",
    "DELETE /v1/models/{model}": "admin",
}
NOBODY = "00000000-0000-0000-0000-000000000000"


@pytest.fixture
def routes(settings):
    """Each method and path that the app has, whether it is in the schema or not."""
    app = create_app(settings)
    with closing(app.state.backend):
        found = [
            (method, route.path)
            for route in iter_route_contexts(app.routes)
            for method in route.methods or ()
            if method != "HEAD"
        ]
    assert set(NEEDS) < {" ".join(route) for route in found}
    return found


def filled(path, **names):
    names = {"job_id": NOBODY, "digest": "0" * 64, "version": "0", **names}
    return re.sub(r"{(\w+)}", lambda name: names.get(name[1], "x"), path)


def bearer(secret):
    return {"Authorization": f"Bearer {secret}"}


def test_every_route_needs_its_scope(replica, registry, routes):
    keys = {scope: bearer(registry.keys.create(scope, [scope])) for scope in SCOPES}
    for method, path in routes:
        needs = SCOPES.index(NEEDS.get(f"{method} {path}", "teach"))
        for scope, headers in keys.items():
            status = replica.http.request(method, filled(path), headers=headers).status_code
            if path in PUBLIC or SCOPES.index(scope) >= needs:
                assert status in (200, 404, 422), (method, path, scope)
            else:
                assert status == 403, (method, path, scope)
                assert status_before_body(replica, method, filled(path), headers=headers) == 403


def test_every_route_but_the_public_ones_needs_a_key_before_its_body(replica, registry, routes):
    revoked = registry.keys.create("revoked", ["admin"])
    registry.keys.create("other", ["predict"])
    registry.keys.revoke("revoked")
    for method, path in routes:
        for headers in ({}, bearer(revoked), bearer("é")):
            status = status_before_body(replica, method, filled(path), headers=headers)
            assert status == (200 if path in PUBLIC else 401), (method, path, headers)
    assert replica.http.head("/v1/models").status_code == 401
    assert replica.http.get("/v1/models").headers["www-authenticate"] == "Bearer"


def test_a_key_for_one_model_reaches_nothing_of_another(replica, registry, routes):
    registry.jobs.submit(order(new_model(registry, "mine")))
    job = str(registry.jobs.submit(order(new_model(registry, "theirs"))).id)
    key = bearer(registry.keys.create("app", ["admin"], "mine"))
    for method, path in routes:
        if "{" in path:
            response = replica.http.request(
                method, filled(path, model="theirs", job_id=job), headers=key
            )
            assert "theirs" not in refused(response, 403)
    for path, body in [
        ("/v1/chat/completions", {"model": "theirs@0", "messages": []}),
        ("/v1/models", {"name": "new", "kind": "vqa"}),
    ]:
        refused(replica.http.post(path, json=body, headers=key), 403)
    refused(replica.http.get("/v1/jobs?model=theirs", headers=key), 403)
    (model,) = replica.ask("GET", "/v1/models", headers=key)["items"]
    (job,) = replica.ask("GET", "/v1/jobs", headers=key)["items"]
    assert model["name"] == job["model"] == "mine"


def test_the_history_names_the_key_and_the_log_never_has_its_secret(replica, registry):
    learn(registry, new_model(registry, "leaves"))
    assert replica.ask("GET", "/v1/site")["keys"] is False
    secret = registry.keys.create("night shift", ["teach"])
    assert replica.ask("GET", "/v1/site", headers=bearer(secret))["key"]["name"] == "night shift"
    replica.ask("POST", "/v1/models/leaves/rollback", headers=bearer(secret))
    registry.keys.revoke("night shift")
    assert items(replica, "/v1/models/leaves/history")[0]["by"] == "night shift"
    assert secret not in replica.log.read_text()


def test_one_callers_idempotency_key_is_not_anothers(replica, registry):
    new_model(registry, "leaves")
    jobs = {
        replica.ask(
            "POST",
            "/v1/models/leaves/tasks?name=t",
            content=b"upload",
            headers={**bearer(registry.keys.create(name, ["teach"])), "Idempotency-Key": "1"},
        )["id"]
        for name in ("first", "second")
    }
    assert len(jobs) == 2


def test_off_loopback_a_site_with_no_keys_lets_nobody_in(settings):
    # In this process, so that no test listens beyond loopback.
    with TestClient(create_app(settings.model_copy(update={"host": "0.0.0.0"}))) as http:
        refused(http.get("/v1/models"), 401)
        assert http.get("/v1/site").json()["keys"] is True


@pytest.mark.parametrize(
    ("headers", "code"),
    [
        ({"Host": "rebound.example"}, "bad_host"),
        ({"Host": "localhost.rebound.example"}, "bad_host"),
        ({"Origin": "https://page.example"}, "bad_origin"),
        ({"Origin": "http://127.0.0.1:1"}, "bad_origin"),
        ({"Origin": "null"}, "bad_origin"),
        ({"Sec-Fetch-Site": "cross-site"}, "bad_origin"),
        ({"Host": "localhost:80", "Origin": "http://localhost:80"}, None),
        ({"Host": "[::1]:8000", "Sec-Fetch-Site": "same-origin"}, None),
        ({"Host": "Models.example", "Origin": "https://models.example"}, None),
    ],
)
def test_another_sites_page_cannot_drive_this_one(replica, registry, headers, code):
    model = new_model(registry, "leaves")
    learn(registry, model)
    response = replica.http.post("/v1/models/leaves/rollback", headers=headers)
    if code:
        refused(response, 403, code)
    assert registry.models.get(model).head == (1 if code else 0)
