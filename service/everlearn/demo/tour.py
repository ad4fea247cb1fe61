"""Teach, ask and roll back, over HTTP, checking each claim that is printed."""

import time
from pathlib import Path

from everlearn.client import Client, Progress, RemoteModel
from everlearn.demo.samples import QUESTION, TRAIN

# Small enough for two cores.
VQA_SETTINGS = {"image_size": 224, "epochs": 2, "batch_size": 8}


class Disproved(Exception):
    """The service did not do what the demo says that it does."""


def tour_classifier(client: Client, samples: Path, backbone: str | None) -> None:
    model = client.create_model("sorter", "classifier", backbone=backbone)
    _introduce(model)
    digit = samples / f"digits/test/seven/{TRAIN}.png"
    tile = samples / f"tiles/test/dahlia/{TRAIN}.png"

    _teach(model, "digits", samples / "digits", prompt="a blurry handwritten digit {}.")
    # One by one, since images that share a batch may differ in the last digits of their scores.
    earlier = [model.classify(image) for image in (digit, tile)]
    _teach(model, "tiles", samples / "tiles")

    print("\nTwo held-out images, among the labels of both tasks")
    for image in (digit, tile):
        result = model.classify(image)
        print(f"  {image.relative_to(samples)}: {result.label} ({result.score:.0%})")

    print(f"\nRolled back to version {model.rollback().head}")
    again = [model.classify(image) for image in (digit, tile)]
    _claim(again == earlier, "Its outputs are exactly what they were.")


def tour_vqa(client: Client, samples: Path, backbone: str | None) -> None:
    model = client.create_model("guide", "vqa", backbone=backbone, settings=VQA_SETTINGS)
    _introduce(model)
    image = samples / f"questions/images/dahlia-{TRAIN}.png"
    earlier = model.ask(image, QUESTION)

    _teach(model, "questions", samples / "questions")

    print(f"\n{QUESTION} ({image.relative_to(samples)}, held out)")
    print(f"  before: {earlier.answer}\n  after:  {model.ask(image, QUESTION).answer}")

    print(f"\nRolled back to version {model.rollback().head}")
    _claim(model.ask(image, QUESTION) == earlier, "Its answer is exactly what it was.")


def _introduce(model: RemoteModel) -> None:
    info = model.info()
    print(f"\n=== A {info.kind} model on {info.backbone}, learning by {info.method} ===")


def _teach(model: RemoteModel, task: str, data: Path, prompt: str | None = None) -> None:
    print(f"\nTeaching {task}")
    parent, started, stages = model.version(), time.monotonic(), set()

    def print_new_stage(progress: Progress) -> None:
        if progress.stage not in stages:
            stages.add(progress.stage)
            print(f"  {time.monotonic() - started:4.0f} s  {progress.stage}", flush=True)

    model.teach(task, data, prompt=prompt, on_progress=print_new_stage)
    version = model.version()
    print(f"  {time.monotonic() - started:4.0f} s  serving version {version.number}")

    taught = version.metrics.tasks[task]
    before = {name: score.score for name, score in parent.metrics.tasks.items()}
    before[task] = taught.before
    for name, score in version.metrics.tasks.items():
        print(f"  {name}: {before[name]:.1f} -> {score.score:.1f} on {score.examples} held out")
    _claim((taught.score or 0) > (taught.before or 0), f"It is better at {task} than it was.")


def _claim(holds: bool, claim: str) -> None:
    if not holds:
        raise Disproved(f"This should hold, and does not: {claim}")
    print(f"  {claim}")
