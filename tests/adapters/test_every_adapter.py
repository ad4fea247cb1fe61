"""One behaviour suite for every family of backbone, with tiny real models on a real server."""

import io
import json
from functools import partial
from zipfile import ZipFile

import av
import numpy as np
import open_clip
import pytest
import torch
from PIL import Image
from safetensors.torch import load, save

from tests import tiny
from tests.adapters.driving import Driver
from tests.adapters.outside import run_card
from tests.tiny_decoders import save_llava, save_smolvlm
from tests.tiny_vqa import save_blip

RESNET = {"image_size": 32, "layers": [1, 1, 1, 1], "width": 8, "head_width": 16}
TIMM = {
    "image_size": 32,
    "timm_model_name": "test_convnext",
    "timm_model_kwargs": {"depths": [1, 1, 1, 1]},
    "timm_pool": "",
    "timm_proj": "linear",
}
SIGLIP = {
    "image_size": 32,
    "timm_model_name": "vit_base_patch16_siglip_224",
    "timm_model_kwargs": {"img_size": 32, "depth": 2, "embed_dim": 32, "num_heads": 2},
    "timm_pool": "map",
    "timm_proj": "none",
}
CLASSIFIERS = {
    "vit": tiny.save_clip,
    "resnet": partial(tiny.save_clip, vision=RESNET),
    "timm": partial(tiny.save_clip, vision=TIMM),
    "siglip": partial(tiny.save_clip, vision=SIGLIP, custom_text=True, init_logit_bias=-10),
}
VLMS = {"blip": save_blip, "smolvlm": save_smolvlm, "llava": save_llava}
VLM_SETTINGS = {"learning_rate": 0.004, "epochs": 30, "batch_size": 16, "frames": 2}

TASKS = {
    "warm": {"red": "apple", "yellow": "sun"},
    "cold": {"blue": "sea", "green": "grass"},
}
QUESTIONS = {"warm": "what is this?", "cold": "which is it?"}

for_all = pytest.mark.parametrize("name", [*CLASSIFIERS, *VLMS])
for_classifiers = pytest.mark.parametrize("name", CLASSIFIERS)
for_vlms = pytest.mark.parametrize("name", VLMS)


def lesson(model, task, meanings, **sizes):
    if model.kind == "vqa":
        return tiny.question_task(QUESTIONS[task], meanings, **sizes)
    return tiny.colour_task({label: colour for colour, label in meanings.items()}, **sizes)


def unseen(colours, each=2):
    return [tiny.picture(colour, seed=900 + n) for colour in colours for n in range(each)]


def ask(model, task, images, **form):
    about = {"question": QUESTIONS[task]} if model.kind == "vqa" else {"task": task}
    return model.predict(images, **about, **form)


def words(results):
    return [result.get("answer", result.get("label")) for result in results]


def knows(model, task, meanings=None):
    meanings = meanings or TASKS[task]
    return words(ask(model, task, unseen(meanings, each=1))) == list(meanings.values())


@pytest.fixture(scope="module")
def taught():
    """By adapter, a model whose version 2 knows both tasks."""
    return {}


@pytest.fixture
def model(name, taught, site, tmp_path_factory):
    if name not in taught:
        folder = (CLASSIFIERS | VLMS)[name](tmp_path_factory.mktemp(name))
        kind, settings = ("vqa", VLM_SETTINGS) if name in VLMS else ("classifier", {})
        fresh = Driver(site, kind, folder, **settings)
        for task, meanings in TASKS.items():
            assert fresh.do("/tasks", lesson(fresh, task, meanings, test=8), name=task)["promoted"]
        taught[name] = fresh
    yield taught[name]
    if taught[name].get()["head"] != 2:
        taught[name].post("/rollback", json={"version": 2})


@for_all
def test_it_learns_a_second_task_and_keeps_the_first(model):
    assert min(model.scores().values()) > 90
    assert knows(model, "warm") and knows(model, "cold")


@for_all
def test_an_append_teaches_more_and_a_rollback_undoes_it_exactly(model):
    images = unseen(["red", "yellow", "white"])
    before = ask(model, "warm", images)
    more = lesson(model, "warm", {"white": "sky"})
    assert model.do("/tasks", more, name="warm", mode="append")["promoted"]
    assert knows(model, "warm", TASKS["warm"] | {"white": "sky"}) and knows(model, "cold")
    model.post("/rollback")
    assert ask(model, "warm", images) == before


@for_all
def test_a_removed_task_leaves_no_trace(model):
    assert model.do("/tasks/cold", method="DELETE")["promoted"]
    images = unseen(tiny.COLOURS, each=1)
    assert ask(model, "warm", images) == ask(model, "warm", images, version=1)
    assert list(model.scores()) == ["warm"]


@for_all
def test_the_gate_holds_back_a_lesson_with_swapped_answers(model):
    swapped = lesson(model, "warm", {"red": "sun", "yellow": "apple"}, test=0)
    job = model.do("/tasks", swapped, name="warm", mode="append")
    assert not job["promoted"] and "'warm'" in job["gate"]["reasons"][0]
    assert model.get()["head"] == 2 and knows(model, "warm")


@for_all
def test_an_answer_does_not_depend_on_its_batch(model):
    images = unseen(tiny.COLOURS, each=1)
    together = ask(model, "cold", images)
    alone = [ask(model, "cold", [image])[0] for image in images]
    assert words(together) == words(alone)
    assert [r["score"] for r in together] == pytest.approx([r["score"] for r in alone], abs=2e-3)


@for_all
def test_an_expert_carries_its_task_to_another_model(model):
    other = model.twin()
    job = other.do("/experts", model.download("/experts/warm", version=1), name="warm")
    assert job["promoted"] and "'warm'" in job["gate"]["unchecked"][0]
    assert knows(other, "warm")


@pytest.mark.parametrize("name", ["vit", "blip"])
def test_an_expert_is_scored_on_the_examples_beside_it(model):
    upload = io.BytesIO(lesson(model, "warm", TASKS["warm"], train=0, test=8, seed=50))
    with ZipFile(upload, "a") as bundle:
        bundle.writestr("expert.safetensors", model.download("/experts/warm", version=1))
    other = model.twin()
    job = other.do("/experts", upload.getvalue(), name="warm")
    assert job["report"]["data"]["skipped"] == [] and other.scores() == {"warm": 100}


@for_all
def test_a_diverged_expert_changes_nothing(model):
    tensors = load(model.download("/experts/warm", version=1))
    spoiled = {name: tensor * torch.nan for name, tensor in tensors.items()}
    job = model.job("/experts", save(spoiled), name="spoiled")
    assert (job["state"], job["error"]["code"]) == ("failed", "not_finite")
    assert model.get()["head"] == 2


@for_classifiers
def test_open_clip_alone_agrees_on_free_text(model, tmp_path):
    folder = f"local-dir:{model.export(tmp_path, format='open_clip')}"
    stock, _, transform = open_clip.create_model_and_transforms(folder)
    images, labels = unseen(tiny.COLOURS), ["cat", "boat", "tree"]
    pixels = torch.stack([transform(Image.open(io.BytesIO(image))) for image in images])
    texts = open_clip.get_tokenizer(folder)([f"a photo of a {label}." for label in labels])
    with torch.no_grad():
        expected = stock.eval().get_logits(pixels, texts)[0].softmax(1)
    for result, shares in zip(model.predict(images, labels=labels), expected, strict=True):
        served = {top["label"]: top["score"] for top in result["top"]}
        assert [served[label] for label in labels] == pytest.approx(shares.tolist(), abs=1e-3)


@for_classifiers
def test_onnxruntime_alone_agrees_on_learned_labels(model, tmp_path):
    import onnxruntime

    folder, images = model.export(tmp_path, format="onnx"), unseen(tiny.COLOURS)
    graph = onnxruntime.InferenceSession(folder / "model.onnx")
    card = json.loads((folder / "everlearn.json").read_bytes())
    size = card["recipe"]["settings"]["image_size"]
    pixels = np.stack([Image.open(io.BytesIO(image)).resize((size, size)) for image in images])
    scores = graph.run(None, {"pixels": pixels})[0]
    results = model.predict(images)
    assert words(results) == [card["columns"][best]["label"] for best in scores.argmax(1)]
    assert [result["score"] for result in results] == pytest.approx(scores.max(1), abs=1e-3)


def striped(colour):
    """Wide, with other colours at its sides, so that each way of making it square differs."""
    image, file = Image.new("RGB", (96, 40), "blue"), io.BytesIO()
    image.paste(Image.open(io.BytesIO(tiny.picture(colour, size=40))), (28, 0))
    image.save(file, "PNG")
    return file.getvalue()


def assert_the_card_agrees(model, folder):
    answer = run_card(model.export(folder))["answer"]
    images = [*unseen(tiny.COLOURS, each=1), *map(striped, tiny.COLOURS)]
    stock = [answer(io.BytesIO(image), QUESTIONS["warm"]) for image in images]
    assert stock == words(ask(model, "warm", images))
    assert len(set(stock)) > 1


@for_vlms
def test_transformers_alone_agrees_by_the_code_in_the_card(model, tmp_path):
    assert_the_card_agrees(model, tmp_path)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("blip", {"image_size": 48, "resize": "crop", "lora_rank": 8}),
        ("smolvlm", {"image_size": 16, "resize": "pad", "lora_rank": 0}),
    ],
)
def test_an_export_keeps_the_models_preprocessing_and_spelling(model, settings, tmp_path):
    other, meanings = model.twin(**settings), {"red": "T2-Red", "blue": "Sea", "black": "no"}
    other.do("/tasks", lesson(other, "warm", meanings), name="warm")
    assert knows(other, "warm", meanings)
    assert_the_card_agrees(other, tmp_path)


def clip(colours, seed):
    file = io.BytesIO()
    with av.open(file, "w", format="mp4") as container:
        stream = container.add_stream("mpeg4", rate=4, width=32, height=32)
        for n, colour in enumerate(np.repeat(colours, 4)):
            frame = Image.open(io.BytesIO(tiny.picture(colour, seed=100 * seed + n)))
            container.mux(stream.encode(av.VideoFrame.from_image(frame)))
        container.mux(stream.encode())
    return file.getvalue()


@for_vlms
def test_multiple_choice_about_clips_is_learned_from_next_qas_form(model):
    # Only a model that sees both halves of a clip can tell all three apart.
    stories = {"cat": ("red", "blue"), "dog": ("red", "green"), "fish": ("yellow", "blue")}
    choices, question = [*stories, "bird", "sun"], "what is in the sky?"
    files = dict.fromkeys(["train.csv", "val.csv"], "video,question,answer,qid,a0,a1,a2,a3,a4\n")
    for answer, colours in stories.items():
        for n in range(6):
            order, video = np.roll(choices, n).tolist(), 4000 + len(files)
            files[f"clips/{video}.mp4"] = clip(colours, n)
            row = f"{video},{question},{order.index(answer)},{n},{','.join(order)}\n"
            files["train.csv" if n < 4 else "val.csv"] += row
    other = model.twin(epochs=60)
    other.do("/tasks", tiny.archive(files), name="clips")
    assert other.scores() == {"clips": 100}

    fresh = [clip(colours, seed=9) for colours in stories.values()]
    assert words(other.predict(fresh, "video", question=question)) == list(stories)
    [forced] = other.predict(fresh[:1], "video", question=question, choices=["bird", "sun"])
    assert forced["answer"] in ("bird", "sun") and forced["score"] >= 0.5
