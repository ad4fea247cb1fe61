"""Telling a real difference from the luck of a small sample."""

from collections.abc import Sequence
from math import fsum, hypot, sqrt
from statistics import NormalDist

_Z95 = NormalDist().inv_cdf(0.975)


def beyond_chance(excess: Sequence[float], level: float) -> bool:
    """Whether the sum of `excess` is above zero, with a chance of `level` of a false alarm.

    Each term is one example's paired loss, less what is allowed, times its weight. For terms of
    0 and ±1 this is McNemar's test with the continuity correction.
    """
    if not any(excess):
        return False
    z = (fsum(excess) - max(map(abs, excess))) / hypot(*excess)
    return z > NormalDist().inv_cdf(1 - level)


def enough_to_tell(examples: int, level: float) -> bool:
    """Whether even the loss of every example would be beyond chance."""
    return beyond_chance([1.0] * examples, level)


def wilson_interval(earned: float, examples: int) -> tuple[float, float]:
    """The 95% interval of a share."""
    share, spread = earned / examples, _Z95**2 / examples
    centre = (share + spread / 2) / (1 + spread)
    half = sqrt(spread * share * (1 - share) + spread**2 / 4) / (1 + spread)
    return max(0.0, centre - half), min(1.0, centre + half)
