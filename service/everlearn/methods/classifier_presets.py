"""Classifier methods. A package adds one by naming a `ClassifierMethod` in an entry point."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import torch
from torch import Tensor

from everlearn.methods import geostack
from everlearn.methods.anchored import train_anchored
from everlearn.methods.geostack import Alignment, Schedule


@dataclass(frozen=True)
class ClassifierMethod:
    train: Callable[[Alignment, Schedule, torch.Generator, Callable[[float], None]], Tensor]
    schedule: Schedule
    compose: Callable[[Sequence[Tensor]], Tensor] = geostack.stack
    label_head: bool = False
    max_orthogonality_error: float | None = None  # where the gate holds a version back


ANCHORED = ClassifierMethod(
    train=partial(train_anchored, anchor=400),
    schedule=Schedule(epochs=120, learning_rate=1e-3, batch_size=256),
    label_head=True,
)
GEOSTACK = ClassifierMethod(
    train=partial(geostack.train_geolayer, orthogonality=0.99),
    schedule=Schedule(epochs=20, learning_rate=2e-3, batch_size=64),
    max_orthogonality_error=geostack.CATASTROPHIC,
)
BICLIP = replace(GEOSTACK, train=partial(geostack.train_geolayer, orthogonality=0))
TASK_ARITHMETIC = replace(GEOSTACK, compose=geostack.add_deltas)
