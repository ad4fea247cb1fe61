"""Real images that no cache has seen."""

import io
import json
import random
from collections.abc import Iterator
from itertools import count, cycle, islice
from pathlib import Path
from typing import Any

from PIL import Image


class NewImages:
    """The dataset's photos in turn, each with a corner of its own."""

    def __init__(self, folder: Path) -> None:
        files = sorted(file for file in folder.rglob("*") if file.is_file())
        random.Random(0).shuffle(files)
        self._images = map(_marked, cycle(files), count())

    def take(self, number: int) -> list[bytes]:
        return list(islice(self._images, number))

    def __iter__(self) -> Iterator[bytes]:
        return self._images


def _marked(file: Path, serial: int) -> bytes:
    image, encoded = Image.open(file).convert("RGB"), io.BytesIO()
    image.paste(Image.frombytes("RGB", (4, 4), random.Random(serial).randbytes(48)))
    image.save(encoded, "JPEG", quality=90)
    return encoded.getvalue()


def labelled(task: Path, split: str) -> list[dict[str, Any]]:
    files = sorted((task / split).glob("*/*"))
    return [{"image": file, "label": file.parent.name, "split": split} for file in files]


def asked(task: Path, split: str, number: int) -> list[dict[str, Any]]:
    rows = map(json.loads, (task / f"{split}.jsonl").read_bytes().splitlines()[:number])
    return [row | {"image": task / row["image"], "split": split} for row in rows]
