"""Real backbones on small samples of real data. `pytest -m real -s` prints the figures."""

import csv
import io
import json
import os
from random import Random

import pytest
from cachetools import cached

from tests.adapters.driving import Driver
from tests.adapters.outside import fine_tune_blip, run_card
from tests.site import Site
from tests.tiny import archive

pytestmark = [pytest.mark.real, pytest.mark.timeout(3600)]

BLIP = "Salesforce/blip-vqa-base"
SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """On the runtime that users get, which is not the plain one of the other tests."""
    cache = os.environ.get("EVERLEARN_CACHE_DIR", "")
    env = {"EVERLEARN_RUNTIME": "auto", "EVERLEARN_CACHE_DIR": cache}
    with Site(tmp_path_factory.mktemp("site"), env | {"OMP_WAIT_POLICY": "PASSIVE"}) as site:
        yield site


def rows_of(folder, split):
    return [json.loads(line) for line in (folder / f"{split}.jsonl").read_text().splitlines()]


def files_of(folder, **splits):
    files = {}
    for split, rows in splits.items():
        files[f"{split}.jsonl"] = "\n".join(map(json.dumps, rows))
        names = {row.get("image") or row["video"] for row in rows}
        files |= {name: (folder / name).read_bytes() for name in names}
    return files


def test_smolvlm_learns_two_tasks_by_lora_and_rolls_back_exactly(site, real_data):
    model = Driver(site, "vqa", SMOLVLM, image_size=256)
    folders = {task: real_data / "vqa" / f"easy-vqa-{task}" for task in ("shape", "color")}
    tests = {task: rows_of(folder, "test")[:30] for task, folder in folders.items()}
    probes = [(folders["color"] / row["image"]).read_bytes() for row in tests["color"][:8]]
    bare, said = {}, []
    for task, folder in folders.items():
        bare[task] = model.evaluate(archive(files_of(folder, test=tests[task])), 0)
        lesson = files_of(folder, train=rows_of(folder, "train")[:96], test=tests[task])
        assert model.do("/tasks", archive(lesson), name=task)["promoted"]
        said.append(model.predict(probes, question="what color is the shape?"))
        print(task, "version 0:", bare[task]["score"], "head:", model.scores())

    blind = model.scores(field="blind_baseline")
    print("blind:", blind, "version 0 says:", bare["color"]["predictions"][0]["predicted"])
    for task, score in model.scores().items():
        assert score > max(bare[task]["score"]["score"], blind[task])
    model.post("/rollback")
    assert model.predict(probes, question="what color is the shape?") == said[0] != said[1]


def test_questions_about_clips_are_learned_and_answered(site, real_data):
    model = Driver(site, "vqa", SMOLVLM, image_size=256, frames=2, epochs=2)
    folder = real_data / "vqa" / "msvd-qa-all"
    train, test = rows_of(folder, "train"), rows_of(folder, "test")
    model.do("/tasks", archive(files_of(folder, train=train, test=test)), name="msvd")
    seen = [row for row in train if row["video"] == train[0]["video"]]
    clip = (folder / train[0]["video"]).read_bytes()
    said = model.predict([clip], "video", question=[row["question"] for row in seen])
    right = sum(found["answer"] == row["answer"] for found, row in zip(said, seen, strict=True))
    print("msvd-qa:", model.get("/versions/head")["metrics"], f"taught: {right} of {len(seen)}")
    assert right > len(seen) / 4


def test_a_file_in_next_qas_form_is_learned_as_multiple_choice(site, real_data):
    """NExT-QA's clips are not in the sample, so MSVD-QA's questions are put in its columns."""
    model = Driver(site, "vqa", SMOLVLM, image_size=256, frames=2, epochs=1)
    folder, random = real_data / "vqa" / "msvd-qa-all", Random(0)
    columns = (real_data / "formats" / "nextqa" / "val.csv").read_text().splitlines()[0].split(",")
    wrong = sorted({row["answer"] for row in rows_of(folder, "train")})
    files = {f"videos/{clip.name}": clip.read_bytes() for clip in (folder / "videos").iterdir()}
    for split, count in ("train", 40), ("test", 24):
        table = csv.DictWriter(text := io.StringIO(), columns, restval=0)
        table.writeheader()
        for row in random.sample(rows_of(folder, split), count):
            choices = random.sample([answer for answer in wrong if answer != row["answer"]], 4)
            choices.insert(place := random.randrange(5), row["answer"])
            named = {"video": (folder / row["video"]).stem, "question": row["question"]}
            table.writerow(named | {"answer": place} | {f"a{n}": c for n, c in enumerate(choices)})
        files[f"{split}.csv"] = text.getvalue()
    model.do("/tasks", archive(files), name="next")
    print("NExT-QA's form:", model.get("/versions/head")["metrics"])
    examples = model.get("/tasks/next/examples?split=test")["items"]
    assert {len(example["choices"]) for example in examples} == {5}
    assert model.scores()["next"] > 20


@pytest.fixture(scope="module")
def experts(real_data, pytestconfig):
    """By task, its folder and its expert's files. Training takes minutes, so pytest keeps them."""
    kept, found = pytestconfig.cache.mkdir("blip-experts"), {}
    for task, lora in ("organ", False), ("plane", True):
        folder = real_data / "vqa" / f"vqa-med-2019-{task}"
        if not (kept / task).exists():
            fine_tune_blip(BLIP, folder, rows_of(folder, "train")[:160], kept / task, lora=lora)
        found[task] = folder, {file.name: file.read_bytes() for file in (kept / task).iterdir()}
    return found


@pytest.fixture(scope="module")
def consolidated(site, experts):
    model = Driver(site, "vqa", BLIP, image_size=224)
    for task, (_, files) in experts.items():
        assert model.do("/experts", archive(files), name=task)["promoted"]
    return model


def test_two_blip_experts_are_consolidated(consolidated, experts):
    for task, (folder, _) in experts.items():
        upload = archive(files_of(folder, test=rows_of(folder, "test")[:50]))
        before, after = (consolidated.evaluate(upload, n)["score"] for n in (0, 2))
        print(task, "version 0:", before, "version 2:", after)
        assert after["score"] > before["score"]


def test_the_export_agrees_with_the_service(consolidated, experts, tmp_path):
    questions = []
    for folder, _ in experts.values():
        questions += sorted({row["question"] for row in rows_of(folder, "test")})[:10]
    images = [folder / row["image"] for row in rows_of(folder, "test")[:10]]
    card = run_card(consolidated.export(tmp_path))
    answer, tower = card["answer"], card["model"].vision_model
    # The stock tower is most of the time, and gives the same for each question about an image.
    by_pixels = cached({}, key=lambda pixel_values, **_: pixel_values.numpy().tobytes())
    tower.forward = by_pixels(tower.forward)
    pairs = [
        (found["answer"], answer(image, question), found["score"])
        for image in images
        for question, found in zip(
            questions, consolidated.predict([image.read_bytes()], question=questions), strict=True
        )
    ]
    differing = [pair for pair in pairs if pair[0] != pair[1]]
    print(f"{len(differing)} of {len(pairs)} differ:", differing)
    assert len(pairs) == 200 and len(differing) <= 2


def test_strength_trades_the_earlier_expert_for_the_later(consolidated, experts):
    """On rows of the training files that neither expert saw."""
    model = consolidated
    spare = [archive(files_of(f, test=rows_of(f, "train")[-40:])) for f, _ in experts.values()]
    later, scores = archive(experts["plane"][1]), {}
    model.post("/rollback", json={"version": 1})
    for k in (0, 1 / 3, 2 / 3, 1):
        version = model.do("/experts", later, name="plane", strength=k, promote=False)["version"]
        scores[k] = [model.evaluate(upload, version)["score"]["score"] for upload in spare]
        print(f"k = {k:.2f}: organ, plane = {scores[k]}")
    assert scores[0][0] > scores[1][0] and scores[0][1] < scores[1][1]
