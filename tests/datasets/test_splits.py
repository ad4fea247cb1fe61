import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.datasets.uploads import counts, examples, findings, jsonl, pictures, reasons

POOL = pictures(*(f"{n}.png" for n in range(100)))


def folders(sizes):
    return pictures(*(f"{folder}/{n}.png" for folder, size in sizes.items() for n in range(size)))


def questions(images, *asked):
    rows = [{"image": f"{n}.png", "question": q, "answer": "x"} for n in images for q in asked]
    return {f"{n}.png": POOL[f"{n}.png"] for n in images} | {"train.jsonl": jsonl(rows)}


def side(ingested, split):
    return {example.media for example in examples(ingested) if example.split == split}


def test_a_fifth_of_each_label_is_held_out_and_a_small_label_trains_whole(read):
    ingested = read(folders({"many": 50, "five": 5, "four": 4}))
    assert counts(ingested) == {"many": (40, 10), "five": (4, 1), "four": (4, 0)}
    assert findings(ingested)["too_few_images"] == ["four"]


def test_what_is_appended_to_a_known_label_trains(read):
    ingested = read(folders({"old": 10, "new": 10}), known=["old"])
    assert counts(ingested) == {"old": (10, 0), "new": (8, 2)}
    assert counts(read(folders({"test/old": 2}), known=["old"])) == {"old": (0, 2)}
    assert not side(read(questions(range(20), "What?"), "vqa", known=[]), "test")


def test_a_correction_draws_no_warning(read):
    assert findings(read(folders({"old": 1}), known=["old"])) == {}


def test_only_a_test_split_is_scored_and_teaches_nothing(read):
    ingested = read(folders({"test/cat": 5}))
    assert counts(ingested) == {"cat": (0, 5)}
    assert "nothing_to_train" in findings(ingested)


def test_validation_beside_test_is_held_out_too(read):
    ingested = read(folders({"train/cat": 5, "val/cat": 2, "test/cat": 1}))
    assert counts(ingested) == {"cat": (5, 3)}
    assert findings(ingested)["validation_held_out"] == ["val/cat/0.png", "val/cat/1.png"]


def test_validation_alone_is_divided(read):
    ingested = read(folders({"val/cat": 10}))
    assert counts(ingested) == {"cat": (8, 2)}
    assert "only_validation" in findings(ingested)


def test_an_evaluation_scores_everything(read):
    ingested = read(folders({"train/cat": 5, "test/cat": 1}), how={"hold_out": False})
    assert counts(ingested) == {"cat": (0, 6)}


def test_a_test_image_that_also_trains_is_not_scored(read):
    upload = folders({"train/cat": 5, "test/cat": 1})
    ingested = read(upload | {"test/cat/copy.png": upload["train/cat/3.png"]})
    assert counts(ingested) == {"cat": (5, 1)}
    assert findings(ingested)["train_test_overlap"] == ["test/cat/copy.png"]
    assert "train/cat/3.png" in reasons(ingested)["test/cat/copy.png"]


def test_an_image_takes_the_same_side_in_every_vqa_upload(read):
    whole = read(questions(range(100), "What?", "Where?"), "vqa")
    part = read(questions(range(40), "Why?"), "vqa")
    assert 10 <= len(side(whole, "test")) <= 30
    assert side(part, "test") and side(part, "test") <= side(whole, "test")
    assert side(part, "train") <= side(whole, "train")


@pytest.mark.parametrize("start", range(0, 50, 5))
def test_five_images_always_give_both_sides(read, start):
    ingested = read(questions(range(start, start + 5), "What?"), "vqa")
    assert len(side(ingested, "test")) in (1, 2)


def test_a_table_of_groups_works_beside_label_folders(read):
    upload = folders({"cat": 20, "dog": 20})
    groups = {name: f"visit {n // 4}" for n, name in enumerate(upload)}
    table = jsonl({"image": name, "visit": group} for name, group in groups.items())
    by_data = {data: groups[name] for name, data in upload.items()}
    ingested = read(upload | {"visits.jsonl": table}, group="visit")
    assert counts(ingested) == {"cat": (16, 4), "dog": (16, 4)}
    assert len({by_data[read.blobs.read(media)] for media in side(ingested, "test")}) == 2


@settings(max_examples=60)
@given(
    kind=st.sampled_from(["classifier", "vqa"]),
    splits=st.sampled_from([[""], ["train", "test", "val", ""]]),
    groups=st.sampled_from([3, 20, 1000]),
    random=st.randoms(use_true_random=False),
)
def test_nothing_is_on_both_sides_and_every_row_is_accounted_for(
    read, kind, splits, groups, random
):
    rows = [
        {
            "image": f"{random.randrange(40)}.png",
            "label" if kind == "classifier" else "answer": random.choice("ab"),
            "question": random.choice(["What?", "Why?"]),
            "split": random.choice(splits),
            "visit": random.randrange(groups),
            "site": random.choice("xy"),
        }
        for _ in range(40)
    ]
    upload = {row["image"]: POOL[row["image"]] for row in rows} | {"a.jsonl": jsonl(rows)}
    ingested = read(upload, kind, group="visit", split_by="site")

    by_source = {f"a.jsonl, line {n}": row for n, row in enumerate(rows, 1)}
    used = [example for task in ingested.tasks.values() for example in task]
    assert sorted([*(e.source for e in used), *reasons(ingested)]) == sorted(by_source)
    assert side(ingested, "train").isdisjoint(side(ingested, "test"))
    train, test = (
        {by_source[e.source]["visit"] for e in used if e.split == s} for s in ("train", "test")
    )
    assert train.isdisjoint(test)
    assert all(e.split == "test" for e in used if by_source[e.source]["split"] == "test")
    assert all(len({e.id for e in task}) == len(task) for task in ingested.tasks.values())
