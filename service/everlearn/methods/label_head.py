"""The label head: a linear discriminant for each task, and one more that tells tasks apart.

A task's logits are a·(its discriminant) + b·(CLIP's zero-shot logits). They depend on that task
alone, so no later task can disturb them.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from everlearn.methods.novelty import Neighbourhood
from everlearn.methods.sampling import balancing_weights, ranks_within_labels
from everlearn.methods.statistics import Blocks, Metric, Statistics

FOLDS = 4
SHRINKAGES = (0.6, 0.25, 0.08)
ALLOWANCE = 0.85  # of a fold's noise; the whole task's covariance explains the rest
MISLABELLED = 0.01  # allowed for, or one wrong label could silence a clean discriminant
POOLED_AXES = 64  # what each task lends to the covariance that tells tasks apart
POOLED_IMAGES = 16  # a label; more would let one large task speak for all


@dataclass(frozen=True)
class Tuning:
    """Chosen by leaving training images out. The defaults suit one image a label."""

    shrinkage: float = 0.6  # γ
    discriminant: float = 0.0015  # a
    text: float = 0.5  # b
    # The usual squared distance of an image from its label, as a share of D / γ.
    noise: float = 0.8


@dataclass(frozen=True)
class Discriminant:
    weight: Tensor  # [labels, D]
    bias: Tensor
    centre: Tensor  # [D]; taken off first, since features share most of their length

    @classmethod
    def of(cls, means: Tensor, metric: Metric, shrinkage: float, errors: Tensor) -> "Discriminant":
        """−½ the squared distance to each mean, less the part that all share; equal priors.

        `errors` is how far each mean is expected to be from the truth. Without that allowance a
        label with few images would seem far from everything.
        """
        centre = means.mean(dim=0)
        weight = metric.times_precision(means - centre, shrinkage)
        return cls(weight, (errors - (weight * (means - centre)).sum(dim=1)) / 2, centre)

    def __call__(self, features: Tensor) -> Tensor:
        return (features - self.centre) @ self.weight.T + self.bias


def metric_of(statistics: Statistics, blocks: Blocks) -> Metric:
    return Metric.of(statistics.residuals, statistics.freedom, statistics.variances(blocks))


def task_discriminant(statistics: Statistics, metric: Metric, tuning: Tuning) -> Discriminant:
    errors = _mean_errors(statistics.counts, tuning.noise, len(metric.scale), tuning.shrinkage)
    return Discriminant.of(statistics.means, metric, tuning.shrinkage, errors)


def _mean_errors(counts: Tensor, noise: float, width: int, shrinkage: float) -> Tensor:
    return noise * width / shrinkage / counts.clamp(min=1)


@dataclass(frozen=True)
class Summary:
    """The little of a task that is needed to tell it from the others."""

    statistics: Statistics  # with POOLED_AXES residuals at most
    variances: Tensor
    tuning: Tuning


def router(tasks: Sequence[Summary]) -> tuple[Discriminant, Tuning]:
    """One discriminant over all labels, with a pooled covariance, and its a and b."""
    freedoms = torch.tensor([task.statistics.freedom for task in tasks])
    says = freedoms.minimum(POOLED_IMAGES * torch.tensor([len(t.statistics.counts) for t in tasks]))
    shares = (says + 1) / (says + 1).sum()
    variances = shares @ torch.stack([task.variances for task in tasks])
    discounts = (says / freedoms.clamp(min=1)).sqrt()
    residuals = [d * task.statistics.residuals for d, task in zip(discounts, tasks, strict=True)]
    metric = Metric.of(torch.cat(residuals), says.sum().item(), variances)

    shrinkage = Tuning.shrinkage
    errors = [
        _mean_errors(task.statistics.counts, task.tuning.noise, len(variances), shrinkage)
        * (task.variances / variances).mean()
        for task in tasks
    ]
    means = torch.cat([task.statistics.means for task in tasks])
    # A task's a belongs to its own γ, and a discriminant's size goes as 1 / γ.
    weights = [
        [t.tuning.discriminant * shrinkage / t.tuning.shrinkage, t.tuning.text] for t in tasks
    ]
    a, b = (shares @ torch.tensor(weights).log()).exp().tolist()
    return Discriminant.of(means, metric, shrinkage, torch.cat(errors)), Tuning(shrinkage, a, b)


def tune(
    features: Tensor, labels: Tensor, zero_shot: Tensor, blocks: Blocks, generator: torch.Generator
) -> tuple[Tuning, Tensor]:
    """Cross-validate on training images. Also gives each left-out image's novelty distance."""
    folds = (ranks_within_labels(labels, generator) + labels) % FOLDS
    testable = labels.bincount()[labels] > 1
    trust = _trust(labels.bincount())
    if not testable.any():
        _, (_, text) = _weigh(torch.zeros_like(zero_shot), zero_shot, labels)
        return Tuning(text=text), torch.empty(0)

    logits = torch.zeros(len(SHRINKAGES), *zero_shot.shape)
    noises = torch.zeros(len(SHRINKAGES), len(labels))
    distances = torch.zeros(len(labels))
    for fold in folds[testable].unique():
        out = testable & (folds == fold)
        images = Statistics.of_images(features[~out])
        statistics = Statistics.empty(zero_shot.shape[1], features.shape[1]).add(
            images, labels[~out]
        )
        metric = metric_of(statistics, blocks)
        distances[out] = Neighbourhood.of(statistics, metric).distance(features[out])
        offsets = features[out] - statistics.means[labels[out]]
        inflation = 1 + 1 / statistics.counts[labels[out]]
        for n, shrinkage in enumerate(SHRINKAGES):
            squared = (metric.times_precision(offsets, shrinkage) * offsets).sum(dim=1)
            noises[n, out] = ALLOWANCE * squared / inflation * shrinkage / features.shape[1]
            trial = Tuning(shrinkage, noise=noises[n, out].median().item())
            discriminant = task_discriminant(statistics, metric, trial)
            logits[n, out] = _trust(statistics.counts) * discriminant(features[out])

    trials = [_weigh(each[testable], zero_shot[testable], labels[testable]) for each in logits]
    best = min(range(len(trials)), key=lambda n: trials[n][0])
    noise = noises[best, testable].median().item()
    a, b = trials[best][1]
    return Tuning(SHRINKAGES[best], a * trust, b, noise), distances[testable]


def _trust(counts: Tensor) -> float:
    """How a grows with the images a label; it carries a fold's a over to the whole task."""
    return 1 / (1 / counts[counts > 0] + 1 / 64).mean().item()


def _weigh(discriminant: Tensor, zero_shot: Tensor, labels: Tensor) -> tuple[float, list[float]]:
    """The a and b of least cross-entropy, which makes the probabilities calibrated.

    A prior worth one image keeps them finite when every left-out image is right.
    """
    usual = torch.tensor([Tuning.discriminant, Tuning.text]).log().double()
    logs = usual.clone().requires_grad_()
    parts = torch.stack([discriminant, zero_shot], dim=-1).double()
    weights = balancing_weights(labels).double()
    optimizer = torch.optim.LBFGS([logs], max_iter=40, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimizer.zero_grad()
        likelihood = (-cross_entropy(parts @ logs.exp(), labels, reduction="none")).exp()
        fit = -((1 - MISLABELLED) * likelihood + MISLABELLED / parts.shape[1]).log() @ weights
        total = fit + (logs - usual).square().sum() / 2 / len(labels)
        total.backward()
        return total

    with torch.enable_grad():
        optimizer.step(loss)
        return loss().item(), logs.exp().tolist()
