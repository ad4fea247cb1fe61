import zipfile

import pytest
from playwright.sync_api import expect

from tests.tiny import archive, colour_task, picture
from tests.web.browsing import file, photo
from tests.web.seeding import own_job


@pytest.fixture
def model(site, tiny_clip):
    name = site.create("classifier", tiny_clip)
    site.teach(name, "paint", colour_task(["red", "green"]))
    return name


def tasks(site, model):
    return {
        task["name"]: task for task in site.http.get(f"/v1/models/{model}/tasks").json()["items"]
    }


def test_a_mistake_is_found_in_the_confusion_matrix_and_corrected(tab, site, model):
    mislabelled = archive({"test/green/odd.png": picture("red", 50)})
    site.teach(model, "paint", mislabelled, mode="append")
    tab.open(f"models/{model}/tasks/paint")
    tab.press("1 example of “green” taken for “red”")
    tab.sees("“green” taken for “red”", within="h3")
    tab.sees_thumbnails()
    tab.press("Change label")
    expect(tab.page.get_by_label("The right label")).to_have_value("red")
    tab.page.keyboard.press("Enter")
    tab.press("Save changes")
    tab.sees("Serving version 3")
    tab.sees("No mistakes")


def test_examples_are_removed_and_labels_renamed(tab, site, model):
    tab.open(f"models/{model}/tasks/paint?view=examples&split=train")
    tab.press("Change label")
    tab.page.get_by_label("Remove this example instead").check()
    tab.confirm("Done")
    tab.press("Labels")
    tab.sees("Weakest first")
    tab.press("Save changes")
    tab.sees("Serving version 2")

    tab.press("Rename", within="tr:has-text('green')")
    tab.type("New name", "moss")
    tab.confirm("Rename")
    tab.sees("Version 3 is now serving")
    paint = tasks(site, model)["paint"]
    assert (paint["train"], paint["labels"]) == (15, ["moss", "red"])


def test_loose_images_are_labelled_on_the_spot_and_replace_a_task(tab, site, model):
    tab.open(f"models/{model}/tasks/paint")
    tab.press("Add or replace examples")
    for colour, label in (("red", "red"), ("green", "green"), ("blue", '12" sky ☀')):
        tab.choose("Choose files", [photo(colour, seed) for seed in range(5)])
        tab.page.get_by_label("Label of these images").last.fill(label)
    tab.page.get_by_label("Replace it").check()
    tab.press("Teach", within="form")
    tab.sees("Version 2 is now serving")
    paint = tasks(site, model)["paint"]
    assert (paint["train"], paint["labels"]) == (12, ['12" sky ☀', "green", "red"])


def test_a_dropped_folder_keeps_its_labels(tab, model, tmp_path):
    for colour in ("cyan", "pink"):
        (tmp_path / "inks" / colour).mkdir(parents=True)
        for n in range(110):  # more than a browser lists at once
            (tmp_path / "inks" / colour / f"{n}.png").write_bytes(picture(colour, n))
    tab.open(f"models/{model}/teach")
    box = tab.page.locator(".dropzone").bounding_box()
    dragged = {"items": [], "files": [str(tmp_path / "inks")], "dragOperationsMask": 1}
    mouse = tab.page.context.new_cdp_session(tab.page)
    for step in ("dragEnter", "dragOver", "drop"):
        at = {"x": box["x"] + 20, "y": box["y"] + 20}
        mouse.send("Input.dispatchDragEvent", {"type": step, "data": dragged, **at})
    expect(tab.page.locator("tbody tr")).to_have_text(["cyan8822", "pink8822"])


def test_a_task_is_forgotten_and_comes_back_as_an_expert(tab, site, model, tmp_path):
    tab.open(f"models/{model}/tasks/paint")
    with tab.page.expect_download() as saved:
        tab.press("Download expert")
    saved.value.save_as(tmp_path / "paint.safetensors")

    tab.press("Forget")
    tab.sees("Nothing has to be learned again", within="dialog")
    tab.confirm("Forget the task")
    tab.sees("Version 2 is now serving")
    assert tasks(site, model) == {}

    tab.press("Teach")
    tab.press("Upload an expert")
    tab.choose("Choose a file", tmp_path / "paint.safetensors")
    tab.press("Add the expert")
    tab.sees("Version 3 is now serving")
    assert tasks(site, model)["paint"]["labels"] == ["green", "red"]


def test_a_version_is_exported_named_and_tested_on_new_data(tab, site, model):
    tab.open(f"models/{model}/versions/1")
    tab.press("Export")
    tab.page.get_by_label("open_clip").check()
    with tab.page.expect_download() as saved:
        tab.confirm("Download")
    assert zipfile.is_zipfile(saved.value.path())

    tab.press("Add an alias")
    tab.type("Alias", "approved")
    tab.confirm("Save")
    tab.sees("@approved")

    tab.press("Test on new data")
    tab.choose("Choose files", file("new.zip", colour_task(["red", "green"], 0, 3, seed=70)))
    tab.press("Test")
    expect(tab.page.locator(".figures").first.locator(".figure")).to_have_text(["100.0", "6", "0"])


def test_a_held_version_says_why_and_can_be_redone_or_promoted(tab, site, model):
    site.teach(model, "paint", colour_task(["red", "green"], 0, 20, seed=200), mode="append")
    swapped = colour_task({"green": "red", "red": "green"}, train=40, test=0, seed=300)
    held = site.teach(model, "paint", swapped, mode="append")
    tab.open(f"models/{model}")
    tab.sees("Version 3 was held back, so version 2 is still serving")
    tab.sees(held["gate"]["reasons"][0])
    expect(tab.page.locator(".heat-map .lost")).to_have_count(1)

    tab.press("Review version 3")
    tab.press("Compare")
    tab.page.locator("td:last-child button").click()
    tab.sees("that only v3 gets wrong")

    site.teach(model, "inks", colour_task(["cyan", "black"]))
    tab.open(f"models/{model}/versions/3")
    tab.press("Redo on v4")
    tab.sees("Version 5 was held back")

    tab.open(f"models/{model}/versions/3")
    tab.press("Promote v3")
    tab.sees("v4 · Taught inks", within="dialog")
    tab.confirm("Promote anyway")
    tab.sees("Serving version 3")


def test_the_keyboard_alone_rolls_back(tab, model):
    def tab_to(name):
        for _ in range(20):
            tab.page.keyboard.press("Tab")
            if tab.page.evaluate("document.activeElement.textContent") == name:
                return tab.page.keyboard.press("Enter")
        pytest.fail(f"the Tab key never reaches {name!r}")

    tab.open(f"models/{model}")
    tab_to("Versions")
    tab.sees("2 versions")
    tab_to("Roll back to v0")
    tab_to("Roll back")
    tab.sees("Serving version 0")


def test_a_rollback_is_refused_if_the_head_moved_meanwhile(tab, site, model):
    tab.open(f"models/{model}/versions")
    tab.press("Roll back to v0")
    site.teach(model, "inks", colour_task(["cyan", "black"]))
    tab.confirm("Roll back")
    tab.sees("The head is version 2, not 1", within="dialog")
    tab.allow_refusal(409)


def test_a_job_shows_its_progress_and_is_cancelled_and_retried(tab, site, registry, model):
    ahead = own_job(registry, registry.models.id_of(model))
    waiting = site.post(model, "inks", colour_task(["cyan", "black"]))
    tab.open(f"models/{model}")
    registry.leases.progress(ahead, "encoding", 0.4)
    tab.sees("Encoding · 40%")

    tab.open(f"models/{model}/jobs/{waiting['id']}")
    tab.press("Cancel")
    tab.sees("Cancelled")
    registry.jobs.cancel(ahead.job_id)
    tab.press("Retry")
    tab.sees("Version 2 is now serving")


def test_a_job_that_ends_while_its_page_loads_shows_the_new_head(tab, site, registry, model):
    ahead = own_job(registry, registry.models.id_of(model))
    job = site.post(model, "inks", colour_task(["cyan", "black"]))

    def finish_first(route):
        registry.jobs.cancel(ahead.job_id)
        site.wait(job)
        route.continue_()

    tab.page.route(f"**/v1/jobs/{job['id']}", finish_first, times=1)
    tab.open(f"models/{model}/jobs/{job['id']}")
    tab.sees("Version 2 is now serving")


def test_a_change_whose_answer_is_lost_is_made_once(tab, site, model):
    def lose_the_answer(route):
        route.fetch()
        route.abort()

    tab.open(f"models/{model}/versions")
    tab.page.route("**/rollback", lose_the_answer, times=1)
    tab.press("Roll back to v0")
    tab.confirm("Roll back")
    tab.sees("Serving version 0")
    assert len(tab.changes) == 2
    tab.faults.remove("Failed to load resource: net::ERR_FAILED")


def test_bad_input_and_wrong_addresses_say_what_is_wrong(tab, model):
    tab.open(f"models/{model}/teach")
    tab.choose("Choose files", file("notes.zip", archive({"notes.txt": "no images here"})))
    tab.sees("That did not work")
    tab.press("Teach", within="form")
    tab.sees("The model was not changed")

    tab.open(f"models/{model}/tasks/absent")
    tab.sees("Version 1 has no task “absent”")


def test_the_gate_is_set_and_the_model_deleted(tab, site, model):
    tab.open(f"models/{model}/settings")
    tab.type("Points that a task may lose", "2.5")
    tab.press("Save")
    tab.sees("Saved")
    assert site.http.get(f"/v1/models/{model}").json()["gate"]["max_drop"] == 2.5

    tab.press("Delete this model")
    tab.type("Type its name to confirm", model)
    tab.confirm("Delete for good")
    tab.sees("There are no models here yet")
