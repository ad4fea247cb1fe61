"""Corrections that hold. One image among hundreds barely moves a mean, so it is pinned."""

from dataclasses import dataclass

import torch
from torch import Tensor

from everlearn.methods.novelty import squared_distances
from everlearn.methods.statistics import Blocks, unit_blocks

# Squared distances between unit features. The most, for each block, takes in the same image on
# another runtime or saved again; the least takes in rounding.
MAX_REACH = 0.015
MIN_REACH = 1e-4
PULL = 0.99  # the probability that a pin takes for its label


@dataclass(frozen=True)
class Pins:
    points: Tensor  # [pins, D], as the tower gave them
    labels: Tensor
    reach: Tensor

    @classmethod
    def none(cls, width: int) -> "Pins":
        return cls(torch.zeros(0, width), torch.zeros(0, dtype=torch.long), torch.zeros(0))

    def select(self, keep: Tensor) -> "Pins":
        return Pins(self.points[keep], self.labels[keep], self.reach[keep])

    def hits(self, features: Tensor, blocks: Blocks) -> Tensor:
        """[n, pins]: 1 where an image is within a pin's reach."""
        if not len(self.points):
            return features[:, :0]
        unit = unit_blocks(features, blocks), unit_blocks(self.points, blocks)
        return (squared_distances(*unit) < self.reach).float()


def pull(probabilities: Tensor, votes: Tensor) -> Tensor:
    """`votes` [n, labels] counts the pins that each image hit."""
    total = votes.sum(dim=1, keepdim=True)
    return (1 - PULL * total.clamp(max=1)) * probabilities + PULL * votes / total.clamp(min=1)
