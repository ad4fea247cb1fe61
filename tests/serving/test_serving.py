import asyncio
import uuid

import pytest

from everlearn.domain.errors import Overloaded
from everlearn.domain.limits import Limits
from everlearn.domain.predictions import Query
from everlearn.domain.versions import Servable
from everlearn.serving import Media, Serving
from everlearn.serving.batching import Batcher
from tests.learning.studio import Studio
from tests.tiny import colour_task, picture


@pytest.fixture(scope="module")
def studio(tmp_path_factory, tiny_clip):
    studio = Studio(tmp_path_factory.mktemp("site"), "classifier", tiny_clip, epochs=2)
    studio.teach("t", colour_task({"old": "red", "blue": "blue"}))
    studio.teach("t", colour_task({"new": "red", "blue": "blue"}), mode="replace")
    return studio


def servable(studio, number):
    state = studio.version(number).state
    return Servable(id=uuid.uuid4(), number=number, recipe=studio.recipe, state=state)


def serving_with(studio, **settings):
    return Serving(studio.settings.model_copy(update=settings), studio.blobs)


def red(seed):
    return Media(picture("red", seed)), Query()


def test_requests_that_share_a_batch_are_each_answered_by_their_own_version(studio):
    async def ask():
        serving, versions = serving_with(studio), [servable(studio, 1), servable(studio, 2)]
        await asyncio.gather(*map(serving.warm, versions))
        return await asyncio.gather(
            *(serving.predict(versions[n % 2], [red(n)]) for n in range(20))
        )

    assert [said.label for (said,) in asyncio.run(ask())] == ["old", "new"] * 10


def test_bad_media_fail_alone_and_results_keep_their_order(studio):
    blue = Media(picture("blue")), Query()
    items = [red(0), (Media(b"not an image"), Query()), blue, (red(0)[0], Query(top_k=1))]
    first, bad, third, again = asyncio.run(serving_with(studio).predict(servable(studio, 1), items))
    assert [(each.label, len(each.top)) for each in (first, third, again)] == [
        ("old", 2),
        ("blue", 2),
        ("old", 1),
    ]
    assert bad.error.message


def test_idle_versions_leave_memory_under_the_cap(studio):
    serving, versions = (
        serving_with(studio, serving_memory_bytes=0),
        [servable(studio, n) for n in (1, 2)],
    )

    async def warm():
        for version in versions:
            await serving.warm(version)

    asyncio.run(warm())
    assert serving.warm_models == {versions[1].id}


def test_overload_is_refused_and_passes(studio):
    async def ask():
        serving = serving_with(studio, limits=Limits(waiting_predictions=2))
        version = servable(studio, 1)
        crowd = [serving.predict(version, [red(n)]) for n in range(3)]
        return await asyncio.gather(*crowd, return_exceptions=True), await serving.predict(
            version, [red(0)]
        )

    crowd, later = asyncio.run(ask())
    assert [isinstance(each, Overloaded) for each in crowd] == [False, False, True]
    assert later[0].label == "old"


def test_an_item_that_breaks_its_batch_fails_alone():
    async def divide():
        batcher = Batcher(lambda items: [6 // item for item in items], 8)
        return await asyncio.gather(*map(batcher.submit, [1, 0, 3]), return_exceptions=True)

    six, error, two = asyncio.run(divide())
    assert (six, type(error), two) == (6, ZeroDivisionError, 2)
