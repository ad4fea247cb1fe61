"""Answering questions, and learning to."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.speed import servers, stock
from benchmarks.speed.classifying import asking
from benchmarks.speed.inputs import NewImages, asked
from benchmarks.speed.swapping import after_swaps, while_training
from benchmarks.speed.timing import Row, alternate, faster, latency, memory, seconds
from everlearn.client import Client

QUESTIONS = [
    "what colour is the flower?",
    "how many flowers are there?",
    "is this picture taken outdoors?",
    "what is in the background of this photo?",
]
EXAMPLES, EPOCHS, SIZE = 96, 3, 224
UNGATED = {"enabled": False}


def beside_litserve(data: Path, scratch: Path) -> Iterator[Row]:
    images = NewImages(data / "classification/flowers102/test")
    rows, peer = (
        asked(data / "vqa/easy-vqa-color", "train", 400),
        "transformers fp32 behind LitServe",
    )

    def first(ask: Callable[..., Any]) -> float:
        return latency(lambda q: ask(*images.take(1), question=q), QUESTIONS)

    def further(ask: Callable[..., Any]) -> float:
        (image,) = images.take(1)
        ask(image, question="what is this?")
        return latency(lambda question: ask(image, question=question), QUESTIONS)

    with servers.everlearn(scratch) as site, asking(f"{site.url}/v1/models/m/answer") as ours:
        client = Client(site.url)
        model = client.create_model(
            "m", "vqa", backbone=stock.BLIP, gate=UNGATED, settings={"epochs": 1}
        )
        for n in range(3):
            model.teach(f"t{n}", rows[8 * n : 8 * n + 8])
        further(ours)
        yield memory("Serving BLIP, peak", site.peak())

        with servers.litserve("blip", scratch) as rival, asking(f"{rival.url}/predict") as theirs:
            further(theirs)
            for work, measure in [
                ("First question on an image", first),
                ("A further one", further),
            ]:
                times = alternate(
                    site.turn(partial(measure, ours)), rival.turn(partial(measure, theirs))
                )
                yield faster(work, times[0], peer, times[1])
        site.thaw()

        def ask() -> float:
            return seconds(ours, *images.take(1), question=QUESTIONS[0])

        yield after_swaps("VQA", model, ask, rounds=6)
        for version in (1, 2, 3):
            ours(*images.take(1), question=QUESTIONS[0], version=version)
        yield memory("Three warm BLIP versions, peak", site.peak())
        start = partial(model.teach, "long", rows[24:], wait=False)
        yield while_training("BLIP", client, start, ask)


def beside_a_plain_loop(data: Path, scratch: Path) -> Iterator[Row]:
    task = data / "vqa/vqa-med-2019-organ"
    train, test = asked(task, "train", EXAMPLES), asked(task, "test", 4)
    settings = {"image_size": SIZE, "epochs": EPOCHS}
    with servers.everlearn(scratch) as site:
        warm, model = (
            Client(site.url).create_model(
                name, "vqa", backbone=stock.BLIP, gate=UNGATED, settings=settings
            )
            for name in ("warm-up", "m")
        )
        warm.teach("t", asked(data / "vqa/easy-vqa-color", "train", 8))
        ours, peak = seconds(model.teach, "t", [*train, *test]), site.job_peak()
    theirs = seconds(stock.plain_fine_tuning, stock.load_blip(), train, EPOCHS, SIZE)
    work = f"VQA upload to version, {EXAMPLES} questions, {EPOCHS} epochs"
    yield faster(work, ours, "a plain loop, tower frozen", theirs)
    yield memory("A BLIP job, peak", peak)
