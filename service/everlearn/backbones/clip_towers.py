"""Where each family of open_clip image tower keeps its projection and its inner layers."""

from dataclasses import dataclass
from typing import Any

import torch
from open_clip.modified_resnet import ModifiedResNet
from open_clip.timm_model import TimmModel
from open_clip.transformer import ResidualAttentionBlock, VisionTransformer
from torch import Tensor, nn
from torch.nn.functional import layer_norm

from everlearn.domain.errors import BadInput

INNER_DEPTHS = (1 / 2, 3 / 4)


@dataclass(frozen=True)
class Projection:
    """x ↦ x·weight + bias."""

    weight: Tensor  # [width, d]
    bias: Tensor  # [d]

    def __call__(self, features: Tensor) -> Tensor:
        return features[:, : len(self.weight)] @ self.weight + self.bias

    def fold(self, w: Tensor) -> "Projection":
        """P·W: the stack costs nothing when served."""
        return Projection(self.weight @ w, self.bias @ w)


def projection_path(visual: Any) -> str | None:
    """The last linear layer's name. SigLIP has none."""
    if isinstance(visual, VisionTransformer):
        return "proj"
    if isinstance(visual, ModifiedResNet):
        return "attnpool.c_proj"
    if not isinstance(visual, TimmModel):
        raise BadInput(
            f"Image towers of the kind {type(visual).__name__} are not supported. "
            "Choose an open_clip model with a ViT, ResNet or timm tower.",
            code="unsupported_backbone",
        )
    names = {module: name for name, module in visual.named_modules()}
    for path in ("head.proj", "head.mlp.fc2"):
        if path in names.values():
            return path
    classifier = visual.trunk.get_classifier()
    return names[classifier] if isinstance(classifier, nn.Linear) else None


def take_projection(visual: Any, embed_dim: int) -> Projection:
    """Remove the projection from the tower, and return it."""
    weight, bias = torch.eye(embed_dim), None
    path = projection_path(visual)
    if path == "proj":
        weight, visual.proj = visual.proj, None
    elif path:
        linear = visual.get_submodule(path)
        weight, bias = linear.weight.T, linear.bias
        visual.set_submodule(path, nn.Identity())
    weight = weight.detach().clone(memory_format=torch.contiguous_format)
    return Projection(weight, torch.zeros(embed_dim) if bias is None else bias.detach().clone())


class FeatureTower(nn.Module):
    """Gives the output before the projection, then the mean patch of two inner layers.

    Inner layers keep texture and colour that the last one gives up for language.
    """

    def __init__(self, visual: Any) -> None:
        super().__init__()
        self.visual = visual

    def forward(self, images: Tensor) -> Tensor:
        return torch.cat(self.parts(images), dim=1)

    def parts(self, images: Tensor) -> list[Tensor]:
        is_vit = isinstance(self.visual, VisionTransformer)
        output, layers = self._vit(images) if is_vit else self._any(images)
        inner = [layers[max(round(depth * len(layers)), 1) - 1] for depth in INNER_DEPTHS]
        return [output, *(layer_norm(patches, patches.shape[-1:]).mean(dim=1) for patches in inner)]

    def _any(self, images: Tensor) -> tuple[Tensor, list[Tensor]]:
        found = self.visual.forward_intermediates(images)
        layers = [layer.flatten(2).transpose(1, 2) for layer in found["image_intermediates"]]
        return found["image_features"], layers

    def _vit(self, images: Tensor) -> tuple[Tensor, list[Tensor]]:
        visual = self.visual
        *blocks, last = visual.transformer.resblocks
        tokens, layers = visual._embeds(images), []
        for block in blocks:
            tokens = block(tokens)
            layers.append(tokens[:, 1:])
        class_token_alone = visual.pool_type == "tok" and visual.attn_pool is None
        if class_token_alone and type(last) is ResidualAttentionBlock:
            normed = last.ln_1(tokens)
            tokens = tokens[:, :1] + last.ls_1(last.attention(normed[:, :1], normed, normed))
            tokens = tokens + last.ls_2(last.mlp(last.ln_2(tokens)))
        else:
            tokens = last(tokens)
        return visual._pool(tokens)[0], [*layers, tokens]
