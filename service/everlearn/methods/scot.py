"""SCoT: similarity-guided, conflict-aware task consolidation, for one layer at a time.

A layer is one parameter tensor. `m` is the consolidated offset from the pretrained weights, and
`t` the new task's vector: its fine-tuned weights less the pretrained ones.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from everlearn.domain.recipe import Depth, Training

ALPHA_MIN, ALPHA_MAX = 0.08, 0.45
CAPS: dict[Depth, float] = {
    "late_encoder": ALPHA_MIN,
    "early_decoder": 1.5 * ALPHA_MIN,
}
# Only a guard against zero: anything larger leaves small layers with part of their conflict.
EPSILON = 1e-30


@dataclass(frozen=True)
class Layer:
    m: Tensor
    t: Tensor
    depth: Depth = "other"
    count: int = 1  # of the task vectors so far, this one included
    earlier: Sequence[Tensor] = ()  # the other vectors, for methods that ask for them


@dataclass(frozen=True)
class Update:
    """The new offset is (1 − α)·m + α·target."""

    target: Tensor
    alpha: float = 1
    projected: bool = False


def inner(a: Tensor, b: Tensor) -> float:
    # In pieces that fit the cache, since float64 copies of a whole layer cost more than the sum.
    pieces = zip(a.flatten().split(2**16), b.flatten().split(2**16), strict=True)
    return float(sum(x.double() @ y.double() for x, y in pieces))


def cosine(t: Tensor, m: Tensor) -> float:
    """s = ⟨t, m⟩ / (‖t‖‖m‖ + ε)"""
    s = inner(t, m) / ((inner(t, t) * inner(m, m)) ** 0.5 + EPSILON)
    return min(max(s, -1.0), 1.0)


def weight(s: float) -> float:
    """C2: α = α_min + (α_max − α_min)(s + 1)/2"""
    return ALPHA_MIN + (ALPHA_MAX - ALPHA_MIN) * (s + 1) / 2


def without_conflict(t: Tensor, m: Tensor) -> Tensor:
    """C3: t − ⟨t, m⟩ / (‖m‖² + ε) · m"""
    return t - inner(t, m) / (inner(m, m) + EPSILON) * m


def scot(layer: Layer, settings: Training) -> Update:
    s = cosine(layer.t, layer.m)
    alpha = weight(s) if settings.similarity else 1 / layer.count
    if settings.depth_caps and layer.depth in CAPS:
        alpha = min(alpha, CAPS[layer.depth])
    if settings.projection and s < 0:
        return Update(without_conflict(layer.t, layer.m), alpha, projected=True)
    return Update(layer.t, alpha)


def strengthened(alpha: float, k: float) -> float:
    """α + k(1 − α): from the paper's weight at k = 0 to the fine-tuned layer at k = 1."""
    return alpha + k * (1 - alpha)


def consolidated(m: Tensor, target: Tensor, alpha: float) -> Tensor:
    return torch.lerp(m, target, alpha)
