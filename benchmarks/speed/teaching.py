"""Teaching and editing a classifier, and serving meanwhile."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.speed import servers, stock
from benchmarks.speed.classifying import asking
from benchmarks.speed.inputs import NewImages, labelled
from benchmarks.speed.swapping import after_swaps, while_training
from benchmarks.speed.timing import Row, faster, seconds
from everlearn.client import Client, RemoteModel

TASKS = ("eurosat", "trashnet", "neu-steel")


def _warm(client: Client, data: Path) -> None:
    """The peer's clock starts with its backbone loaded, and so does ours."""
    model = client.create_model("warm-up", backbone=stock.CLIP, gate={"enabled": False})
    rows = labelled(data / "classification/dtd", "train")[:32]
    model.teach("t", rows)
    model.classify(rows[0]["image"])


def _teach_and_ask(model: RemoteModel, rows: stock.Rows) -> None:
    model.teach("steel", rows)
    model.classify(rows[0]["image"])


def beside_the_papers_loop(data: Path, scratch: Path) -> Iterator[Row]:
    task, peer = data / "classification/neu-steel", "the paper's loop"
    train, test = labelled(task, "train")[::3], labelled(task, "test")[::3]
    with servers.everlearn(scratch) as site:
        client = Client(site.url)
        _warm(client, data)
        # Another seed, so that the second model shares the features and not the step.
        models = [
            client.create_model(f"m{n}", backbone=stock.CLIP, settings={"seed": n}) for n in (1, 2)
        ]
        new, seen = (seconds(_teach_and_ask, model, train + test) for model in models)
    theirs = seconds(stock.papers_loop, stock.load_clip(), train, test)
    yield faster(f"Upload to served version, {len(train)} + {len(test)} images", new, peer, theirs)
    yield faster("The same, on images seen before", seen, peer, theirs)


def edits_and_swaps(data: Path, scratch: Path) -> Iterator[Row]:
    images, peer = NewImages(data / "classification/neu-steel/test"), "teaching it again"
    with servers.everlearn(scratch) as site, asking(f"{site.url}/v1/models/m/classify") as ask:
        client = Client(site.url)
        _warm(client, data)
        model = client.create_model("m", backbone=stock.CLIP)
        taught = [seconds(model.teach, task, data / "classification" / task) for task in TASKS]

        crazing = NewImages(data / "classification/neu-steel/train/crazing")
        rows = [{"image": image, "label": "crazing"} for image in crazing.take(10)]
        appended = seconds(model.teach, "neu-steel", rows, mode="append")
        yield faster("Append ten images to three tasks", appended, peer, sum(taught))
        removal = seconds(model.forget, TASKS[0])
        yield faster("Remove the first of three tasks", removal, peer, sum(taught[1:]))

        yield after_swaps("classifier", model, lambda: seconds(ask, *images.take(1)), rounds=20)
        yield _growth(site, model, *images.take(1))
        start = partial(model.teach, "dtd", data / "classification/dtd", wait=False, promote=False)
        yield while_training("a classifier", client, start, lambda: seconds(ask, *images.take(1)))


def _growth(site: servers.Server, model: RemoteModel, image: bytes) -> Row:
    versions = model.info().head

    def swap(times: int) -> int:
        for n in range(times):
            model.promote(1 + n % versions, force=True)
            model.classify(image)
        return site.resident()

    before = swap(10 * versions)
    return Row("Growth over 500 swaps", f"{(swap(500) - before) / 1e6:+.1f} MB")
