"""Treating labels alike, however many examples each has."""

import torch
from torch import Tensor


def ranks_within_labels(labels: Tensor, generator: torch.Generator) -> Tensor:
    """Each example's place, from 0, in a shuffle of those that share its label."""
    shuffled = torch.randperm(len(labels), generator=generator)
    order = shuffled[labels[shuffled].argsort(stable=True)]
    ranks = torch.empty_like(labels)
    ranks[order] = torch.arange(len(labels)) - torch.searchsorted(labels[order], labels[order])
    return ranks


def balanced_sample(labels: Tensor, size: int, generator: torch.Generator) -> Tensor:
    """Up to `size` indices, taken from each label in turn."""
    ranks = ranks_within_labels(labels, generator)
    return (ranks + torch.rand(len(labels), generator=generator)).argsort()[:size].sort().values


def balancing_weights(labels: Tensor) -> Tensor:
    """Weights that sum to 1, and to the same for each label."""
    weights = 1 / labels.bincount()[labels]
    return weights / weights.sum()
