"""The classifier behind the `Kind` interface. A step is one task, and needs no other."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from pydantic_core import to_json
from torch import Tensor

from everlearn.backbones.clip import Clip, shared_clip
from everlearn.backbones.runtimes import Tower
from everlearn.domain.course import Course
from everlearn.domain.edits import ExpertOptions
from everlearn.domain.errors import BadInput
from everlearn.domain.kind import ExpertFile, Run, Step
from everlearn.domain.limits import GIB
from everlearn.domain.plan import Expert
from everlearn.domain.predictions import Query
from everlearn.domain.recipe import Recipe
from everlearn.domain.record import fingerprint
from everlearn.domain.versions import Artifact, Diagnostics, State
from everlearn.features.cache import DiskCache
from everlearn.kinds.checkpoints import open_checkpoint
from everlearn.kinds.classifier.expert import ExpertWeights, Header, read_upload, view_of
from everlearn.kinds.classifier.learn import Learner, Material
from everlearn.kinds.classifier.predictor import ClassifierPredictor, Names
from everlearn.kinds.classifier.table import Table, task_rows
from everlearn.kinds.classifier.tensors import dump_tensors, read_tensors
from everlearn.kinds.classifier.wording import caption
from everlearn.methods import geostack
from everlearn.methods.catalog import load_method
from everlearn.methods.classifier_presets import ClassifierMethod
from everlearn.methods.pins import Pins
from everlearn.settings import Settings
from everlearn.storage import Blobs

STEP_FORMAT = 1  # raise it when the same material should be learned anew
SURE = 0.9  # an appended image that the head gives this much needs no pin


class ClassifierKind:
    export_forms: tuple[str, ...] = ("open_clip", "onnx")

    def __init__(self, recipe: Recipe, settings: Settings, blobs: Blobs) -> None:
        self.recipe = recipe
        self._settings, self._blobs = settings, blobs

    @cached_property
    def _clip(self) -> Clip:
        return shared_clip(self.recipe, self._settings)

    @cached_property
    def _method(self) -> ClassifierMethod:
        return load_method("classifier", self.recipe.method)

    @property
    def encoder(self) -> Tower:
        return self._clip.tower

    @property
    def runtime(self) -> str:
        return self.encoder.runtime

    def steps(self, course: Course) -> list[Step]:
        steps = []
        for name in course.tasks:
            material = Material.of(course, name)
            key = fingerprint(STEP_FORMAT, self.recipe, material.fingerprint())
            steps.append(Step(key, name, course, examples=len(material.train)))
        return steps

    @torch.no_grad()
    def learn(self, step: Step, needs: Sequence[Artifact], run: Run) -> Artifact:
        material, chosen = Material.of(step.course, step.task), self.recipe.settings
        run.encode(material.train)
        learner = Learner(material, self._method, chosen, self._clip, self._vocabulary, run)
        uploads = [read_tensors(self._blobs, upload.weights) for upload in material.experts]
        expert = learner.expert([ExpertWeights.of(tensors) for tensors in uploads])
        blocks = self._clip.blocks
        rows = task_rows(expert, learner.texts, learner.pins(), blocks, chosen.known_pass_rate)
        return Artifact(blobs={"expert": self._put(expert.tensors()), "rows": self._put(rows)})

    @torch.no_grad()
    def compose(self, course: Course, artifacts: Sequence[Artifact]) -> State:
        if not artifacts:
            return State()
        tasks = [read_tensors(self._blobs, artifact.blobs["rows"]) for artifact in artifacts]
        w = self._method.compose([task["W"] for task in tasks])
        names = Names(
            tasks=[(task.name, task.labels) for task in course.tasks.values()],
            blocks=self._clip.blocks,
        )
        table = self._without_idle_pins(Table.of_tasks(self._clip.projection.fold(w), tasks), names)
        tensors = table.tensors()
        return State(
            blobs={"table": self._put(tensors), "names": self._blobs.put(to_json(names))},
            diagnostics=self._diagnostics(w, tensors),
        )

    def predictor(self, state: State) -> ClassifierPredictor:
        return ClassifierPredictor(*self._read(state), self._clip)

    def read_expert(self, file: Path, options: ExpertOptions, scratch: Path) -> ExpertFile:
        checkpoint = open_checkpoint(file, scratch, max_bytes=GIB)
        weights, header = read_upload(checkpoint, self.recipe, self._clip, self._settings.limits)
        if header and options.labels and len(options.labels) != len(header.labels):
            raise BadInput(
                f"The expert brings its own {len(header.labels)} labels. Leave `labels` out, "
                "or give as many, in its order, to rename them."
            )
        labels = options.labels or (header.labels if header else ())
        return ExpertFile(
            Expert(weights=self._put(weights.tensors()), labels=labels),
            prompt=header.prompt if header else None,
            descriptions=header.descriptions if header else {},
            members=checkpoint.members,
        )

    def export(self, state: State, form: str, card: dict[str, Any], into: Path) -> None:
        from everlearn.kinds.classifier.export import export_onnx, export_open_clip

        if form == "onnx":
            export_onnx(self.predictor(state), self._clip, card, into)
        else:
            export_open_clip(self._read(state)[0].fold, self._clip, self.recipe, card, into)

    def export_expert(
        self, course: Course, artifacts: Sequence[Artifact], task: str, into: Path
    ) -> None:
        taught = course.tasks[task]
        header = Header(
            backbone=self.recipe.backbone,
            revision=self.recipe.revision,
            view=view_of(self.recipe),
            labels=tuple(taught.labels),
            prompt=taught.prompt,
            descriptions=taught.descriptions,
        )
        artifact = artifacts[list(course.tasks).index(task)]
        tensors = read_tensors(self._blobs, artifact.blobs["expert"])
        into.write_bytes(dump_tensors(tensors, {"everlearn": header.model_dump_json()}))

    def _put(self, tensors: dict[str, Tensor]) -> str:
        return self._blobs.put(dump_tensors(tensors))

    def _read(self, state: State) -> tuple[Table, Names]:
        if not state.blobs:
            return Table(
                self._clip.projection, self._clip.embed([]), None, Pins.none(0), {}
            ), Names()
        names = Names.model_validate_json(self._blobs.read(state.blobs["names"]))
        tensors = read_tensors(self._blobs, state.blobs["table"])
        return Table.of_tensors(tensors, len(names.tasks)), names

    def _vocabulary(self) -> Tensor:
        cache = DiskCache(self._settings.cache / "vocabulary", GIB)
        key = fingerprint(self.recipe.revision)
        if (words := cache.get(key)) is None:
            words = self._clip.embed([caption(word, None) for word in self._clip.words()]).numpy()
            cache.put(key, words)
        return torch.from_numpy(words)

    def _without_idle_pins(self, table: Table, names: Names) -> Table:
        pins = table.pins
        if not len(pins.labels):
            return table
        unpinned = replace(table, pins=Pins.none(pins.points.shape[1]))
        scorer = ClassifierPredictor(unpinned, names, self._clip).choice(Query()).scorer
        given = scorer(pins.points).gather(1, pins.labels[:, None])[:, 0]
        return replace(table, pins=pins.select(given < SURE))

    def _diagnostics(self, w: Tensor, tensors: dict[str, Tensor]) -> Diagnostics:
        error = geostack.orthogonality_error(w)
        if not all(tensor.isfinite().all() for tensor in (error, *tensors.values())):
            return Diagnostics(finite=False)
        return Diagnostics(
            orthogonality_error=error.item(),
            max_orthogonality_error=self._method.max_orthogonality_error,
            zone=geostack.zone(error.item()),
            drift=geostack.drift(w),
        )
