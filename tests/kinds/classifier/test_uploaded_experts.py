import io

import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load, save

from everlearn.domain.edits import AddExpert, ExpertOptions, Export, RenameLabels
from tests.kinds.classifier.test_classifying import COOL, WARM, classify, scores
from tests.learning.studio import Studio
from tests.tiny import colour_task, picture

W = torch.eye(32) + 0.05 * torch.randn(32, 32, generator=torch.Generator().manual_seed(0))


def authors_layout(w, name="some-clip"):
    file = io.BytesIO()
    state = {"W": w, "tri_mask": torch.ones(32, 32).triu()}
    torch.save({"model_state_dict": state, "clip_model": name, "optimizer_state_dict": {}}, file)
    return file.getvalue()


@pytest.fixture
def site(tmp_path, tiny_clip):
    def make(name, **settings):
        gate = {"enabled": False}
        return Studio(tmp_path / name, "classifier", tiny_clip, gate=gate, epochs=5, **settings)

    return make


def upload(studio, task, file, **options):
    work = AddExpert(task=task, upload=studio.blobs.put(file), options=ExpertOptions(**options))
    return studio.attempt(work)


def exported(studio, task):
    number = studio.registry.models.get(studio.id).head
    return studio.blobs.path(studio.do(Export(version=number, task=task)).report.file.blob)


def test_the_authors_expert_is_w_times_its_mask(site):
    studio = site("a")
    assert upload(studio, "t", authors_layout(W), labels=("cat", "dog")).promoted
    assert torch.equal(load(exported(studio, "t").read_bytes())["W"], W.triu())
    assert {each.label for each in classify(studio, [picture("red")])[0].top} == {"cat", "dog"}


def test_an_expert_without_labels_moves_free_text(site):
    studio = site("a")
    before = classify(studio, [picture("red")], labels=("cat", "dog"))[0]
    assert upload(studio, "t", save({"W": W.triu()})).promoted
    assert scores(classify(studio, [picture("red")], labels=("cat", "dog"))[0]) != scores(before)


def test_sites_that_swap_experts_equal_one_that_learned_everything(site):
    a, b, both = site("a"), site("b"), site("both")
    for task, colours, teacher in [("warm", WARM, a), ("cool", COOL, b)]:
        for studio in (teacher, both):
            studio.teach(task, colour_task(colours, train=20))
    assert upload(a, "cool", exported(b, "cool").read_bytes()).promoted
    images = [picture("white"), picture("green", 99)]
    for ours, theirs in zip(classify(a, images), classify(both, images), strict=True):
        assert scores(ours) == pytest.approx(scores(theirs), abs=1e-3)
        assert ours.novelty == pytest.approx(theirs.novelty, rel=1e-3)


def test_an_experts_labels_can_be_merged_and_appended_to(site):
    a, b = site("a"), site("b")
    b.teach("t", colour_task(WARM))
    upload(a, "t", exported(b, "t").read_bytes())
    a.do(RenameLabels(task="t", labels={"pink": "red"}))
    a.teach("t", colour_task(["blue"], train=3, test=0), mode="append")
    said = classify(a, [picture(colour, 99) for colour in ("pink", "yellow", "blue")])
    assert [each.label for each in said] == ["red", "yellow", "blue"]


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        (save({"W": torch.eye(16)}), "shape"),
        (save({"W": W.triu() * torch.nan}), "NaN"),
        (save({"W": W}), "upper triangular"),
        (save({"W": 1e6 * W.triu()}), "identity"),
        (save({"V": W}), "no tensor 'W'"),
        (authors_layout(W, "ViT-B/32"), "trained on 'ViT-B/32'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_expert_is_refused_and_changes_nothing(site, file, cause):
    studio = site("a")
    assert cause in upload(studio, "t", file).error.message
    assert studio.head.plan == ()


def test_statistics_must_fit_the_model(site):
    teacher = site("teacher")
    teacher.teach("t", colour_task(WARM))
    file = exported(teacher, "t")
    refusal = upload(site("cropping", resize="crop"), "t", file.read_bytes())
    assert refusal.error.code == "wrong_backbone"

    tensors = load(file.read_bytes())
    forged = save(tensors | {"means": 50 * tensors["means"]}, safe_open(file, "pt").metadata())
    assert "label statistics" in upload(site("a"), "t", forged).error.message
