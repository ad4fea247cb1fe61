import shutil

import numpy as np
import pytest

from everlearn.domain.plan import Example
from everlearn.domain.recipe import Training
from everlearn.features import Features
from everlearn.features.cache import DiskCache
from everlearn.kinds import open_kind, pin_recipe
from tests.tiny import picture


@pytest.fixture
def kind_with(tiny_clip, settings, blobs):
    def make(**training):
        recipe = pin_recipe("classifier", tiny_clip, None, Training(**training))
        return open_kind(recipe, settings, blobs)

    return make


@pytest.fixture
def examples(blobs):
    return [Example(media=blobs.put(picture("red", n % 10)), target="red") for n in range(15)]


def test_each_image_is_encoded_once_for_each_preprocessing(kind_with, examples, settings, blobs):
    def encoded(**training):
        return Features(settings, blobs).fill(kind_with(**training), examples)

    assert [encoded(), encoded(), encoded(seed=1)] == [10, 0, 0]
    assert [encoded(resize="pad"), encoded(image_size=48)] == [10, 10]


def test_a_deleted_or_damaged_cache_loses_nothing(kind_with, examples, settings, blobs):
    kind = kind_with()
    first = Features(settings, blobs).of(kind, examples)
    for file in (settings.cache / "features").glob("*/*"):
        file.write_bytes(file.read_bytes()[:100])
    np.testing.assert_array_equal(Features(settings, blobs).of(kind, examples), first)
    shutil.rmtree(settings.cache)
    np.testing.assert_array_equal(Features(settings, blobs).of(kind, examples), first)


def test_the_cache_stays_under_its_cap_and_keeps_the_newest(tmp_path):
    cache = DiskCache(tmp_path, 200_000)
    for n in range(100):
        cache.put(f"{n:03}", np.full(2000, n, np.float32))
    assert sum(file.stat().st_size for file in tmp_path.glob("*/*")) <= 200_000
    assert cache.get("000") is None
    assert cache.get("099")[0] == 99
