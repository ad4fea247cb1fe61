"""GeoStack (Mantini and Shah, 2026): experts are upper-triangular matrices that multiply.

An expert W = I + Δ turns an image embedding x into normalize(xW).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Literal

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize

GRACEFUL, CATASTROPHIC = 0.015, 0.06


@dataclass(frozen=True)
class Alignment:
    """What an expert is trained on. Embeddings have unit length."""

    images: Tensor  # [n, d]
    labels: Tensor  # [n], rows of `texts`
    texts: Tensor  # [labels, d]
    scale: float  # CLIP's logit scale
    vocabulary: Callable[[], Tensor]  # [words, d]; costly, so made only if a method asks


@dataclass(frozen=True)
class Schedule:
    epochs: int
    learning_rate: float
    batch_size: int


def orthogonality_error(w: Tensor) -> Tensor:
    """OE = ‖WᵀW − I‖ / d."""
    return torch.linalg.norm(w.T @ w - torch.eye(len(w), device=w.device)) / len(w)


def drift(w: Tensor) -> float:
    """How far W moves a typical unit vector. A rotation has drift, and no OE."""
    return torch.linalg.norm(w - torch.eye(len(w))).item() / len(w) ** 0.5


def zone(error: float) -> Literal["stable", "graceful", "catastrophic"]:
    return "stable" if error < GRACEFUL else "graceful" if error < CATASTROPHIC else "catastrophic"


def info_nce(images: Tensor, texts: Tensor, scale: float) -> Tensor:
    """Symmetric, within the batch: row i of `images` belongs with row i of `texts`."""
    logits = scale * images @ texts.T
    pairs = torch.arange(len(logits), device=logits.device)
    return (cross_entropy(logits, pairs) + cross_entropy(logits.T, pairs)) / 2


def stack(experts: Sequence[Tensor]) -> Tensor:
    """W₁W₂…Wₙ."""
    return reduce(torch.matmul, experts)


def add_deltas(experts: Sequence[Tensor]) -> Tensor:
    """Task arithmetic: I + ΣΔ."""
    identity = torch.eye(len(experts[0]))
    return sum((w - identity for w in experts), identity)


def train_geolayer(
    task: Alignment,
    schedule: Schedule,
    generator: torch.Generator,
    progress: Callable[[float], None],
    *,
    orthogonality: float,
) -> Tensor:
    """Minimise (1 − λ)·InfoNCE + λ·OE, where λ is `orthogonality`."""
    weight = torch.eye(task.images.shape[1], device=task.images.device, requires_grad=True)
    optimizer = torch.optim.AdamW([weight], schedule.learning_rate, weight_decay=0.1, fused=True)
    for epoch in range(schedule.epochs):
        for batch in torch.randperm(len(task.images), generator=generator).split(
            schedule.batch_size
        ):
            progress(epoch / schedule.epochs)
            w = weight.triu()
            images, texts = normalize(task.images[batch] @ w), task.texts[task.labels[batch]]
            alignment = info_nce(images, texts, task.scale)
            loss = (1 - orthogonality) * alignment + orthogonality * orthogonality_error(w)
            optimizer.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(weight, 1.0)
            optimizer.step()
    return weight.detach().triu()
