"""The batches of one fine-tuning run, and the learning rate of each."""

from dataclasses import dataclass
from itertools import cycle, islice
from math import ceil
from random import Random

from everlearn.backbones.vlm import Hyperparameters
from everlearn.domain.plan import Example
from everlearn.domain.recipe import Training
from everlearn.kinds.vqa.syllabus import Material, in_turns

REPLAY_SHARE = 1 / 3  # of each batch's loss
WARMUP = 0.1  # of the steps
FEWEST_STEPS = 30  # a few epochs over a handful of examples would teach nothing
CORRECTION_STEPS = 100  # at most: a correction stops as soon as it has been learned


@dataclass(frozen=True)
class Batch:
    taught: list[Example]
    replayed: list[Example]
    rate: float  # as a share of the peak

    @property
    def weights(self) -> list[float]:
        """Of each example's loss, the taught ones first. They sum to 1."""
        share = REPLAY_SHARE if self.replayed else 0
        parts = (1 - share, self.taught), (share, self.replayed)
        return [weight / len(examples) for weight, examples in parts for _ in examples]


def schedule(
    material: Material, corrects: bool, settings: Training, defaults: Hyperparameters, seed: int
) -> list[Batch]:
    random = Random(seed)
    size = settings.batch_size or defaults.batch_size
    per_epoch = ceil(len(material.train) / size)
    epochs = settings.epochs or max(defaults.epochs, ceil(FEWEST_STEPS / per_epoch))
    if corrects:
        per_epoch, epochs = 1, CORRECTION_STEPS
    steps = epochs * per_epoch

    taught = []
    for _ in range(epochs):
        order = random.sample(material.train, len(material.train))
        taught += [order[n::per_epoch] for n in range(per_epoch)]

    draws = steps * ceil(size * REPLAY_SHARE / (1 - REPLAY_SHARE))
    samples = in_turns([random.sample(task, len(task)) for task in material.replay])
    replayed = (material.corrections * epochs)[: draws // 2]  # once an epoch, or they would fade
    replayed += islice(cycle(samples or material.corrections), draws - len(replayed))
    random.shuffle(replayed)

    rising = ceil(WARMUP * steps)
    rates = [min((n + 1) / rising, (steps - n) / max(1, steps - rising)) for n in range(steps)]
    return [Batch(taught[n], replayed[n::steps], rates[n]) for n in range(steps)]
