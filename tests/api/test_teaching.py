import io
import json
import zipfile
from urllib.parse import quote

import pytest
from PIL import Image

from tests import services, tiny
from tests.api.calls import (
    classify,
    head_of,
    items,
    refused,
    status_before_body,
    unfinished_request,
)

WARM = tiny.colour_task(["red", "yellow"])
COLD = tiny.colour_task(["blue", "cyan"])


def loose(archive):
    with zipfile.ZipFile(io.BytesIO(archive)) as bundle:
        return [("file", (name, bundle.read(name))) for name in bundle.namelist()]


def edit(site, method, path, **request):
    job = site.wait(site.ask(method, path, **request))
    assert job["state"] == "succeeded", job
    return job


def test_a_posted_task_becomes_the_served_version(site, model):
    path = f"/v1/models/{model}"
    response = site.http.post(f"{path}/tasks", params={"name": "warm"}, content=WARM)
    assert (response.status_code, response.json()["state"]) == (202, "queued")
    job = site.wait(response.json())
    assert (job["state"], job["version"], job["promoted"]) == ("succeeded", 1, True)
    assert (job["report"]["data"]["train"], job["report"]["data"]["test"]) == (16, 8)
    (task,) = items(site, f"{path}/tasks")
    assert (task["name"], task["labels"], task["train"]) == ("warm", ["red", "yellow"], 16)
    assert items(site, f"{path}/tasks", version=0) == []
    score = site.ask("GET", f"{path}/versions/head")["metrics"]["tasks"]["warm"]
    assert (score["score"], score["examples"]) == (100, 8)
    details = site.ask("GET", f"{path}/versions/1/tasks/warm")
    assert [label["label"] for label in details["labels"]] == ["red", "yellow"]
    assert site.ask("GET", f"{path}/versions/1/diff")["added_tasks"] == ["warm"]


@pytest.mark.parametrize("files", [[("file", ("sets/warm.zip", WARM))], loose(WARM)[::-1]])
def test_multipart_teaches_what_the_raw_archive_does(site, taught, tiny_clip, files):
    other = site.create("classifier", tiny_clip)
    edit(site, "POST", f"/v1/models/{other}/tasks?name=warm", files=files)
    examples = [items(site, f"/v1/models/{m}/tasks/warm/examples") for m in (taught, other)]
    assert examples[0] == examples[1]


def test_one_loose_image_can_be_appended(site, taught):
    files = {"file": ("red/new.png", tiny.picture("red", 50))}
    edit(site, "POST", f"/v1/models/{taught}/tasks?name=warm&mode=append", files=files)
    assert items(site, f"/v1/models/{taught}/tasks")[0]["train"] == 17


def test_a_form_may_hold_thousands_of_files(site, model):
    files = [("file", (f'12" rød/{n}.png', tiny.picture("red", n, size=4))) for n in range(1500)]
    job = site.ask("POST", f"/v1/models/{model}/tasks?name=t&dry_run=true", files=files)
    (label,) = job["report"]["data"]["labels"]
    assert (label["label"], label["train"] + label["test"]) == ('12" rød', 1500)


def test_a_dry_run_reports_at_once_and_can_then_be_done_for_real(site, model):
    job = site.post(model, "warm", tiny.colour_task(["red", "yellow"], seed=700), dry_run=True)
    assert (job["state"], job["dry_run"], job["version"]) == ("succeeded", True, None)
    assert (job["report"]["cost"]["tasks"], head_of(site, model)) == (["warm"], 0)
    assert site.ask("POST", f"/v1/jobs/{job['id']}/retry")["dry_run"]
    assert edit(site, "POST", f"/v1/jobs/{job['id']}/retry?dry_run=false")["version"] == 1


def test_thumbnails_show_a_models_own_media_and_no_others(site, taught, tiny_clip):
    other = site.create("classifier", tiny_clip)
    sample = site.post(other, "cold", COLD, dry_run=True)["report"]["data"]["samples"][0]["media"]
    example = items(site, f"/v1/models/{taught}/tasks/warm/examples", label="red")[-1]["media"]
    site.ask("POST", f"/v1/models/{taught}/rollback")
    picture = Image.open(io.BytesIO(site.http.get(f"/v1/models/{taught}/media/{example}").content))
    red, green, _ = picture.resize((1, 1)).getpixel((0, 0))
    assert (picture.size, red > 200, green < 60) == ((32, 32), True, True)
    assert site.http.get(f"/v1/models/{other}/media/{sample}").is_success
    refused(site.http.get(f"/v1/models/{other}/media/{example}"), 404)
    refused(site.http.get(f"/v1/models/{taught}/media/{sample}"), 404)


def test_each_edit_makes_a_version(site, model):
    name = "Stahl & <b>grün? 100% #1"
    site.teach(model, name, WARM)
    path = f"/v1/models/{model}/tasks/{quote(name)}"
    edit(site, "PATCH", path, json={"labels": {"red": "rot"}})
    assert classify(site, model, tiny.picture("red", 99)).json()["results"][0]["label"] == "rot"

    page = site.ask("GET", f"{path}/examples?split=train&label=rot&limit=5")
    rest = items(site, f"{path}/examples", split="train", label="rot", cursor=page["next"])
    first, second, third = (example["id"] for example in rest)
    edit(site, "PATCH", f"{path}/examples", json={"targets": {first: "yellow"}})
    edit(site, "DELETE", f"{path}/examples", params={"id": [second, third]})
    assert items(site, f"{path}/examples", split="train", label="rot") == page["items"]

    assert edit(site, "DELETE", path, params={"dry_run": True})["version"] is None
    assert edit(site, "DELETE", path)["version"] == 5
    assert items(site, f"/v1/models/{model}/tasks") == []


def test_an_evaluation_scores_any_version_and_makes_none(site, taught):
    site.ask("POST", f"/v1/models/{taught}/rollback")
    fresh = tiny.colour_task(["red", "yellow"], seed=100)
    path = f"/v1/models/{taught}/evaluations"
    job = edit(site, "POST", path, params={"version": 1, "task": "warm"}, content=fresh)
    evaluation = job["report"]["evaluation"]
    assert (evaluation["score"]["score"], len(evaluation["predictions"])) == (100, 24)
    assert (job["version"], len(items(site, f"/v1/models/{taught}/versions"))) == (None, 2)
    refused(site.http.post(path, params={"task": "warm"}, content=fresh), 404, "task_not_found")


def test_events_follow_a_job_to_its_end(site, model):
    job = site.post(model, "warm", WARM)
    with site.http.stream("GET", f"/v1/jobs/{job['id']}/events") as stream:
        assert stream.headers["content-type"].startswith("text/event-stream")
        events = [json.loads(line[5:]) for line in stream.iter_lines() if line.startswith("data:")]
    assert events[-1] == site.wait(job)
    assert events[-1]["report"]


def test_edits_may_queue_behind_the_task_that_they_edit(site, model):
    site.post(model, "warm", WARM)
    site.post(model, "warm", tiny.colour_task(["pink"]), mode="append")
    site.ask("DELETE", f"/v1/models/{model}/tasks/warm")
    assert site.teach(model, "warm", COLD)["version"] == 4


@pytest.mark.parametrize(
    ("query", "status"),
    [
        ("name=warm", 409),
        ("name=cold&mode=append", 404),
        ("name=cold&dryrun=true", 422),
        ("name=cold&mode=merge", 422),
        ("name=a%2Fb", 422),
        ("name=..", 422),
        ("name=a%00b", 422),
        ("", 422),
    ],
)
def test_what_can_be_refused_is_refused_before_the_upload(site, taught, query, status):
    assert status_before_body(site, "POST", f"/v1/models/{taught}/tasks?{query}", 2**20) == status


def test_a_bad_upload_names_its_fault_and_changes_nothing(site, model):
    path, image = f"/v1/models/{model}/tasks?name=t", tiny.picture("red")
    form = site.http.build_request("POST", path, files=loose(WARM))
    as_form = {"Content-Type": form.headers["content-type"]}
    for request, cause in [
        ({"content": b""}, "empty"),
        ({"files": {"data": WARM}}, "'data'"),
        ({"files": {"file": WARM}, "data": {"dry_run": "true"}}, "query string"),
        ({"files": [("file", ("1.png", image))] * 2}, "Two files"),
        ({"content": form.read()[:-2000], "headers": as_form}, "closing boundary"),
        ({"content": WARM, "headers": as_form}, "multipart"),
        ({"content": WARM, "headers": {"Content-Type": "multipart/form-data"}}, "multipart"),
    ]:
        assert cause in refused(site.http.post(path, **request), 422)
    assert items(site, "/v1/jobs", model=model) == []

    for dry_run in (True, False):
        job = site.teach(model, "t", b"not an archive", dry_run=dry_run)
        assert (job["state"], "zip" in job["error"]["message"]) == ("failed", True)
    assert head_of(site, model) == 0


def test_an_upload_that_breaks_off_leaves_no_job_and_no_file(site, model):
    def spooled():
        return list(site.data_dir.rglob("upload"))

    with unfinished_request(site, "POST", f"/v1/models/{model}/tasks?name=t", 2**20) as connection:
        connection.send(WARM)
        services.eventually(spooled, "the upload to begin")
    services.eventually(lambda: not spooled(), "the upload to be removed")
    assert items(site, "/v1/jobs", model=model) == []
