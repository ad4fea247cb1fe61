"""BLIP's frozen image tower, at any image size."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import BlipVisionConfig, BlipVisionModel


class BlipTower(nn.Module):
    def __init__(self, config: BlipVisionConfig, weights: Mapping[str, Tensor], size: int) -> None:
        super().__init__()
        with torch.device("meta"):
            self.vision: Any = BlipVisionModel(config)
        own = {name: weights[f"vision_model.{name}"].float() for name in self.vision.state_dict()}
        self.vision.load_state_dict(own, assign=True)
        resize_positions(self.vision.embeddings, size)
        self.heads = config.num_attention_heads
        self.eval().requires_grad_(False)

    def forward(self, pixels: Tensor) -> Tensor:
        """[n, 3, size, size] to [n, patches + 1, width]. The stock pass has no fused attention."""
        x = self.vision.embeddings(pixels)
        for layer in self.vision.encoder.layers:
            joined = layer.self_attn.qkv(layer.layer_norm1(x)).unflatten(2, (3, self.heads, -1))
            mixed = functional.scaled_dot_product_attention(*joined.permute(2, 0, 3, 1, 4))
            x = x + layer.self_attn.projection(mixed.transpose(1, 2).flatten(2))
            x = x + layer.mlp(layer.layer_norm2(x))
        return self.vision.post_layernorm(x)


def resize_positions(embeddings: Any, size: int) -> None:
    positions = 1 + (size // embeddings.patch_size) ** 2
    like = torch.empty(1, positions, embeddings.embed_dim)
    resized = embeddings.interpolate_pos_encoding(like, size, size)
    embeddings.position_embedding = nn.Parameter(resized.detach().contiguous())
