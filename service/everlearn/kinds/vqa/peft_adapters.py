"""PEFT's LoRA adapters, read as the change that merging each would make to its weight."""

import re
from collections.abc import Mapping
from math import sqrt
from typing import Any, Literal

import torch
from pydantic import ValidationError
from torch import Tensor

from everlearn.domain.errors import BadInput
from everlearn.domain.record import Record
from everlearn.kinds.checkpoints import Checkpoint

_FACTOR = re.compile(r"(.+)\.lora_(?:[AB]\.weight|embedding_[AB]|magnitude_vector)")
_MERGE = "Merge it with merge_and_unload() and send the save_pretrained folder."
# With these, the factors are not simply added to the pretrained weights.
_VARIANTS = (
    *("alora_invocation_tokens", "arrow_config", "fan_in_fan_out", "kasa_config"),
    *("layer_replication", "lora_bias", "target_parameters", "trainable_token_indices"),
    *("use_bdlora", "use_qalora"),
)
MAX_RANK = 4096


class _Config(Record):
    peft_type: Literal["LORA"]
    # The other ways to start, such as PiSSA, move a part of the pretrained weights into A and B.
    init_lora_weights: bool | Literal["gaussian", "eva", "orthogonal"] = True
    lora_alpha: float
    alpha_pattern: dict[str, float] | None = None
    use_rslora: bool = False
    use_dora: bool = False
    base_model_name_or_path: str | None = None


class LoraAdapter:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self._checkpoint = checkpoint
        self.config = _read_config(checkpoint.configs.get("adapter_config.json"))

    @staticmethod
    def module_of(stored: str) -> str | None:
        """The module that a file's tensor adapts, unless it is an ordinary tensor."""
        factor = _FACTOR.fullmatch(stored)
        return factor[1] if factor else None

    def change(self, module: str, weight: Tensor) -> Tensor:
        """(α / r)·BA; under DoRA, each row of the sum is then scaled to its learned length."""
        rows, columns = len(weight), weight[0].numel()
        if f"{module}.lora_embedding_A" in self._checkpoint.shapes:
            names = f"{module}.lora_embedding_A", f"{module}.lora_embedding_B"
            return self._product(module, *names, (columns, rows)).T
        if weight.ndim != 2:
            raise _unreadable(f"It adapts {module!r}, which is not a linear layer.")
        names = f"{module}.lora_A.weight", f"{module}.lora_B.weight"
        change = self._product(module, *names, (rows, columns))
        if not self.config.use_dora:
            return change
        lengths = self._checkpoint.tensor(f"{module}.lora_magnitude_vector", [rows]).float()
        merged = weight + change
        return merged * (lengths / torch.linalg.norm(merged, dim=1))[:, None] - weight

    def _product(self, module: str, down: str, up: str, shape: tuple[int, int]) -> Tensor:
        rank = (self._checkpoint.shapes.get(down) or (1,))[0]
        if not 0 < rank <= MAX_RANK:
            raise BadInput(
                f"Tensor {down!r} has rank {rank:,}. Train with a rank from 1 to {MAX_RANK:,}.",
                code="absurd_size",
            )
        a = self._checkpoint.tensor(down, (rank, shape[1])).float()
        b = self._checkpoint.tensor(up, (shape[0], rank)).float()
        return b @ a * (self._alpha(module) / (sqrt(rank) if self.config.use_rslora else rank))

    def _alpha(self, module: str) -> float:
        for ending, alpha in (self.config.alpha_pattern or {}).items():
            if module.endswith(f".{ending}"):
                return alpha
        return self.config.lora_alpha


def _read_config(stated: Mapping[str, Any] | None) -> _Config:
    if stated is None:
        raise BadInput(
            "These are LoRA factors without their adapter_config.json, which holds their scale. "
            "Zip the adapter's whole folder.",
            code="bad_checkpoint",
        )
    try:
        config = _Config.model_validate(stated)
    except ValidationError as error:
        field = str(error.errors()[0]["loc"][0])
        raise _unreadable(f"Its {field} is {stated.get(field)!r:.100}.") from error
    if variants := [name for name in _VARIANTS if stated.get(name)]:
        raise _unreadable(f"It uses {', '.join(variants)}.")
    # PEFT reads these as regular expressions, and one from a stranger could run for ever.
    if not all(re.fullmatch(r"[\w.]+", ending) for ending in config.alpha_pattern or ()):
        raise _unreadable("Its alpha_pattern holds more than the ends of module names.")
    return config


def _unreadable(cause: str) -> BadInput:
    return BadInput(f"This adapter is not plain LoRA. {cause} {_MERGE}", code="bad_checkpoint")
