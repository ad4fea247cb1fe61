import pytest

from tests.kinds.vqa.classroom import Classroom


@pytest.fixture
def classroom(tiny_blip, settings, blobs):
    return lambda method=None, **training: Classroom(tiny_blip, settings, blobs, method, **training)
