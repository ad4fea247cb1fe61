"""Loads an open_clip folder: its real weights, or an error."""

import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import open_clip
import torch
from open_clip.factory import _find_checkpoint_in_dir
from torch.overrides import TorchFunctionMode

from everlearn.domain.errors import BadInput

CONFIG = "open_clip_config.json"
_INITIALISERS = {"uniform_", "normal_", "kaiming_uniform_", "trunc_normal_", "erfinv_", "clamp_"}

# open_clip warns of random weights in the moment before `load_model` gives it the real ones.
logging.getLogger("open_clip.factory").addFilter(lambda line: "randomly" not in line.getMessage())


class _SkipInitialisation(TorchFunctionMode):
    """Random weights that are about to be replaced need never take time or memory."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func.__name__ in _INITIALISERS:
            return args[0] if args else kwargs["tensor"]
        return func(*args, **(kwargs or {}))


def load_model(folder: Path, image_size: int | None) -> Any:
    """The weights stay mapped from their file, so only those that are used take memory."""
    if not (folder / CONFIG).exists():
        raise BadInput(
            f"A classifier needs an open_clip model, and this backbone has no {CONFIG}.",
            code="unsupported_backbone",
        )
    try:
        with _SkipInitialisation():
            model = open_clip.create_model(
                f"local-dir:{folder}",
                load_weights=False,
                pretrained_text=False,
                force_image_size=image_size,
            )
        model.load_state_dict = partial(model.load_state_dict, assign=True)
        open_clip.load_checkpoint(model, _find_checkpoint_in_dir(folder), strict=True)
        del model.load_state_dict
    except Exception as error:  # a foreign config or file can raise anything
        cause = " ".join(str(error).split())[:300]
        size = f" at image_size {image_size}" if image_size else ""
        raise BadInput(
            f"open_clip cannot load this backbone{size}: {cause}", code="unsupported_backbone"
        ) from error
    return model.float().eval().requires_grad_(False)


def embed_dim(folder: Path) -> int:
    return open_clip.get_model_config(f"local-dir:{folder}")["embed_dim"]


def is_architecture(folder: Path, name: str) -> bool:
    """Whether the folder holds a model like `name`, such as ViT-B/16. Unknown names pass."""
    known = name.replace("/", "-").replace("@336px", "-336")
    if known not in open_clip.list_models():
        return True
    ours, theirs = (open_clip.get_model_config(each) for each in (f"local-dir:{folder}", known))
    keys = ("layers", "width", "patch_size", "timm_model_name")
    return all(ours["vision_cfg"].get(key) == theirs["vision_cfg"].get(key) for key in keys)


def load_tokenizer(folder: Path) -> Any:
    return open_clip.get_tokenizer(f"local-dir:{folder}")


def encode_text(model: Any, tokens: torch.Tensor) -> torch.Tensor:
    """CLIP's own text tower is causal, so cutting the padding off changes nothing but time."""
    causal = type(model) is open_clip.CLIP and model.attn_mask is not None
    if not causal or model.text_pool_type != "argmax":
        return model.encode_text(tokens)
    ends = tokens.argmax(dim=1)
    length = int(ends.max()) + 1
    states = model.token_embedding(tokens[:, :length]) + model.positional_embedding[:length]
    states = model.transformer(states, attn_mask=model.attn_mask[:length, :length])
    pooled, projection = model.ln_final(states[range(len(ends)), ends]), model.text_projection
    return projection(pooled) if callable(projection) else pooled @ projection
