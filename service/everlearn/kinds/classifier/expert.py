"""A task's expert as it travels between sites: W, and its label statistics if it has any."""

from dataclasses import asdict, dataclass

import torch
from pydantic import ValidationError
from torch import Tensor

from everlearn.backbones.clip import Clip
from everlearn.domain.errors import BadInput
from everlearn.domain.limits import Limits
from everlearn.domain.recipe import Recipe
from everlearn.domain.record import Record
from everlearn.kinds.checkpoints import Checkpoint
from everlearn.methods.label_head import Tuning
from everlearn.methods.statistics import Statistics

FORMAT = "everlearn-classifier-expert-1"
MAX_STRETCH = 100  # no trained W lengthens an embedding by anything near this


class Header(Record):
    """An exported expert's metadata."""

    format: str = FORMAT
    backbone: str
    revision: str
    view: str  # the image size and resize that the statistics were taken at
    labels: tuple[str, ...]
    prompt: str | None = None
    descriptions: dict[str, str] = {}


@dataclass(frozen=True)
class Memory:
    """All that the label head needs of a task."""

    statistics: Statistics
    tuning: Tuning
    left_out: Tensor  # the novelty distances of images that were left out


@dataclass(frozen=True)
class ExpertWeights:
    w: Tensor
    memory: Memory | None

    def tensors(self) -> dict[str, Tensor]:
        if not (memory := self.memory):
            return {"W": self.w}
        tuning = torch.tensor(list(asdict(memory.tuning).values()), dtype=torch.float64)
        return {"W": self.w, "tuning": tuning, "left_out": memory.left_out} | vars(
            memory.statistics
        )

    @classmethod
    def of(cls, tensors: dict[str, Tensor]) -> "ExpertWeights":
        if "means" not in tensors:
            return cls(tensors["W"], None)
        statistics = Statistics(tensors["counts"], tensors["means"], tensors["residuals"])
        tuning = Tuning(*tensors["tuning"].tolist())
        return cls(tensors["W"], Memory(statistics, tuning, tensors["left_out"]))


def view_of(recipe: Recipe) -> str:
    return f"image_size {recipe.settings.image_size}, resize {recipe.settings.resize}"


def read_upload(
    checkpoint: Checkpoint, recipe: Recipe, clip: Clip, limits: Limits
) -> tuple[ExpertWeights, Header | None]:
    """Our own export, the GeoStack authors' layout, or any file with a W."""
    header = _read_header(checkpoint, recipe)
    _check_named_backbone(checkpoint.metadata.get("clip_model"), recipe, clip)
    shape = (len(clip.projection.bias),) * 2
    w = checkpoint.tensor("W", shape).float()
    if "tri_mask" in checkpoint.shapes:
        w = w * checkpoint.tensor("tri_mask", shape).float()
    if w.tril(-1).any():
        raise BadInput(
            "W is not upper triangular, so it cannot be stacked. "
            "Save W times its mask, or save the mask beside it as 'tri_mask'.",
            code="bad_checkpoint",
        )
    if not 1 / MAX_STRETCH < torch.linalg.norm(w) / len(w) ** 0.5 < MAX_STRETCH:
        raise BadInput(
            "W is nowhere near the identity that an expert starts from. Send I + Δ, not Δ.",
            code="bad_checkpoint",
        )
    tensors = {"W": w}
    if header and "means" in checkpoint.shapes:
        tensors |= _read_memory(checkpoint, len(header.labels), sum(clip.blocks), limits)
    return ExpertWeights.of(tensors), header


def _read_header(checkpoint: Checkpoint, recipe: Recipe) -> Header | None:
    if "everlearn" not in checkpoint.metadata:
        return None
    try:
        header = Header.model_validate_json(checkpoint.metadata["everlearn"])
    except ValidationError as error:
        raise BadInput(
            "This is not a classifier's expert, or its metadata is damaged. Export it again.",
            code="bad_checkpoint",
        ) from error
    if header.format != FORMAT:
        raise BadInput(f"The expert's format {header.format!r} needs a newer everlearn.")
    if (header.revision, header.view) != (recipe.revision, view_of(recipe)):
        raise BadInput(
            f"The expert was made on {header.backbone} at {header.revision[:12]} ({header.view}), "
            f"and this model is on {recipe.backbone} at {recipe.revision[:12]} "
            f"({view_of(recipe)}). Upload it to a model like its own.",
            code="wrong_backbone",
        )
    return header


def _check_named_backbone(name: str | None, recipe: Recipe, clip: Clip) -> None:
    """The authors' files name OpenAI's models, of which ViT-B/16 and ViT-B/32 share one shape."""
    if name is not None and not clip.is_architecture(name):
        raise BadInput(
            f"The expert was trained on {name!r}, and this model is on {recipe.backbone}. "
            "Upload it to a model on its own backbone.",
            code="wrong_backbone",
        )


def _read_memory(
    checkpoint: Checkpoint, labels: int, width: int, limits: Limits
) -> dict[str, Tensor]:
    def rows(name: str, most: int) -> int:
        return min((*checkpoint.shapes.get(name, ()), 0)[0], most)

    shapes = {
        "counts": (labels,),
        "means": (labels, width),
        "residuals": (rows("residuals", width), width),
        "left_out": (rows("left_out", limits.entries),),
    }
    tensors = {name: checkpoint.tensor(name, shape).float() for name, shape in shapes.items()}
    tensors["tuning"] = checkpoint.tensor("tuning", (4,)).double()
    counts, tuning = tensors["counts"], tensors["tuning"]
    plausible = (
        counts.sum() > 0
        and (counts >= 0).all()
        and tensors["means"].abs().max() < 1.01  # of unit vectors
        and tensors["residuals"].square().sum() < 4 * counts.sum()
        and ((tuning[:3] > 1e-9) & (tuning[:3] < 1e3)).all()
        and tuning[0] <= 1
        and 0 <= tuning[3] < 1e3
    )
    if not plausible:
        raise BadInput(
            "The expert's label statistics are not ones that images could give. Export it again.",
            code="bad_checkpoint",
        )
    return tensors
