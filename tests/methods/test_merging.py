import torch

from everlearn.domain.recipe import Training
from everlearn.methods.merging import magmax, task_arithmetic, ties, trimmed
from everlearn.methods.scot import Layer, consolidated


def merged(merge, *rows):
    vectors = torch.tensor(rows, dtype=torch.float32)
    m = torch.zeros_like(vectors[0])
    for n, t in enumerate(vectors):
        update = merge(Layer(m, t, count=n + 1, earlier=list(vectors[:n])), Training())
        m = consolidated(m, update.target, update.alpha)
    return m.tolist()


def test_task_arithmetic_adds_half_of_each_vector():
    assert merged(task_arithmetic, (2, -4), (6, 2), (0, 2)) == [4, 0]


def test_magmax_takes_each_entry_from_where_it_is_largest():
    assert merged(magmax, (2, -8, 1), (6, 2, 1), (-4, 4, -3)) == [3, -4, -1.5]


def test_trimming_keeps_the_largest_entries():
    assert trimmed(torch.tensor([[1.0, -5], [3, 2]]), 0.5).tolist() == [[0, -5], [3, 0]]


def test_ties_averages_the_large_entries_that_agree_with_the_elected_sign():
    small = (0.1,) * 7
    result = merged(ties, (6, 4, 0.1, *small), (-3, 2, 0.1, *small), (2, 0.1, -5, *small))
    assert result == [4, 3, -5, *(0,) * 7]
