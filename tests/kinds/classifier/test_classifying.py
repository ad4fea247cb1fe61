import pytest

from everlearn.domain.edits import RenameLabels
from everlearn.domain.errors import BadInput, NotFound
from everlearn.domain.plan import Example
from everlearn.domain.predictions import Query
from everlearn.features import Features
from everlearn.kinds import open_kind
from tests.learning.studio import Studio
from tests.tiny import archive, colour_task, picture

WARM, COOL = ["red", "yellow", "pink"], ["blue", "green", "cyan"]


def classify(studio, images, **query):
    kind = open_kind(studio.recipe, studio.settings, studio.blobs)
    examples = [Example(media=studio.blobs.put(image), target="") for image in images]
    features = Features(studio.settings, studio.blobs).of(kind, examples)
    return kind.predictor(studio.head.state).predict(features, [Query(**query)] * len(images))


def scores(prediction):
    return {(each.task, each.label): each.score for each in prediction.top}


@pytest.fixture
def studio(tmp_path, tiny_clip):
    return Studio(tmp_path, "classifier", tiny_clip, gate={"enabled": False}, epochs=5)


@pytest.fixture(scope="module")
def taught(tmp_path_factory, tiny_clip):
    studio = Studio(tmp_path_factory.mktemp("taught"), "classifier", tiny_clip, epochs=5)
    studio.teach("warm", colour_task(WARM, train=20))
    studio.teach("cool", colour_task(COOL, train=4))
    return studio


def test_version_zero_classifies_free_text_only(studio):
    (said,) = classify(studio, [picture("red")], labels=("cat", "dog"))
    assert sum(scores(said).values()) == pytest.approx(1)
    assert (said.task, said.unknown) == (None, None)
    with pytest.raises(BadInput, match="no learned labels"):
        classify(studio, [picture("red")])


def test_a_result_names_its_task(taught):
    said = classify(taught, [picture("red", 99), picture("blue", 99)])
    assert [(each.task, each.label) for each in said] == [("warm", "red"), ("cool", "blue")]


def test_unknown_needs_enough_examples(taught):
    assert classify(taught, [picture("red", 99)])[0].unknown is False
    assert classify(taught, [picture("black")], tasks=("warm",))[0].unknown is True
    assert classify(taught, [picture("black")], tasks=("cool",))[0].unknown is None


def test_the_head_shares_out_only_what_the_fold_gives_to_learned_labels(taught):
    (mixed,) = classify(taught, [picture("red", 99)], labels=("red", "pink", "giraffe"))
    (learned,) = classify(taught, [picture("red", 99)], labels=("red", "pink"))
    share = 1 - scores(mixed)[None, "giraffe"]
    assert 0 < share < 1
    for name, score in scores(learned).items():
        assert scores(mixed)[name] == pytest.approx(share * score, abs=1e-6)


def test_bad_queries_name_their_cause(taught):
    with pytest.raises(NotFound, match="no task 'hot'"):
        classify(taught, [picture("red")], tasks=("hot",))
    with pytest.raises(BadInput, match=r"has no \{\}"):
        classify(taught, [picture("red")], labels=("a",), prompt="a photo")


def test_an_answer_does_not_depend_on_its_batch(taught):
    images = [picture(colour, 77) for colour in (*WARM, *COOL)]
    for image, together in zip(images, classify(taught, images), strict=True):
        assert scores(classify(taught, [image])[0]) == pytest.approx(scores(together), abs=1e-4)


def test_the_order_of_tasks_changes_no_learned_label(taught, studio):
    studio.teach("cool", colour_task(COOL, train=4))
    alone = classify(studio, [picture("white")], tasks=("cool",))[0]
    studio.teach("warm", colour_task(WARM, train=20))
    after = classify(studio, [picture("white")], tasks=("cool",))[0]
    assert scores(after) == pytest.approx(scores(alone), abs=1e-4)
    ours, theirs = (classify(each, [picture("white")], top_k=6)[0] for each in (studio, taught))
    assert scores(ours) == pytest.approx(scores(theirs), abs=1e-4)


def test_one_name_in_two_tasks_is_two_classes(studio):
    studio.teach("a", colour_task({"ok": "red", "bad": "blue"}))
    studio.teach("b", colour_task({"ok": "green"}))
    said = classify(studio, [picture("red", 99), picture("green", 99)], labels=("ok",))
    assert [each.task for each in said] == ["a", "b"]


def test_one_image_of_one_label_can_be_taught(studio):
    studio.teach("only", archive({"A17/1.png": picture("red")}))
    assert classify(studio, [picture("blue")])[0].label == "A17"


@pytest.mark.parametrize("images", [16, 200])
def test_a_single_correction_takes_effect_and_goes_no_further(studio, images):
    studio.teach("t", colour_task(["red", "blue"], train=images))
    odd, others = picture("red", 1000), [picture("red", 2000 + n) for n in range(20)]
    studio.teach("t", archive({"blue/odd.png": odd}), mode="append")
    corrected, *rest = (each.label for each in classify(studio, [odd, *others]))
    assert corrected == "blue"
    assert rest.count("red") >= 18


def test_a_correction_takes_effect_without_a_label_head(tmp_path, tiny_clip):
    studio = Studio(tmp_path, "classifier", tiny_clip, "geostack", {"enabled": False}, epochs=1)
    studio.teach("t", colour_task(["red", "blue"]))
    odd = picture("green")
    wanted = classify(studio, [odd])[0].top[1].label
    studio.teach("t", archive({f"{wanted}/odd.png": odd}), mode="append")
    assert classify(studio, [odd])[0].label == wanted


def test_merged_labels_are_one_class(studio):
    studio.teach("t", colour_task(["red", "pink", "blue"]))
    studio.do(RenameLabels(task="t", labels={"pink": "red"}))
    (said,) = classify(studio, [picture("pink", 99)])
    assert (said.label, len(said.top)) == ("red", 2)
