import pytest

from everlearn.domain.errors import BadInput
from tests.datasets.uploads import findings, pictures, reasons


@pytest.mark.parametrize(
    "labels",
    [
        {"cat/1.png": "cat"},
        {"photos/cat/1.png": "cat"},
        {"train/cat/1.png": "cat"},
        {"train/train/1.png": "train"},
        {"test tube/1.png": "test tube", "train station/1.png": "train station"},
        {"bus/1.png": "bus", "train/1.png": "train"},
        {"invalid/1.png": "invalid", "valid/1.png": "valid"},
        {"cat/1.png": "cat", "dog/1.png": "dog", "test/1.png": None},
        {"d/train/cat/1.png": "cat", "d/test/1.png": None, "d/docs/logo.png": None},
        {"d/cat/1.png": "cat", "d/dog/1.png": "dog", "d/cover.png": None},
        {"cat/1.png": "cat", "dog/1.png": "dog", "test/cat/1.png": "cat"},
        {"cat/day 1/1.png": "cat", "dog/day 1/1.png": "dog"},
        {"cat/1.png": "cat", "1.png": None},
    ],
    ids=lambda labels: " ".join(labels),
)
def test_the_label_is_found_and_a_split_is_never_one(read, labels):
    ingested = read(pictures(*labels))
    found = {example.source: example.target for example in ingested.tasks["t"]}
    assert found | dict.fromkeys(reasons(ingested)) == labels


@pytest.mark.parametrize("names", [["1.png"], ["train/1.png"], ["d/train/1.png", "d/val/1.png"]])
def test_images_with_no_label_are_refused_with_the_mend(read, names):
    with pytest.raises(BadInput, match="not in a label's folder") as refusal:
        read(pictures(*names))
    assert refusal.value.problem.code == "no_examples"


def test_a_correction_may_name_a_known_label_that_looks_like_a_split(read):
    [example] = read(pictures("test/1.png"), known=["test", "control"]).tasks["t"]
    assert (example.target, example.split) == ("test", "train")


def test_a_known_label_is_no_wrapper(read):
    [example] = read(pictures("cat/monday/1.png"), known=["cat"]).tasks["t"]
    assert example.target == "cat"


def test_subfolders_are_reported(read):
    assert findings(read(pictures("cat/a/1.png", "dog/1.png")))["subfolders"] == ["cat/a/1.png"]
