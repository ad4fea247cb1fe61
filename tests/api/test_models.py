import pytest

from tests import tiny
from tests.api.calls import classify, items, refused


def test_a_new_model_is_its_bare_backbone(site, tiny_clip):
    body = {"name": "Bare.1", "kind": "classifier", "backbone": tiny_clip, "gate": {"max_drop": 2}}
    response = site.http.post("/v1/models", json=body)
    model = response.json()
    assert (response.status_code, model["head"], model["method"]) == (201, 0, "anchored")
    assert (model["settings"]["image_size"], model["gate"]["max_drop"]) == (32, 2)
    assert site.ask("GET", "/v1/models/Bare.1") == model
    (version,) = items(site, "/v1/models/Bare.1/versions")
    assert (version["number"], version["parent"], version["tasks"]) == (0, None, [])
    answer = classify(site, "Bare.1", tiny.picture("red"), labels=["cat", "dog"]).json()
    assert (answer["version"], len(answer["results"][0]["top"])) == (0, 2)
    refused(site.http.post("/v1/models", json=body), 409, "model_exists")


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"name": "../up"}, "`name`"),
        ({"name": "line\n"}, "`name`"),
        ({"kind": "detector"}, "`kind`"),
        ({"method": "magic"}, "geostack"),
        ({"settings": {"epochs": 0}}, "`settings.epochs`"),
        ({"settings": {"epocs": 3}}, "epochs, learning_rate"),
        ({"gates": {}}, "`gates`"),
    ],
)
def test_a_bad_model_is_refused_with_the_cause(site, tiny_clip, change, named):
    body = {"name": "bad", "kind": "classifier", "backbone": tiny_clip, **change}
    assert named in refused(site.http.post("/v1/models", json=body), 422)
    refused(site.http.get("/v1/models/bad"), 404, "model_not_found")


def test_a_folder_without_a_backbone_makes_no_model(site, tmp_path):
    body = {"name": "hollow", "kind": "classifier", "backbone": str(tmp_path)}
    refused(site.http.post("/v1/models", json=body), 422)
    refused(site.http.get("/v1/models/hollow"), 404)


def test_a_change_keeps_what_it_does_not_name(site, tiny_clip):
    name = site.create("classifier", tiny_clip, gate={"max_drop": 2}, settings={"resize": "pad"})
    path = f"/v1/models/{name}"
    body = {"method": "geostack", "gate": {"scope": "task"}, "settings": {"epochs": 2}}
    model = site.ask("PATCH", path, json=body)
    assert model["gate"] == {"enabled": True, "max_drop": 2, "scope": "task"}
    assert (model["settings"]["resize"], model["settings"]["epochs"]) == ("pad", 2)
    assert "fixed" in refused(site.http.patch(path, json={"settings": {"image_size": 64}}), 422)
    refused(site.http.patch(path, json={"method": "scot"}), 422, "unknown_method")
    assert site.ask("GET", path) == model
    site.teach(name, "warm", tiny.colour_task(["red", "yellow"]))
    recipes = [version["recipe"]["method"] for version in items(site, f"{path}/versions")]
    assert recipes == ["geostack", "anchored"]


def test_a_deleted_model_leaves_nothing_for_its_namesake(site, taught, tiny_clip):
    path = f"/v1/models/{taught}"
    (job,) = items(site, "/v1/jobs", model=taught)
    assert site.ask("GET", f"{path}/disk")["bytes"] > 24 * 1000
    assert classify(site, taught, tiny.picture("red")).is_success
    refused(site.http.delete(path, params={"dry_run": True}), 422)
    assert site.http.delete(path).status_code == 204
    refused(classify(site, taught, tiny.picture("red")), 404)
    refused(site.http.get(f"/v1/jobs/{job['id']}"), 404)
    site.create("classifier", tiny_clip, name=taught)
    assert site.teach(taught, "cold", tiny.colour_task(["blue", "cyan"]))["version"] == 1
    assert classify(site, taught, tiny.picture("red")).json()["results"][0]["task"] == "cold"


def test_models_come_in_pages(site, tiny_clip):
    for _ in range(3):
        site.create("classifier", tiny_clip)
    names, params = [], {"limit": 2}
    while True:
        page = site.ask("GET", "/v1/models", params=params)
        names += [model["name"] for model in page["items"]]
        if not page["next"]:
            break
        params["cursor"] = page["next"]
    assert names == [model["name"] for model in items(site, "/v1/models", limit=1000)]
    refused(site.http.get("/v1/models", params={"limit": 1001}), 422)


def test_the_catalogues_put_the_defaults_forward(site):
    defaults = [b["kind"] for b in items(site, "/v1/backbones") if b["default"]]
    assert sorted(defaults) == ["classifier", "vqa"]
    methods = site.ask("GET", "/v1/methods")
    assert (methods["classifier"][0], methods["vqa"][0]) == ("anchored", "scot-calibrated")
