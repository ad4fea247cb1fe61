import itertools

import pytest

from tests.learning.studio import QUICK_VQA, Studio


@pytest.fixture
def make_studio(tmp_path, request):
    """Each call gives a model on an empty site of its own."""
    opened, numbers = [], itertools.count()

    def make(kind="classifier", **options):
        backbone = request.getfixturevalue("tiny_clip" if kind == "classifier" else "tiny_blip")
        options = (QUICK_VQA if kind == "vqa" else {}) | options
        opened.append(Studio(tmp_path / f"site{next(numbers)}", kind, backbone, **options))
        return opened[-1]

    yield make
    for studio in opened:
        studio.registry.close()


@pytest.fixture
def studio(make_studio):
    return make_studio()
