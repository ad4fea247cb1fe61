"""Three small datasets, made from real images that scikit-learn and matplotlib ship.

The digits are the UCI set by E. Alpaydin and C. Kaynak. The pagoda and the dahlia are photos by
danielbuechele and vultilion (CC BY 2.0). The portrait and the scan are matplotlib's samples.
"""

import gzip
import json
import random
from collections.abc import Iterable, Iterator
from itertools import product
from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageOps
from sklearn.datasets import load_digits, load_sample_image

QUESTION = "What is this a piece of?"
TRAIN, TEST = 16, 8  # images for each label
_GRID = 5

_DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")

Sample = tuple[str, int, Image.Image]  # its label, and its number among that label's


def write_samples(folder: Path) -> None:
    """`digits` and `tiles` for a classifier, and `questions`, about the tiles, for VQA."""
    _write_label_folders(_digits(), folder / "digits")
    _write_label_folders(_tiles(), folder / "tiles")
    _write_questions(_tiles(), folder / "questions")


def _digits() -> Iterator[Sample]:
    digits = load_digits()
    for digit, label in enumerate(_DIGITS):
        for number, ink in enumerate(digits.images[digits.target == digit][: TRAIN + TEST]):
            yield label, number, Image.fromarray((255 - ink * 255 / 16).astype(np.uint8))


def _tiles() -> Iterator[Sample]:
    """Pictures cut into pieces. None overlap, so a held-out piece shares no pixel with another."""
    for label, picture in _pictures().items():
        width, height = picture.width // _GRID, picture.height // _GRID
        corners = [(x * width, y * height) for x, y in product(range(_GRID), repeat=2)]
        for number, (x, y) in enumerate(random.Random(label).sample(corners, TRAIN + TEST)):
            yield label, number, picture.crop((x, y, x + width, y + height))


def _pictures() -> dict[str, Image.Image]:
    folder = Path(matplotlib.get_data_path(), "sample_data")
    raw = gzip.decompress((folder / "s1045.ima.gz").read_bytes())
    scan = np.frombuffer(raw, ">u2").reshape(256, 256)
    return {
        "pagoda": Image.fromarray(load_sample_image("china.jpg")),
        "dahlia": Image.fromarray(load_sample_image("flower.jpg")),
        "portrait": Image.open(folder / "grace_hopper.jpg"),
        "brain scan": ImageOps.autocontrast(Image.fromarray(scan[50:180, 60:190].astype(np.uint8))),
    }


def _write_label_folders(samples: Iterable[Sample], folder: Path) -> None:
    for label, number, image in samples:
        _save(image, folder / _split(number) / label / f"{number}.png")


def _write_questions(samples: Iterable[Sample], folder: Path) -> None:
    lines: dict[str, list[str]] = {"train": [], "test": []}
    for answer, number, image in samples:
        name = f"images/{answer.replace(' ', '-')}-{number}.png"
        _save(image, folder / name)
        row = {"image": name, "question": QUESTION, "answer": answer}
        lines[_split(number)].append(json.dumps(row) + "\n")
    for split, rows in lines.items():
        (folder / f"{split}.jsonl").write_text("".join(rows))


def _split(number: int) -> str:
    return "train" if number < TRAIN else "test"


def _save(image: Image.Image, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path)
