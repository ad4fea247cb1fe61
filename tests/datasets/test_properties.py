"""Seeded properties of the readers. EVERLEARN_FUZZ sets how many damaged files each one gets."""

import json
import os
import random
import unicodedata
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from everlearn.datasets.media import pixels
from everlearn.domain.errors import BadInput, TooLarge
from everlearn.domain.limits import Limits
from everlearn.domain.plan import dump_examples, parse_examples
from tests.datasets.uploads import (
    clip,
    delimited,
    examples,
    grid,
    jsonl,
    parquet,
    pictures,
    reasons,
    saved,
    scene,
    tar,
    workbook,
)
from tests.tiny import archive

ROUNDS = int(os.environ.get("EVERLEARN_FUZZ", 40))
IMAGES = pictures("a.png", "b.png", "c.png")
ROWS = [{"image": name, "question": "What?", "answer": name[0]} for name in IMAGES]
WRITERS = {
    "labels.csv": lambda rows: delimited(grid(rows)).encode(),
    "semicolons.csv": lambda rows: delimited(grid(rows), ";").encode(),
    "labels.tsv": lambda rows: delimited(grid(rows), "\t").encode(),
    "labels.json": lambda rows: json.dumps(rows, ensure_ascii=False).encode(),
    "labels.jsonl": lambda rows: jsonl(rows).encode(),
    "labels.xlsx": lambda rows: workbook({"Sheet": grid(rows)}),
    "labels.parquet": parquet,
}

words = st.sampled_from(["007", "NA", "None", "1.0", "null", "label", "x.png", '"', "a;b,c|d"]) | (
    st.text(st.characters(categories=["L", "N", "P", "So"]), min_size=1, max_size=12)
)
labels = st.lists(words, min_size=1, max_size=3).map(" ".join)
columns = st.sampled_from(
    [
        *("image", "video", "label", "question", "answer", "answers", "choices", "split", "a0"),
        *("a1", "question_id", "conversations", "from", "value", "description", "bytes", "\ud800"),
    ]
)
values = st.recursive(
    st.sampled_from([*IMAGES, "human", "gpt", "test", "", "[", "\ud800", None, True, 0, 1, 1.5]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(columns, inner, max_size=4),
    max_leaves=8,
)


def check_whole(ingested):
    found = examples(ingested)
    assert parse_examples(dump_examples(found)) == tuple(found)
    assert all(example.target for example in found)
    assert ingested.report.train + ingested.report.test == len(found)
    assert "\\u0000" not in ingested.report.model_dump_json()


def damaged(data, seed):
    dice, data = random.Random(seed), bytearray(data)
    for _ in range(dice.choice([1, 1, 2, 8])):
        at = dice.choice(
            [dice.randrange(len(data) + 1), dice.randrange(64), -dice.randrange(1, 200)]
        )
        span = dice.choice([1, 1, 2, 4, 64])
        fill = dice.choice([dice.randbytes(span), b"\xff" * span, bytes(span), b"\x7f" * span])
        how = dice.choice(["overwrite"] * 7 + ["insert", "delete", "cut"])
        end = {"overwrite": at + span, "insert": at, "delete": at + span, "cut": len(data)}[how]
        data[at:end] = fill if how in ("overwrite", "insert") else b""
    return bytes(data)


@settings(max_examples=60)
@given(st.sampled_from(list(WRITERS)), st.lists(labels, min_size=3, max_size=3))
def test_any_label_comes_back_as_it_was_written(read, name, written):
    rows = [{"image": image, "label": label} for image, label in zip(IMAGES, written, strict=True)]
    found = examples(read(IMAGES | {name: WRITERS[name](rows)}))
    assert {read.blobs.read(e.media): e.target for e in found} == {
        IMAGES[row["image"]]: unicodedata.normalize("NFC", row["label"]) for row in rows
    }


@settings(max_examples=2 * ROUNDS)
@given(
    st.lists(st.lists(st.sampled_from(["train", "test", "val", "cat", "dog", "d"]), max_size=4)),
    st.sampled_from([None, ["cat", "test"]]),
)
def test_in_any_tree_each_file_is_used_or_listed(read, folders, known):
    upload = pictures(*("/".join([*path, f"{n}.png"]) for n, path in enumerate(folders)))
    with suppress(BadInput):
        ingested = read(upload, known=known)
        used = ingested.tasks["t"]
        assert sorted([*(e.source for e in used), *reasons(ingested)]) == sorted(upload)
        assert all(e.target in e.source.split("/") for e in used)


@settings(max_examples=2 * ROUNDS)
@given(
    st.sampled_from(["classifier", "vqa"]),
    st.lists(st.dictionaries(columns, values, max_size=3), min_size=1, max_size=3),
    values,
)
def test_json_of_any_shape_is_read_or_refused(read, kind, changes, other):
    rows = [row | {"label": "x"} | change for row, change in zip(ROWS, changes, strict=False)]
    with suppress(BadInput):
        check_whole(read(IMAGES | {"a.jsonl": jsonl(rows), "b.json": json.dumps(other)}, kind))


@pytest.mark.parametrize("name", WRITERS)
def test_a_damaged_manifest_is_read_or_refused(read, name):
    whole = WRITERS[name](ROWS)
    for seed in range(ROUNDS):
        with suppress(BadInput, TooLarge):
            check_whole(read(IMAGES | {name: damaged(whole, seed)}, "vqa"))


@pytest.mark.parametrize("form", ["zip", "tar", "tar.gz", "parquet"])
def test_a_damaged_archive_is_read_or_refused(read, form):
    files = IMAGES | {"träin.jsonl": jsonl(ROWS)}
    whole = {
        "zip": archive(files),
        "tar": tar(files)[:6144],
        "tar.gz": tar(files, "gz"),
        "parquet": parquet([row | {"image": {"bytes": IMAGES[row["image"]]}} for row in ROWS]),
    }[form]
    check_whole(read(whole, "vqa"))
    for seed in range(ROUNDS):
        with suppress(BadInput, TooLarge):
            check_whole(read(damaged(whole, seed), "vqa"))


CODECS = {"mp4": "libx264", "webm": "libvpx-vp9", "avi": "mpeg4"}


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize(
    "form", ["JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "PPM", "AVIF", *CODECS]
)
def test_damaged_media_is_decoded_or_refused(form):
    video = form in CODECS
    whole = clip(form, CODECS[form], frames=12) if video else saved(scene(0, (24, 16)), form)
    for seed in range(ROUNDS):
        with suppress(BadInput, TooLarge):
            data = damaged(whole, seed)
            frames = pixels(data, video=video, size=16, resize="pad", frames=3, limits=Limits())
            assert frames.shape == (3 if video else 1, 16, 16, 3)
