import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from everlearn.methods import label_head, novelty, sampling
from everlearn.methods.statistics import Statistics, unit_blocks

BLOCKS = (40, 24)


def seeded(seed):
    return torch.Generator().manual_seed(seed)


def draw(counts, seed, noise=1.0):
    """Images around label centres that are the same for every seed."""
    centres = 0.5 * torch.randn(len(counts), 64, generator=seeded(0))
    labels = torch.arange(len(counts)).repeat_interleave(torch.tensor(counts))
    features = 2 + centres[labels] + noise * torch.randn(len(labels), 64, generator=seeded(seed))
    return unit_blocks(features, BLOCKS), labels


def statistics_of(features, labels, size):
    return Statistics.empty(size, 64).add(Statistics.of_images(features), labels)


def fit(counts):
    features, labels = draw(counts, 1)
    silent = torch.zeros(len(labels), len(counts))  # label names that mean nothing
    tuning, left_out = label_head.tune(features, labels, silent, BLOCKS, seeded(0))
    statistics = statistics_of(features, labels, len(counts))
    metric = label_head.metric_of(statistics, BLOCKS)
    discriminant = label_head.task_discriminant(statistics, metric, tuning)
    near = novelty.Neighbourhood.of(statistics, metric)
    return (lambda x: (tuning.discriminant * discriminant(x)).softmax(dim=1)), near, left_out


@given(st.lists(st.integers(1, 40), min_size=1, max_size=4), st.integers(0, 1000))
def test_statistics_add_up_however_the_images_are_divided(counts, seed):
    features, labels = draw(counts, seed)
    first = torch.rand(len(labels), generator=seeded(seed)) < 0.5
    a, b = (statistics_of(features[s], labels[s], len(counts)).compact() for s in (first, ~first))
    total = a.add(b, torch.arange(len(counts))).compact()

    means = torch.stack([features[labels == n].mean(dim=0) for n in range(len(counts))])
    residuals = features - means[labels]
    assert total.counts.tolist() == counts
    torch.testing.assert_close(total.means, means)
    scatter = total.residuals.T @ total.residuals
    torch.testing.assert_close(scatter, residuals.T @ residuals, atol=1e-4, rtol=0)


def test_the_metric_is_the_inverse_of_the_shrunk_covariance():
    metric = label_head.metric_of(statistics_of(*draw([9, 9], 1), 2), BLOCKS)
    shrunk = 0.7 * metric.axes.T @ metric.axes + 0.3 * torch.eye(64)
    covariance = shrunk / metric.scale / metric.scale[:, None]
    product = metric.times_precision(covariance, 0.3)
    torch.testing.assert_close(product, torch.eye(64), atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("counts", "least"),
    [([1, 1, 1], 0.4), ([2, 2, 2], 0.6), ([600, 600, 600], 0.95), ([400, 4, 4], 0.65)],
)
def test_every_label_is_recalled_from_few_many_or_uneven_images(counts, least):
    probabilities, *_ = fit(counts)
    features, labels = draw([300] * 3, 2)
    right = probabilities(features).argmax(dim=1) == labels
    assert right.view(3, -1).float().mean(dim=1).min() > least


def test_confidence_matches_accuracy():
    probabilities, *_ = fit([8] * 30)
    features, labels = draw([100] * 30, 2)
    confidence, said = probabilities(features).max(dim=1)
    accuracy = (said == labels).float().mean()
    assert 0.5 < accuracy < 0.95
    assert abs(confidence.mean() - accuracy) < 0.07


@pytest.mark.parametrize("counts", [[100] * 4, [400]])
def test_known_images_pass_and_strangers_do_not(counts):
    _, near, left_out = fit(counts)
    limit = novelty.threshold(left_out, 0.98)
    known, strangers = (draw([500] * len(counts), 2, noise)[0] for noise in (1, 2.5))
    assert 0.96 < (near.distance(known) <= limit).float().mean() < 0.998
    assert (near.distance(strangers) <= limit).float().mean() < 0.02


def test_too_few_images_give_no_threshold():
    assert novelty.threshold(torch.arange(48.0), 0.98) is None
    assert novelty.threshold(torch.arange(49.0), 0.98) == 48


def test_a_balanced_sample_keeps_the_rare_label_whole():
    labels = torch.tensor([0] * 100 + [1] * 3)
    assert labels[sampling.balanced_sample(labels, 10, seeded(0))].bincount().tolist() == [7, 3]
