from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import normalize

from everlearn.backbones.clip_towers import Projection
from everlearn.methods import anchored, geostack
from everlearn.methods.classifier_presets import ANCHORED, BICLIP, GEOSTACK


def seeded(seed):
    return torch.Generator().manual_seed(seed)


@st.composite
def experts(draw):
    width, generator = draw(st.integers(2, 12)), seeded(draw(st.integers(0, 10_000)))
    deltas = 0.2 * torch.randn(draw(st.integers(1, 5)), width, width, generator=generator)
    return list(torch.eye(width) + deltas.triu())


def test_orthogonality_error_has_its_reference_value():
    w = torch.tensor([[1, 0.2], [0, 1]])
    assert geostack.orthogonality_error(w).item() == pytest.approx(0.14283, abs=1e-5)


@pytest.mark.parametrize(
    ("error", "zone"),
    [(0.0149, "stable"), (0.015, "graceful"), (0.0599, "graceful"), (0.06, "catastrophic")],
)
def test_zones_end_where_the_paper_says(error, zone):
    assert geostack.zone(error) == zone


def test_a_rotation_drifts_without_orthogonality_error():
    turn = torch.tensor([[0.0, 1], [-1, 0]])
    assert geostack.orthogonality_error(turn) == 0
    assert geostack.drift(turn) == pytest.approx(2**0.5)


def test_info_nce_averages_both_directions():
    logits = torch.tensor([[2.0, 0], [1, 0]])
    by_rows, by_columns = 0.126928 + 1.313262, 0.313262 + 0.693147
    expected = (by_rows + by_columns) / 4
    assert geostack.info_nce(logits, torch.eye(2), 1).item() == pytest.approx(expected)


def test_task_arithmetic_adds_what_a_stack_multiplies():
    w = torch.tensor([[2.0, 1], [0, 1]])
    assert geostack.add_deltas([w, w]).tolist() == [[3, 2], [0, 1]]
    assert geostack.stack([w, w]).tolist() == [[4, 3], [0, 1]]


@given(experts())
def test_a_stack_is_upper_triangular(ws):
    assert not geostack.stack(ws).tril(-1).any()


@given(experts())
def test_the_identity_expert_changes_nothing(ws):
    identity = torch.eye(len(ws[0]))
    assert torch.equal(geostack.stack([identity, *ws, identity]), geostack.stack(ws))


@given(experts())
def test_folded_equals_unfolded(ws):
    generator, width = seeded(0), len(ws[0])
    weight, bias, features = (
        torch.randn(*shape, generator=generator) for shape in [(7, width), (width,), (5, 7)]
    )
    projection = Projection(weight, bias)
    unfolded = normalize(projection(features))
    for w in ws:
        unfolded = normalize(unfolded @ w)
    folded = normalize(projection.fold(geostack.stack(ws))(features))
    torch.testing.assert_close(folded, unfolded, atol=1e-4, rtol=0)


def test_the_anchor_charges_only_for_moves_where_text_lives():
    covariance = anchored.text_covariance(torch.tensor([[1.0, 0], [-1, 0]]))
    towards_text, away = torch.tensor([[1.0, 0], [0, 0]]), torch.tensor([[0.0, 1], [0, 0]])
    assert anchored.anchor_penalty(towards_text, covariance, 100) == 100.5
    assert anchored.anchor_penalty(away, covariance, 100) == 0.5


@pytest.fixture
def misaligned():
    """Four labels whose images lie nearer to another label's words than to their own."""
    generator = seeded(0)
    cone = torch.randn(32, generator=generator)
    texts, centres = torch.randn(2, 4, 32, generator=generator)
    labels = torch.arange(64) % 4
    images = centres[labels] + 0.1 * torch.randn(64, 32, generator=generator)
    words = normalize(cone + torch.randn(200, 32, generator=generator))
    texts = normalize(cone + 0.2 * texts)
    return geostack.Alignment(normalize(images), labels, texts, 100, lambda: words)


def train(method, task):
    schedule = replace(method.schedule, epochs=150, learning_rate=5e-3)
    return method.train(task, schedule, seeded(0), lambda _: None)


@pytest.mark.parametrize("method", [GEOSTACK, BICLIP, ANCHORED])
def test_training_aligns_images_with_their_words(method, misaligned):
    def accuracy(w):
        said = (misaligned.images @ w @ misaligned.texts.T).argmax(dim=1)
        return (said == misaligned.labels).float().mean()

    w = train(method, misaligned)
    assert not w.tril(-1).any()
    assert accuracy(w) > accuracy(torch.eye(32)) + 0.2


def test_the_orthogonality_loss_lowers_the_error(misaligned):
    errors = [geostack.orthogonality_error(train(each, misaligned)) for each in (GEOSTACK, BICLIP)]
    assert errors[0] < errors[1]
