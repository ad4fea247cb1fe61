"""BLIP on VQA-Med, through the API. `pytest -m real -s` prints the figures."""

import json
from statistics import fmean

import pytest

from everlearn.domain.answers import plain_answer

pytestmark = [pytest.mark.real, pytest.mark.timeout(3600)]

TASKS = ("organ", "plane")


@pytest.fixture(scope="module")
def folders(real_data):
    return {task: real_data / "vqa" / f"vqa-med-2019-{task}" for task in TASKS}


@pytest.fixture(scope="module")
def model(client, folders):
    model = client.create_model("paper", "vqa", method="scot", settings={"image_size": 224})
    for task, folder in folders.items():
        model.teach(task, folder)
        print(task, model.version().metrics, model.version().gate)
    return model


def rows(folder, split):
    lines = (folder / f"{split}.jsonl").read_text().splitlines()
    return [row | {"image": folder / row["image"]} for row in map(json.loads, lines)]


def is_right(model, row, **options):
    said = model.ask(row["image"], row["question"], **options).answer
    return plain_answer(said) == plain_answer(row["answer"])


@pytest.mark.parametrize("task", TASKS)
def test_a_client_measures_the_reported_score_and_it_is_above_version_0(model, folders, task):
    bare, learned = (
        100 * fmean(is_right(model, row, version=version) for row in rows(folders[task], "test"))
        for version in (0, 2)
    )
    print(task, "version 0", bare, "version 2", learned)
    assert learned == pytest.approx(model.version(2).metrics.tasks[task].score, abs=0.01)
    assert learned > bare


def test_a_single_correction_takes_effect(model, folders):
    row = rows(folders["organ"], "train")[0] | {"answer": "Circle of Willis"}
    assert not is_right(model, row)
    job = model.teach("organ", [row], mode="append")
    print("the correction took", job.finished_at - job.created_at, model.version().metrics)
    assert model.ask(row["image"], row["question"]).answer == "Circle of Willis"
