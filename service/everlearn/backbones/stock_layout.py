"""A transformers model's layout without its weights, and the names that files give its tensors."""

from pathlib import Path
from typing import Any

import torch
import transformers
from transformers.conversion_mapping import get_model_conversion_mapping
from transformers.core_model_loading import WeightRenaming, apply_renamings


def empty_model(folder: Path) -> Any:
    """The folder's model on the meta device, where it takes no memory."""
    config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
    # The automatic class for BLIP writes captions.
    blip = config.model_type == "blip"
    with torch.device("meta"):
        if blip:
            return transformers.BlipForQuestionAnswering(config).eval()
        automatic = transformers.AutoModelForImageTextToText
        return automatic.from_config(config, dtype=torch.float32, trust_remote_code=False).eval()


class StockLayout:
    """Files keep the names of older releases, and may hold a tied tensor under any of its names."""

    def __init__(self, model: Any) -> None:
        self.model_type: str = model.config.model_type
        self.shapes = {name: tensor.shape for name, tensor in model.named_parameters()}
        first = {tensor: name for name, tensor in model.named_parameters()}
        every = model.named_parameters(remove_duplicate=False)
        self._names = {name: first[tensor] for name, tensor in every}
        rules = get_model_conversion_mapping(model)
        self._renamings = [rule for rule in rules if isinstance(rule, WeightRenaming)]

    def name_of(self, stored: str) -> str | None:
        """The name in `shapes` of a file's tensor, if the model has it."""
        return self._names.get(stored) or self._names.get(apply_renamings(stored, self._renamings))
