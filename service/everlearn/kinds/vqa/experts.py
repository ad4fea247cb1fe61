"""Weights trained elsewhere become a task vector t = θ − θ0, one tensor at a time."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from math import sqrt
from pathlib import Path

import torch
from torch import Tensor

from everlearn.backbones.stock_layout import StockLayout, empty_model
from everlearn.backbones.tensor_files import write_offset
from everlearn.backbones.vlm import Vlm
from everlearn.domain.edits import ExpertOptions
from everlearn.domain.errors import BadInput
from everlearn.domain.kind import ExpertFile
from everlearn.domain.limits import MIB, Limits
from everlearn.domain.plan import Expert
from everlearn.domain.recipe import Recipe
from everlearn.domain.text import some
from everlearn.kinds.checkpoints import Checkpoint, open_checkpoint
from everlearn.kinds.vqa.export import TASK_VECTOR
from everlearn.kinds.vqa.peft_adapters import LoraAdapter
from everlearn.storage import Blobs

# float32 weights, Adam's two moments, and tied tensors written twice.
BYTES_PER_WEIGHT = 16
# Fine-tuned matrices keep a cosine near 1 to θ0; those of another model have one near 0.
LEAST_COSINE = 0.25
# PEFT, torch.compile, DataParallel and Lightning each put a name before a model's own.
_WRAPPER = re.compile(r"(?:base_model\.model|_orig_mod|module|model)\.")
_BUFFERS = (".position_ids", ".inv_freq")  # older releases saved them
_HUB_NAME = re.compile(r"[\w-][\w.-]*/[\w.-]+")


def read_expert(
    vlm: Vlm,
    recipe: Recipe,
    blobs: Blobs,
    file: Path,
    options: ExpertOptions,
    scratch: Path,
    limits: Limits,
) -> ExpertFile:
    layout = StockLayout(empty_model(vlm.folder))
    plausible = MIB + BYTES_PER_WEIGHT * sum(shape.numel() for shape in layout.shapes.values())
    checkpoint = open_checkpoint(file, scratch, min(plausible, limits.inflated_bytes))
    _check_origin(checkpoint, recipe, layout.model_type)
    vector = _TaskVector(checkpoint, vlm, layout)
    touched = _touched(vector, vlm)
    tower = [name for name in vector.names if name not in vlm.shapes]
    if not options.drop_image_tower and (changed := [n for n in tower if vector[n].any()]):
        raise BadInput(
            f"The expert changed the image tower, which stays frozen here: {some(changed)}. "
            "Train it with the tower frozen, or send drop_image_tower=true to leave those out.",
            code="image_tower_changed",
        )
    if not touched:
        raise BadInput(
            "The expert changes nothing outside the image tower. Send the fine-tuned weights.",
            code="bad_checkpoint",
        )
    stored = scratch / "task-vector.safetensors"
    write_offset(stored, {name: vlm.shapes[name] for name in touched}, vector.__getitem__)
    expert = Expert(weights=blobs.put_file(stored), strength=options.strength)
    return ExpertFile(expert, members=checkpoint.members)


class _TaskVector:
    """By the backbone's names, what a checkpoint of any form adds to θ0."""

    def __init__(self, checkpoint: Checkpoint, vlm: Vlm, layout: StockLayout) -> None:
        self._checkpoint, self._vlm, self._layout = checkpoint, vlm, layout
        self._whole: dict[str, list[str]] = defaultdict(list)  # a tied tensor may come twice
        self._adapted: dict[str, set[str]] = defaultdict(set)
        unknown = []
        for stored in checkpoint.shapes:
            module = LoraAdapter.module_of(stored)
            if (name := self._name_of(f"{module}.weight" if module else stored)) is None:
                unknown += [] if stored.endswith(_BUFFERS) else [stored]
            elif module:
                self._adapted[name].add(module)
            else:
                self._whole[name].append(stored)
        if unknown:
            raise _other_backbone(f"This backbone has no tensors named {some(unknown)}")
        self.names = sorted({*self._whole, *self._adapted})

    def __getitem__(self, name: str) -> Tensor:
        anchor = self._vlm.anchor(name).float()
        change = torch.zeros(())
        if name in self._whole:
            change = _agreed(name, self._whole[name], partial(self._difference, name, anchor))
        if name in self._adapted:
            merge = partial(self._adapter.change, weight=anchor + change)
            change = change + _agreed(name, sorted(self._adapted[name]), merge)
        return change

    def _name_of(self, stored: str) -> str | None:
        stored = stored.replace(".base_layer.", ".")
        while (name := self._layout.name_of(stored)) is None and (wrap := _WRAPPER.match(stored)):
            stored = stored[wrap.end() :]
        return name

    def _difference(self, name: str, anchor: Tensor, stored: str) -> Tensor:
        shape = self._checkpoint.shapes[stored]
        resized = name not in self._vlm.shapes and shape != anchor.shape
        if resized and self._exported_tower[name].shape == shape:
            anchor = self._exported_tower[name]
        values = self._checkpoint.tensor(stored, anchor.shape)
        if not values.is_floating_point() or values.itemsize < 2:
            raise BadInput(
                f"Tensor {stored!r} is quantised ({values.dtype}). Save it in 16 or 32 bits.",
                code="bad_checkpoint",
            )
        if self._checkpoint.metadata.get("content") == TASK_VECTOR:
            return values.float()
        # Rounding is no change, whether the model was saved in 16 bits or only loaded so.
        for precision in (torch.float32, torch.bfloat16, torch.float16):
            if torch.equal(values, anchor.to(precision).to(values.dtype)):
                return torch.zeros_like(anchor)
        return values.float() - anchor.to(values.dtype).float()

    @cached_property
    def _adapter(self) -> LoraAdapter:
        return LoraAdapter(self._checkpoint)

    @cached_property
    def _exported_tower(self) -> dict[str, Tensor]:
        """An expert may start from our export, whose positions are resized to our image size."""
        weights = self._vlm.stock()[0].named_parameters()
        return {name: tensor.data for name, tensor in weights if name not in self._vlm.shapes}


def _agreed(name: str, sources: Sequence[str], read: Callable[[str], Tensor]) -> Tensor:
    first = read(sources[0])
    if not all(torch.equal(first, read(other)) for other in sources[1:]):
        raise BadInput(
            f"{some(sources)} differ, and in this backbone they are one tensor, {name!r}. "
            "Train the expert with them tied.",
            code="bad_checkpoint",
        )
    return first


def _touched(vector: _TaskVector, vlm: Vlm) -> list[str]:
    """The tensors that the expert changes, once they are known to be a fine-tuning of θ0."""
    touched, inner, before, after = [], 0.0, 0.0, 0.0
    for name in filter(vlm.shapes.__contains__, vector.names):
        change = vector[name]
        rounded = change.half()
        if not rounded.isfinite().all():
            raise BadInput(
                f"Tensor {name!r} moved by over 65,504, so its training diverged. "
                "Train it again with a lower learning rate.",
                code="not_finite",
            )
        touched += [name] if rounded.any() else []
        if change.ndim > 1:
            anchor = vlm.anchor(name).float().flatten()
            tuned = anchor + change.flatten()
            inner += float(anchor @ tuned)
            before, after = before + float(anchor @ anchor), after + float(tuned @ tuned)
    if inner < LEAST_COSINE * sqrt(before * after):
        cosine = inner / sqrt(before * after)
        raise _other_backbone(f"The expert's weights have a cosine of {cosine:.2f} to this model's")
    return touched


def _check_origin(checkpoint: Checkpoint, recipe: Recipe, model_type: str) -> None:
    """Where the files say what they were trained on. Equal shapes alone do not show it."""
    stated = checkpoint.configs.get("config.json", {}).get("model_type", model_type)
    if stated != model_type:
        raise _other_backbone(f"The expert is a {stated!r:.100} model, not a {model_type!r}")
    notes = checkpoint.metadata
    if notes.get("revision", recipe.revision) != recipe.revision and "content" in notes:
        origin = f"{notes.get('backbone')!r:.200} at revision {notes['revision']!r:.100}"
        raise _other_backbone(f"The expert was exported from {origin}, not {recipe.revision!r}")
    if "adapter_config.json" in checkpoint.configs:
        base = LoraAdapter(checkpoint).config.base_model_name_or_path or ""
        ours = recipe.backbone.removeprefix("hf-hub:").partition("@")[0]
        if all(map(_HUB_NAME.fullmatch, (base, ours))) and base.casefold() != ours.casefold():
            raise BadInput(
                f"The adapter was trained on {base!r:.200}, and this model's backbone is {ours!r}. "
                "If they are the same weights, take base_model_name_or_path out of its config.",
                code="wrong_backbone",
            )


def _other_backbone(cause: str) -> BadInput:
    return BadInput(
        f"{cause}, so it comes from another backbone. Send one fine-tuned from this model's.",
        code="wrong_backbone",
    )
