"""How unlike a task's images an image is: its distance to the nearest label."""

from dataclasses import dataclass

import torch
from torch import Tensor

from everlearn.methods.statistics import Metric, Statistics

AXES = 32
SHRINKAGE = 0.6


@dataclass(frozen=True)
class Neighbourhood:
    means: Tensor  # [labels, D]
    counts: Tensor
    scale: Tensor  # [D]
    damping: Tensor  # [AXES, D]

    @classmethod
    def of(cls, statistics: Statistics, metric: Metric) -> "Neighbourhood":
        seen = statistics.counts > 0
        damping = metric.damping(SHRINKAGE)[:AXES]
        return cls(statistics.means[seen], statistics.counts[seen], metric.scale, damping)

    def distance(self, features: Tensor) -> Tensor:
        centre = self.means.mean(dim=0)
        images, means = (features - centre) * self.scale, (self.means - centre) * self.scale
        damped = squared_distances(images @ self.damping.T, means @ self.damping.T)
        # A mean of few images is itself off, which lengthens every distance to it.
        distances = (squared_distances(images, means) - damped) / (1 + 1 / self.counts)
        return distances.amin(dim=1).clamp(min=0)


def squared_distances(a: Tensor, b: Tensor) -> Tensor:
    return a.square().sum(dim=1, keepdim=True) - 2 * a @ b.T + b.square().sum(dim=1)


def threshold(left_out: Tensor, pass_rate: float) -> float | None:
    """The distance that a new known image stays under with that probability, if enough tell."""
    place = (len(left_out) + 1) * pass_rate
    if place > len(left_out) + 1e-9:
        return None
    quantile = (place - 1) / max(len(left_out) - 1, 1)
    return max(torch.quantile(left_out, min(quantile, 1)).item(), 1e-6)
