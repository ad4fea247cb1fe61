"""Everything besides the plan that decides what a version learns."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from everlearn.domain.record import Record

KindName = Literal["classifier", "vqa"]
Resize = Literal["crop", "pad", "squash"]
# Where a VQA model's tensor lies, for SCoT's caps. A connector counts as late encoder.
Depth = Literal["late_encoder", "early_decoder", "other"]


class Training(Record):
    """A model's `settings`. Where one is None, the method or the backbone chooses."""

    model_config = ConfigDict(extra="forbid")

    image_size: Annotated[int, Field(ge=16, le=2048)] | None = None
    resize: Resize = "squash"
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    epochs: Annotated[int, Field(ge=1, le=1000)] | None = None
    learning_rate: Annotated[float, Field(gt=0, le=1)] | None = None
    batch_size: Annotated[int, Field(ge=1, le=4096)] | None = None

    # Classifiers: the share of known images that are not called `unknown`.
    known_pass_rate: Annotated[float, Field(ge=0.5, le=0.999)] = 0.98

    # VQA. A `lora_rank` of 0 fine-tunes whole.
    replay_size: Annotated[int, Field(ge=0, le=1_000_000)] = 5000
    lora_rank: Annotated[int, Field(ge=0, le=512)] | None = None
    frames: Annotated[int, Field(ge=1, le=64)] = 4
    # SCoT's components C2, C3 and C4.
    similarity: bool = True
    projection: bool = True
    depth_caps: bool = True


class Recipe(Record):
    kind: KindName
    backbone: str
    revision: str
    method: str
    settings: Training  # with `image_size` filled in


class GateRules(Record):
    model_config = ConfigDict(extra="forbid")

    enabled: bool = True
    max_drop: Annotated[float, Field(ge=0, le=100)] = 5
    scope: Literal["all", "task"] = "all"


class BackboneInfo(Record):
    name: str
    kind: KindName
    default: bool = False
    parameters: int
    image_size: int
    licence: str
    speed: str
