"""All that differs between decoder-only architectures. Another one is another class here."""

from typing import Any, Protocol

import torch
from PIL.Image import Resampling
from torch import Tensor, nn

from everlearn.domain.errors import BadInput


class Family(Protocol):
    tower: str  # the paths of two modules of the transformers model
    connector: str

    def check_size(self, config: Any, size: int) -> None: ...

    def fit_processor(self, processor: Any, config: Any, size: int) -> None:
        """Make the processor squash each image into one tile of this size."""

    def features(self, tower: nn.Module, config: Any, pixels: Tensor) -> Tensor:
        """What the connector takes: [n, 3, size, size] to [n, patches, width]."""


class Idefics3:
    """SmolVLM and Idefics3. The connector folds each square of patches into one token."""

    tower = "model.vision_model"
    connector = "model.connector"

    def check_size(self, config: Any, size: int) -> None:
        step, most = _token_side(config), config.vision_config.image_size
        if size % step or size > most:
            raise BadInput(
                f"image_size {size} does not suit this backbone. "
                f"Choose a multiple of {step}, up to {most}."
            )

    def fit_processor(self, processor: Any, config: Any, size: int) -> None:
        processor.image_seq_len = (size // _token_side(config)) ** 2
        images = processor.image_processor
        images.do_resize = images.do_image_splitting = False
        images.max_image_size = {"longest_edge": size}
        images.resample = Resampling.BICUBIC

    def features(self, tower: nn.Module, config: Any, pixels: Tensor) -> Tensor:
        return tower(pixels).last_hidden_state


class Llava:
    tower = "model.vision_tower"
    connector = "model.multi_modal_projector"

    def check_size(self, config: Any, size: int) -> None:
        if config.vision_config.model_type not in ("clip_vision_model", "siglip_vision_model"):
            raise BadInput(
                f"This LLaVA's image tower is a {config.vision_config.model_type!r}. "
                "Choose one with a CLIP or SigLIP tower.",
                code="unsupported_backbone",
            )
        if size != config.vision_config.image_size:
            raise BadInput(
                f"This backbone sees images of {config.vision_config.image_size} px only. "
                "Leave image_size out."
            )

    def fit_processor(self, processor: Any, config: Any, size: int) -> None:
        # Folders saved before transformers 4.47 leave these three out.
        processor.patch_size = config.vision_config.patch_size
        processor.vision_feature_select_strategy = config.vision_feature_select_strategy
        has_class_token = config.vision_config.model_type == "clip_vision_model"
        processor.num_additional_image_tokens = int(has_class_token)
        images = processor.image_processor
        images.size = {"height": size, "width": size}
        images.do_center_crop = images.do_pad = False
        images.resample = Resampling.BICUBIC

    def features(self, tower: nn.Module, config: Any, pixels: Tensor) -> Tensor:
        states = tower(pixels, output_hidden_states=True).hidden_states
        layer = config.vision_feature_layer
        chosen = torch.cat([states[n] for n in ([layer] if isinstance(layer, int) else layer)], -1)
        return chosen[:, 1:] if config.vision_feature_select_strategy == "default" else chosen


FAMILIES: dict[str, Family] = {"idefics3": Idefics3(), "llava": Llava()}


def _token_side(config: Any) -> int:
    return config.vision_config.patch_size * config.scale_factor
