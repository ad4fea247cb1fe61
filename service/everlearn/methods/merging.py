"""The baselines' ways to merge a task vector, one layer at a time."""

import torch
from torch import Tensor

from everlearn.domain.recipe import Training
from everlearn.methods.scot import Layer, Update

SCALE = 0.5  # λ, by which task arithmetic and MagMax shrink what they add
TIES_DENSITY = 0.2


def overwrite(layer: Layer, settings: Training) -> Update:
    """No merging: the fine-tuned weights are the model."""
    return Update(layer.t)


def task_arithmetic(layer: Layer, settings: Training) -> Update:
    """λ·Σt (Ilharco et al., 2023)."""
    return Update(layer.m + SCALE * layer.t)


def magmax(layer: Layer, settings: Training) -> Update:
    """Each entry comes from the vector in which it is largest, times λ (Marczak et al., 2024)."""
    scaled = SCALE * layer.t
    return Update(torch.where(scaled.abs() > layer.m.abs(), scaled, layer.m))


def ties(layer: Layer, settings: Training) -> Update:
    """Trim each vector, elect each entry's sign, and average what agrees (Yadav et al., 2023)."""
    vectors = torch.stack([trimmed(t, TIES_DENSITY) for t in (*layer.earlier, layer.t)])
    agreeing = vectors * vectors.sum(0).sign() > 0
    return Update((vectors * agreeing).sum(0) / agreeing.sum(0).clamp(min=1))


def trimmed(t: Tensor, density: float) -> Tensor:
    """Only the largest `density` of the entries."""
    kept = max(1, round(density * t.numel()))
    threshold = t.abs().flatten().kthvalue(t.numel() - kept + 1).values
    return t * (t.abs() >= threshold)
