import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from everlearn.domain.recipe import Training
from everlearn.methods.scot import (
    ALPHA_MAX,
    ALPHA_MIN,
    CAPS,
    Layer,
    consolidated,
    cosine,
    inner,
    scot,
    strengthened,
    weight,
)

PAPER = Training()


def vector(*values):
    return torch.tensor(values, dtype=torch.float32)


@st.composite
def layers(draw):
    """Down to the scale of a small layer's offset, where a careless ε would show."""
    generator = torch.Generator().manual_seed(draw(st.integers(0, 2**32)))
    m, t = torch.randn(2, draw(st.integers(2, 300)), generator=generator)
    scales = st.sampled_from([1e-7, 1e-4, 1, 100])
    depth = draw(st.sampled_from(["late_encoder", "early_decoder", "other"]))
    return Layer(m * draw(scales), t * draw(scales), depth)


@pytest.mark.parametrize(
    ("m", "t", "depth", "s", "alpha", "expected"),
    [
        ((0, 0), (3, 4), "other", 0, 0.265, (0.795, 1.06)),
        ((1, 0), (3, 4), "other", 0.6, 0.376, (1.752, 1.504)),
        ((1, 0), (3, 4), "early_decoder", 0.6, 0.12, (1.24, 0.48)),
        ((1, 0), (-3, 4), "other", -0.6, 0.154, (0.846, 0.616)),
        ((1, 0), (-3, 4), "late_encoder", -0.6, 0.08, (0.92, 0.32)),
    ],
)
def test_reference_values(m, t, depth, s, alpha, expected):
    m, t = vector(*m), vector(*t)
    update = scot(Layer(m, t, depth), PAPER)
    assert cosine(t, m) == pytest.approx(s)
    assert update.alpha == pytest.approx(alpha)
    assert consolidated(m, update.target, update.alpha).tolist() == pytest.approx(expected)


def test_the_weight_follows_the_formula():
    assert weight(0.72) == pytest.approx(0.3982)


@given(layers())
def test_only_a_conflict_is_projected_away(layer):
    update = scot(layer, PAPER)
    assert update.projected == (inner(layer.t, layer.m) < 0)
    if update.projected:
        assert abs(inner(update.target, layer.m)) <= 1e-6 * layer.t.norm() * layer.m.norm()
    else:
        assert torch.equal(update.target, layer.t)


@given(layers(), st.floats(0, 1))
def test_alpha_stays_within_its_bounds(layer, k):
    alpha = scot(layer, PAPER).alpha
    assert ALPHA_MIN <= alpha <= CAPS.get(layer.depth, ALPHA_MAX)
    assert strengthened(alpha, 0) == alpha <= strengthened(alpha, k) <= 1
    assert strengthened(alpha, 1) == pytest.approx(1)


def test_each_component_has_a_switch():
    layer = Layer(vector(1, 0), vector(-3, 4), "late_encoder")
    assert scot(layer, Training(depth_caps=False)).alpha == pytest.approx(0.154)
    assert torch.equal(scot(layer, Training(projection=False)).target, layer.t)


def test_with_no_component_it_is_the_running_mean():
    bare = Training(similarity=False, projection=False, depth_caps=False)
    vectors = torch.randn(4, 5, generator=torch.Generator().manual_seed(0))
    m = torch.zeros(5)
    for count, t in enumerate(vectors, 1):
        update = scot(Layer(m, t, "late_encoder", count), bare)
        m = consolidated(m, update.target, update.alpha)
    torch.testing.assert_close(m, vectors.mean(0))
