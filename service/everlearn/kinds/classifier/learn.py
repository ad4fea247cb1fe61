"""One task's step: its expert, and its part of the label head. No other task is looked at."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from everlearn.backbones.clip import Clip
from everlearn.domain.course import Course
from everlearn.domain.kind import Run
from everlearn.domain.plan import Example, Expert
from everlearn.domain.recipe import Training
from everlearn.domain.record import fingerprint
from everlearn.kinds.classifier.expert import ExpertWeights, Memory
from everlearn.kinds.classifier.wording import caption, check_prompt
from everlearn.methods import geostack, label_head, novelty
from everlearn.methods.classifier_presets import ClassifierMethod
from everlearn.methods.pins import MAX_REACH, MIN_REACH, Pins
from everlearn.methods.sampling import balanced_sample
from everlearn.methods.statistics import Statistics, unit_blocks

MAX_PINS = 1024
TUNING_IMAGES = 2048
CHUNK = 4096  # images whose features are held at once while statistics are added up


@dataclass(frozen=True)
class Material:
    """All that a step may look at, in an order that does not depend on how it was uploaded."""

    labels: list[str]
    captions: list[str]
    train: list[Example]
    appended: list[Example]
    experts: list[Expert]

    @classmethod
    def of(cls, course: Course, name: str) -> "Material":
        task = course.tasks[name]
        check_prompt(task.prompt)
        train = {example.media: example for example in task.train}
        own = [
            ex
            for lesson, ex in zip(course.plan, course.examples, strict=True)
            if lesson.task == name
        ]
        # Corrections come in small lessons, so a bulk append cannot crowd them out.
        later = (example.media for lesson in sorted(own[:0:-1], key=len) for example in lesson)
        appended = [media for media in dict.fromkeys(later) if media in train][:MAX_PINS]
        labels = task.labels
        return cls(
            labels,
            [caption(task.descriptions.get(label, label), task.prompt) for label in labels],
            [train[media] for media in sorted(train)],
            [train[media] for media in sorted(appended)],
            task.experts,
        )

    def fingerprint(self) -> str:
        examples = [[(e.media, e.target) for e in each] for each in (self.train, self.appended)]
        return fingerprint(self.labels, self.captions, examples, self.experts)

    def indices(self, names: Sequence[str]) -> Tensor:
        places = {label: place for place, label in enumerate(self.labels)}
        return torch.tensor([places[name] for name in names], dtype=torch.long)


@dataclass(frozen=True)
class Learner:
    material: Material
    method: ClassifierMethod
    settings: Training
    clip: Clip
    vocabulary: Callable[[], Tensor]
    run: Run

    def generator(self) -> torch.Generator:
        seed = fingerprint(self.settings.seed, [example.media for example in self.material.train])
        return torch.Generator().manual_seed(int(seed[:15], 16))

    def features(self, examples: Sequence[Example]) -> Tensor:
        return torch.from_numpy(np.concatenate(self.run.features(examples)))

    def chunks(self) -> Iterator[tuple[slice, Tensor]]:
        for start in range(0, len(self.material.train), CHUNK):
            self.run.progress("training", 0)
            rows = slice(start, start + CHUNK)
            yield rows, self.features(self.material.train[rows])

    @cached_property
    def labels(self) -> Tensor:
        return self.material.indices([example.target for example in self.material.train])

    @cached_property
    def embeddings(self) -> Tensor:
        return torch.cat([normalize(self.clip.projection(chunk)) for _, chunk in self.chunks()])

    @cached_property
    def texts(self) -> Tensor:
        return self.clip.embed(self.material.captions)

    def expert(self, uploads: Sequence[ExpertWeights]) -> ExpertWeights:
        """Uploaded experts come first, and what is trained here refines them."""
        identity = torch.eye(self.texts.shape[1])
        w = geostack.stack([identity, *(upload.w for upload in uploads)])
        if self.material.train:
            w = w @ self._train(w)
        return ExpertWeights(w, self._memory(uploads) if self.method.label_head else None)

    def _train(self, before: Tensor) -> Tensor:
        # Labels that only held-out examples carry take no part.
        taught, labels = self.labels.unique(return_inverse=True)
        if len(taught) == 1:
            return torch.eye(len(before))
        parts = (normalize(self.embeddings @ before), labels, self.texts[taught])
        images, labels, texts = (part.to(self.clip.device) for part in parts)
        task = geostack.Alignment(images, labels, texts, self.clip.scale, self.vocabulary)
        chosen = self.settings.model_dump(
            include=set(vars(self.method.schedule)), exclude_none=True
        )
        schedule = replace(self.method.schedule, **chosen)
        progress = partial(self.run.progress, "training")
        with torch.enable_grad():
            return self.method.train(task, schedule, self.generator(), progress).cpu()

    def _memory(self, uploads: Sequence[ExpertWeights]) -> Memory | None:
        material, blocks = self.material, self.clip.blocks
        brought = [
            (upload.memory, material.indices(expert.labels))
            for upload, expert in zip(uploads, material.experts, strict=True)
            if upload.memory
        ]
        if not brought and not material.train:
            return None
        total = Statistics.empty(len(material.labels), sum(blocks))
        for memory, labels in brought:
            total = total.add(memory.statistics, labels).compact()
        for rows, chunk in self.chunks():
            images = Statistics.of_images(unit_blocks(chunk, blocks))
            total = total.add(images, self.labels[rows]).compact()

        # Whichever has seen the most images knows best how to tune the head.
        largest = max(
            (m for m, _ in brought), key=lambda m: m.statistics.counts.sum(), default=None
        )
        if largest and largest.statistics.counts.sum() >= len(material.train):
            return replace(largest, statistics=total)
        return Memory(total, *self._tune())

    def _tune(self) -> tuple[label_head.Tuning, Tensor]:
        generator = self.generator()
        sample = balanced_sample(self.labels, max(TUNING_IMAGES, 2 * len(self.texts)), generator)
        taught, labels = self.labels[sample].unique(return_inverse=True)
        features = self.features([self.material.train[n] for n in sample.tolist()])
        zero_shot = self.clip.scale * self.embeddings[sample] @ self.texts[taught].T
        blocks = self.clip.blocks
        return label_head.tune(unit_blocks(features, blocks), labels, zero_shot, blocks, generator)

    def pins(self) -> Pins:
        """Each appended image claims the space up to halfway to an image of another label."""
        appended, blocks = self.material.appended, self.clip.blocks
        if not appended:
            return Pins.none(sum(blocks))
        points = self.features(appended)
        labels = self.material.indices([example.target for example in appended])
        unit = unit_blocks(points, blocks)
        reach = torch.full((len(points),), MAX_REACH * len(blocks))
        for rows, chunk in self.chunks():
            distances = novelty.squared_distances(unit, unit_blocks(chunk, blocks))
            distances[labels[:, None] == self.labels[rows]] = torch.inf
            reach = reach.minimum(distances.amin(dim=1) / 4)
        return Pins(points, labels, reach.clamp(min=MIN_REACH))
