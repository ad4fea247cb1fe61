"""The default CLIP on real data, through the API. `pytest -m real -s` prints the figures."""

import json
import random
import shutil

import numpy as np
import onnxruntime
import open_clip
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file
from torch.nn.functional import cross_entropy, normalize

from benchmarks.speed.inputs import labelled
from benchmarks.speed.stock import load_clip
from everlearn.client import HeldBack

pytestmark = [pytest.mark.real, pytest.mark.timeout(3600)]

SATELLITE = "a centered satellite photo of {}."
PROMPTS = {"eurosat": SATELLITE, "neu-steel": None, "trashnet": None}
FREE_TEXT = [
    "farmland",
    "woods",
    "a city",
    "water",
    "a sheet of steel",
    "a bottle",
    "a box",
    "a can",
]


@pytest.fixture(scope="module")
def tasks(real_data):
    return real_data / "classification"


@pytest.fixture(scope="module")
def probes(tasks):
    files = sorted(file for task in PROMPTS for file in (tasks / task).glob("test/*/*"))
    return random.Random(0).sample(files, 200)


@pytest.fixture(scope="module")
def stock(probes):
    """open_clip alone in fp32, and its embeddings of the probes."""
    model, _, tokenizer = load_clip()

    def embed(files):
        transform = open_clip.image_transform(224, is_train=False, resize_mode="squash")
        images = torch.stack([transform(Image.open(file).convert("RGB")) for file in files])
        return torch.cat([model.encode_image(some, normalize=True) for some in images.split(16)])

    def words(labels, prompt="a photo of a {}."):
        return model.encode_text(tokenizer([prompt.format(each) for each in labels]), True)

    return embed, words


def taught(client, name, tasks, names=PROMPTS, **options):
    model = client.create_model(name, **options)
    for task in names:
        model.teach(task, tasks / task, prompt=PROMPTS.get(task))
    return model


@pytest.fixture(scope="module")
def model(client, tasks):
    return taught(client, "three", tasks)


def scores(model, field="score"):
    return {task: getattr(score, field) for task, score in model.version().metrics.tasks.items()}


def labels_of(model, images, **options):
    return [result.label for result in model.classify_many(images, **options).results]


def agreement(a, b):
    return np.mean(np.array(a) == np.array(b))


def test_geostack_lifts_three_tasks_and_rolls_back_exactly(client, tasks, probes, stock, tmp_path):
    model = taught(client, "paper", tasks, ["eurosat"], method="geostack")
    alone, earlier = scores(model)["eurosat"], model.classify_many(probes[:24])
    for task in ("neu-steel", "trashnet"):
        model.teach(task, tasks / task)
    bare = {
        task: model.evaluate(labelled(tasks / task, "test"), version=0, prompt=prompt)
        for task, prompt in PROMPTS.items()
    }
    bare = {task: job.report.evaluation.score.score for task, job in bare.items()}
    print("zero-shot", bare, "eurosat alone", alone, "stacked", scores(model))
    assert alone >= 82
    assert all(score > bare[task] for task, score in scores(model).items())

    embed, words = stock
    unfolded = embed(probes[:48])
    for task in PROMPTS:
        unfolded = normalize(unfolded @ load_file(model.export_expert(task, tmp_path / task))["W"])
    expected = [FREE_TEXT[n] for n in (unfolded @ words(FREE_TEXT).T).argmax(dim=1)]
    same = agreement(expected, labels_of(model, probes[:48], labels=FREE_TEXT))
    print("the served fold agrees with fp32, unfolded, on", same)
    assert same > 0.9

    model.rollback(1)
    assert model.classify_many(probes[:24]) == earlier


def test_a_client_measures_the_score_that_the_version_reports(model, tasks):
    rows = labelled(tasks / "trashnet", "test")
    said = labels_of(model, [row["image"] for row in rows], task="trashnet")
    accuracy = 100 * agreement(said, [row["label"] for row in rows])
    assert accuracy == pytest.approx(scores(model, "accuracy")["trashnet"], abs=0.01)


def test_shifted_and_stolen_labels_are_held_back(model, tasks):
    rows = labelled(tasks / "eurosat", "train")
    names = sorted({row["label"] for row in rows})
    shifted = [row | {"label": names[names.index(row["label"]) - 1]} for row in rows]
    renamed = [row | {"label": f"class {names.index(row['label'])}"} for row in rows]
    for task, data, mode in [("eurosat", shifted, "append"), ("again", renamed, "new")]:
        with pytest.raises(HeldBack) as held:
            model.teach(task, data, mode=mode)
        print(held.value)
    assert model.info().head == 3


@pytest.mark.parametrize("images", [16, 200])
def test_single_corrections_take_effect(client, tasks, images):
    """CIFAR-100 in two labels, living or not, has enough images for 200 each."""
    rows = labelled(tasks / "cifar100", "train")
    living = {"bear", "beaver", "bee", "boy", "camel", "cattle", "fox", "girl", "lion", "man"}
    living |= {"otter", "rabbit", "tiger", "wolf"}
    made = {"bed", "bottle", "bowl", "bus", "can", "chair", "clock", "couch", "cup", "lamp"}
    made |= {"plate", "table", "tank", "train"}
    groups = {"living": living, "made": made}
    pools = {name: [r["image"] for r in rows if r["label"] in groups[name]] for name in groups}
    for pool in pools.values():
        random.Random(0).shuffle(pool)
    model = client.create_model(f"corrected-{images}")
    lesson = [
        {"image": image, "label": name, "split": "train" if n < images else "test"}
        for name, pool in pools.items()
        for n, image in enumerate(pool[: images + 15])
    ]
    model.teach("t", lesson)
    before, changed = scores(model), 0
    for image in (*pools["living"][-5:], *pools["made"][-5:]):
        other = model.classify(image).top[1].label
        model.teach("t", [{"image": image, "label": other}], mode="append")
        changed += model.classify(image).label == other
    print(images, "a label:", changed, "of 10 changed; score", before, "then", scores(model))
    assert changed >= 9


def test_an_expert_trained_elsewhere_lifts_eurosat(client, tasks, stock, tmp_path):
    embed, words = stock
    rows = labelled(tasks / "eurosat", "train")
    names = sorted({row["label"] for row in rows})
    images, texts = embed([row["image"] for row in rows]), words(names, SATELLITE)
    targets = torch.tensor([names.index(row["label"]) for row in rows])
    w, mask = torch.eye(512, requires_grad=True), torch.ones(512, 512).triu()
    optimizer = torch.optim.AdamW([w], 1e-3)
    for _ in range(50):
        optimizer.zero_grad()
        cross_entropy(100 * normalize(images @ (w * mask)) @ texts.T, targets).backward()
        optimizer.step()
    checkpoint = {
        "model_state_dict": {"W": w.detach(), "tri_mask": mask},
        "clip_model": "ViT-B/16",
        "optimizer_state_dict": optimizer.state_dict(),
    }
    shutil.copytree(tasks / "eurosat/test", tmp_path / "test")
    torch.save(checkpoint, tmp_path / "expert.pth")

    model = client.create_model("outsider")
    model.add_expert("eurosat", tmp_path, prompt=SATELLITE)
    before, after = scores(model, "before")["eurosat"], scores(model)["eurosat"]
    print("an outside expert takes eurosat from", before, "to", after)
    assert after > before + 20


def test_two_services_that_swap_experts_match_one_that_learned_all(serve, model, tasks, tmp_path):
    own = {"eurosat": 0, "neu-steel": 1, "trashnet": 1}
    sites = [taught(serve(), "m", tasks, [t for t in own if own[t] == n]) for n in (0, 1)]
    for task, n in own.items():
        sites[1 - n].add_expert(task, sites[n].export_expert(task, tmp_path / task))
    for site in sites:
        for task, expected in scores(model).items():
            job = site.evaluate(labelled(tasks / task, "test"), task=task)
            print(task, "swapped", job.report.evaluation.score.score, "learned", expected)
            assert job.report.evaluation.score.score == pytest.approx(expected, abs=0.5)


def unpacked(model, form, folder):
    shutil.unpack_archive(model.export(folder / "export.zip", form), folder)
    return folder


def test_the_onnx_graph_agrees_with_the_service(model, probes, tmp_path):
    folder = unpacked(model, "onnx", tmp_path)
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    columns = json.loads((folder / "everlearn.json").read_bytes())["columns"]
    pixels = np.stack([Image.open(file).convert("RGB").resize((224, 224)) for file in probes])
    found = np.concatenate(
        [session.run(None, {"pixels": some})[0] for some in np.split(pixels, 25)]
    )
    same = agreement([columns[n]["label"] for n in found.argmax(1)], labels_of(model, probes))
    print("ONNX agrees on", same)
    assert same >= 0.99


@pytest.fixture(scope="module")
@torch.no_grad()
def by_open_clip(model, probes, tmp_path_factory):
    name = f"local-dir:{unpacked(model, 'open_clip', tmp_path_factory.mktemp('export'))}"
    stock, preprocess = open_clip.create_model_from_pretrained(name)
    tokens = open_clip.get_tokenizer(name)([f"a photo of a {label}." for label in FREE_TEXT])
    texts = stock.eval().encode_text(tokens, normalize=True)
    images = torch.stack([preprocess(Image.open(file)) for file in probes])
    found = torch.cat([stock.encode_image(some) @ texts.T for some in images.split(16)]).argmax(1)
    return [FREE_TEXT[n] for n in found]


def test_the_open_clip_folder_agrees_with_the_service(model, probes, by_open_clip):
    same = agreement(by_open_clip, labels_of(model, probes, labels=FREE_TEXT))
    print("open_clip agrees on", same)
    assert same >= 0.99


def test_fp32_serves_what_the_tuned_runtime_learned(
    serve, model, tasks, probes, by_open_clip, tmp_path
):
    plain = serve(EVERLEARN_RUNTIME="torch").create_model("plain")
    for task in PROMPTS:
        plain.add_expert(task, model.export_expert(task, tmp_path / task))
    same = agreement(by_open_clip, labels_of(plain, probes, labels=FREE_TEXT))
    job = plain.evaluate(labelled(tasks / "trashnet", "test"), task="trashnet")
    in_fp32, tuned = job.report.evaluation.score.score, scores(model)["trashnet"]
    print("in fp32, open_clip agrees on", same, "and trashnet scores", in_fp32, "for", tuned)
    assert same >= 0.99
    assert in_fp32 == pytest.approx(tuned, abs=0.5)
