"""What a task remembers of its images: statistics that add up, and the metric that they give."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import normalize

Blocks = tuple[int, ...]  # the widths of a feature's parts: the tower's output, then inner layers

# With one image a label the scatter is zero. Two imagined images a task stand in, whose variance
# is half of that between the labels, plus a ridge for a task with one label.
PRIOR_IMAGES = 2
RIDGE = 1e-3


def unit_blocks(features: Tensor, blocks: Blocks) -> Tensor:
    return torch.cat([normalize(part) for part in features.split(list(blocks), dim=1)], dim=1)


@dataclass(frozen=True)
class Statistics:
    counts: Tensor  # [labels]
    means: Tensor  # [labels, D]
    residuals: Tensor  # [r, D]; RᵀR is the scatter about the means

    @classmethod
    def of_images(cls, features: Tensor) -> "Statistics":
        """Each image as a label of its own, ready to be added."""
        return cls(torch.ones(len(features)), features, features[:0])

    @classmethod
    def empty(cls, labels: int, width: int) -> "Statistics":
        return cls(torch.zeros(labels), torch.zeros(labels, width), torch.zeros(0, width))

    def add(self, other: "Statistics", labels: Tensor) -> "Statistics":
        """Exact. Row i of `other` joins this one's label `labels[i]`."""
        counts = self.counts.index_add(0, labels, other.counts)
        sums = (self.counts[:, None] * self.means).index_add(
            0, labels, other.counts[:, None] * other.means
        )
        means = sums / counts.clamp(min=1)[:, None]
        # Moving a group to the new mean adds count·(shift)² to the scatter.
        ours = (self.counts.sqrt()[:, None] * (self.means - means))[self.counts > 0]
        theirs = other.counts.sqrt()[:, None] * (other.means - means[labels])
        return Statistics(counts, means, torch.cat([self.residuals, other.residuals, ours, theirs]))

    def compact(self) -> "Statistics":
        """The same scatter as principal axes: at most D rows, of which none is an image's."""
        return Statistics(self.counts, self.means, principal_axes(self.residuals))

    @property
    def freedom(self) -> float:
        return (self.counts - 1).clamp(min=0).sum().item()

    def variances(self, blocks: Blocks) -> Tensor:
        """[D]: the variance within labels, averaged over each block."""
        widths = torch.tensor(blocks)
        between = self.means[self.counts > 0].var(dim=0, correction=0)
        total = self.residuals.square().sum(dim=0) + PRIOR_IMAGES * between / 2
        sums = torch.stack([part.sum() for part in total.split(list(blocks))]) + RIDGE
        return (sums / widths / (self.freedom + PRIOR_IMAGES)).repeat_interleave(widths)


def principal_axes(rows: Tensor) -> Tensor:
    """Orthogonal rows, longest first, with the same RᵀR."""
    if len(rows) <= rows.shape[1]:
        return torch.linalg.eigh(_gram(rows)).eigenvectors.flip(1).T.float() @ rows
    values, vectors = torch.linalg.eigh(_gram(rows.T))
    return (vectors * values.clamp(min=0).sqrt()).flip(1).T.float().contiguous()


def _gram(rows: Tensor) -> Tensor:
    # In float32, eigh can fail to converge on the repeated zeros of a small task.
    return (rows @ rows.T).double()


@dataclass(frozen=True)
class Metric:
    """Mahalanobis distance under (1 − γ)Σ + γI, once each block is scaled to unit variance."""

    scale: Tensor  # [D]
    axes: Tensor  # [r, D]; Σ = AᵀA

    @classmethod
    def of(cls, residuals: Tensor, freedom: float, variances: Tensor) -> "Metric":
        scale = variances.rsqrt()
        return cls(scale, principal_axes(residuals * scale) / (freedom + PRIOR_IMAGES) ** 0.5)

    def damping(self, shrinkage: float) -> Tensor:
        """K, for which γ times the precision is I − KᵀK (Woodbury's identity)."""
        variances = self.axes.square().sum(dim=1, keepdim=True)
        return self.axes * ((1 - shrinkage) / ((1 - shrinkage) * variances + shrinkage)).sqrt()

    def times_precision(self, rows: Tensor, shrinkage: float) -> Tensor:
        scaled, damping = rows * self.scale, self.damping(shrinkage)
        return (scaled - scaled @ damping.T @ damping) * self.scale / shrinkage
