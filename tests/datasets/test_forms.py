"""Each form of the same data gives the same examples, in the same order, as the clean upload."""

import json
import unicodedata

import pytest

from tests.datasets.uploads import (
    counts,
    delimited,
    examples,
    grid,
    jsonl,
    parquet,
    reasons,
    tar,
    workbook,
)
from tests.tiny import archive, picture

LABELS = ["007", "NA", "None", "1.0", "crème brûlée", "猫", "train", "a, b; c"]
DATA = [
    ("train" if n < 4 else "test", label, f"{index}-{n}.png", picture("red", 10 * index + n, 8))
    for index, label in enumerate(LABELS)
    for n in range(5)
]


def laid(pattern, **splits):
    return {
        pattern.format(split=splits.get(split, split), label=label, name=name): data
        for split, label, name, data in DATA
    }


def renamed(files, change):
    return {change(name): data for name, data in files.items()}


def records(pattern="images/{name}", only=None, columns=("image", "label", "split")):
    return [
        dict(zip(columns, (pattern.format(name=name), label, split), strict=False))
        for split, label, name, _ in DATA
        if only in (None, split)
    ]


def pairs(pattern="images/{name}", only=None):
    return records(pattern, only, ("file_name", "label"))


def embedded(only=None):
    rows = records("{name}", only, ("image", "label") if only else ("image", "label", "split"))
    return [{**r, "image": {"bytes": IMAGES[f"images/{r['image']}"], "path": None}} for r in rows]


def unflagged(files):
    """As macOS zips: UTF-8 names, decomposed, without the flag that says so."""
    names = [unicodedata.normalize("NFD", name).encode() for name in files]
    stand_ins = [str(n).zfill(4).rjust(len(name), "#") for n, name in enumerate(names)]
    zipped = archive(dict(zip(stand_ins, files.values(), strict=True)))
    for stand_in, name in zip(stand_ins, names, strict=True):
        zipped = zipped.replace(stand_in.encode(), name)
    return zipped


CLEAN, IMAGES = laid("{split}/{label}/{name}"), laid("images/{name}")
TABLE = grid(records())
TITLED = [["Our photos, by label; checked"], [], TABLE[0], [], *TABLE[1:], ["", "", ""]]
JUNK = {
    ".DS_Store": b"x",
    "train/NA/Thumbs.db": b"x",
    "train/NA/._1-0.png": b"x",
    "__MACOSX/train/NA/._1-0.png": b"x",
    "train/NA/.ipynb_checkpoints/1-0-checkpoint.png": picture("blue"),
    "README.md": "Photos",
    "dataset_info.json": '{"version": 1}',
    "preview.png": picture("green"),
}

FORMS = {
    "tar": tar(CLEAN),
    "tar.gz": tar(renamed(CLEAN, "./{}".format), "gz"),
    "tar.bz2": tar(CLEAN, "bz2"),
    "tar.xz": tar(CLEAN, "xz"),
    "another order": dict(reversed(CLEAN.items())),
    "wrappers": renamed(CLEAN, "my data/v2/{}".format),
    "a wrapper called test": renamed(CLEAN, "test/{}".format),
    "junk": CLEAN | JUNK,
    "backslashes": renamed(CLEAN, lambda name: name.replace("/", "\\")),
    "upper-case extensions": renamed(CLEAN, lambda name: name.replace(".png", ".PNG")),
    "macOS names": unflagged(CLEAN),
    **{
        f"{train} and {test}": laid("{split}/{label}/{name}", train=train, test=test)
        for train, test in [
            ("Train", "Test"),
            ("train", "val"),
            ("training", "valid"),
            ("TRAIN", "validation"),
            ("Training", "testing"),
            ("training_set", "test_set"),
            ("seg_train/seg_train", "seg_test/seg_test"),
        ]
    },
    "images folders": laid("{split}/images/{label}/{name}"),
    "splits inside labels": laid("data/{label}/{split}/{name}"),
    "csv": IMAGES | {"labels.csv": delimited(TABLE)},
    "tsv": IMAGES | {"labels.TSV": delimited(TABLE, "\t")},
    "spreadsheet csv": IMAGES | {"labels.csv": "\ufeff" + delimited(TITLED, ";")},
    "pasted text": IMAGES
    | {"a.csv": delimited(TABLE).replace("e b", "e\xa0b").replace(",test", ",ｔｅｓｔ\u200b")},
    "jsonl with commas": IMAGES | {"a.jsonl": jsonl(records()).replace("\n", ",\r\n")},
    "other headers": IMAGES | {"a.csv": delimited([["File Name", "CLASS", "Set"], *TABLE[1:]])},
    "xlsx": IMAGES | {"labels.xlsx": workbook({"Notes": [["Read me"]], "Photos": TITLED})},
    "xlsx, a sheet a split": IMAGES
    | {"a.xlsx": workbook({s.title(): grid(pairs(only=s)) for s in ("train", "test")})},
    "json": IMAGES | {"labels.json": json.dumps(records())},
    "json by split": IMAGES
    | {"data.json": json.dumps({s: pairs(only=s) for s in ("train", "test")})},
    "json mappings": IMAGES
    | {f"{s}.json": json.dumps(dict(grid(pairs(only=s))[1:])) for s in ("train", "test")},
    "jsonl": IMAGES | {f"{s}.jsonl": jsonl(pairs(only=s)) for s in ("train", "test")},
    "no header": IMAGES
    | {f"{s}.csv": delimited(grid(pairs(only=s))[1:]) for s in ("train", "test")},
    "metadata in each split": laid("{split}/{name}")
    | {f"{s}/metadata.csv": delimited(grid(pairs("{name}", s))) for s in ("train", "test")},
    "a manifest over folders": laid("batch-{split}/{name}")
    | {"metadata.jsonl": jsonl(records("{name}"))},
    "a manifest in its own folder": IMAGES | {"notes/a.jsonl": jsonl(records("../images/{name}"))},
    "paths of another machine": IMAGES | {"a.jsonl": jsonl(records("C:\\me\\images\\{name}"))},
    "ids": IMAGES | {"a.csv": delimited([["id", *TABLE[0][1:]], *TABLE[1:]]).replace(".png", "")},
    "parquet": parquet(embedded(), LABELS),
    "parquet with text labels": parquet(embedded()),
    "parquet shards": {
        f"data/{s}-00000-of-00001.parquet": parquet(embedded(s), LABELS) for s in ("train", "test")
    },
    "metadata.parquet": IMAGES | {"metadata.parquet": parquet(records())},
}


def test_the_clean_upload_is_read_whole(read):
    ingested = read(CLEAN)
    assert counts(ingested) == dict.fromkeys(LABELS, (4, 1))
    stored = {(e.split, e.target, read.blobs.read(e.media)) for e in examples(ingested)}
    assert stored == {(split, label, data) for split, label, _, data in DATA}
    assert ingested.report.skipped == []


@pytest.mark.parametrize("form", FORMS)
def test_each_form_equals_the_clean_upload(read, form):
    assert examples(read(FORMS[form])) == examples(read(CLEAN))


def test_junk_is_listed(read):
    assert reasons(read(CLEAN | JUNK)).keys() == JUNK.keys()


@pytest.mark.parametrize(
    "upload",
    [
        laid("photos/{label}/{name}"),
        laid("train/{label}/{name}"),
        IMAGES | {"labels.csv": delimited(grid(pairs()[::-1]))},
        parquet([{"image": r["image"]["bytes"], "label": r["label"]} for r in embedded()]),
    ],
    ids=["wrapper", "only train", "csv", "parquet"],
)
def test_with_no_split_each_form_holds_out_the_same_images(read, upload):
    plain = read(laid("{label}/{name}"))
    assert counts(plain) == dict.fromkeys(LABELS, (4, 1))
    assert examples(read(upload)) == examples(plain)
