"""Checks each image and clip with the real decoder, a few at a time, and stores the good ones."""

import re
from collections import deque
from collections.abc import Callable
from concurrent.futures import Executor, Future

from PIL import UnidentifiedImageError

from everlearn.datasets.lookalikes import SIDE, signature
from everlearn.datasets.media import pixels
from everlearn.datasets.names import CLIPS, MEDIA, clean, suffix
from everlearn.datasets.rows import Media
from everlearn.domain.errors import EverlearnError
from everlearn.domain.limits import MIB, Limits

OTHER_FILE = "It is not an image, a clip or a manifest of a kind that can be read."
THREADS = 3
# Small files go to a thread in bundles; few bundles wait, so memory stays flat.
BUNDLE_FILES, BUNDLE_BYTES, WAITING_BYTES = 64, 2 * MIB, 32 * MIB

# WebM, AVI, and MP4 or MOV, whose box AVIF and HEIC share.
_CLIP_START = re.compile(
    rb"\x1aE\xdf\xa3|RIFF....AVI |\0...(moov|mdat|wide|ftyp(?!avi|hei|hev|m[is]f))", re.DOTALL
)

Bundle = list[tuple[Media, bytes]]


class Shelf:
    def __init__(self, put: Callable[[bytes], str], pool: Executor, limits: Limits) -> None:
        self.media: list[Media] = []
        self._put, self._pool, self._limits = put, pool, limits
        self._bundle: Bundle = []
        self._bundle_bytes = self._held_bytes = 0
        self._waiting: deque[Future[Bundle]] = deque()

    def add(self, media: Media, data: bytes) -> None:
        """`media` has its digest, or its problem, after `finish`."""
        media.video = suffix(media.name) in CLIPS or bool(_CLIP_START.match(data))
        self.media.append(media)
        self._bundle.append((media, data))
        self._bundle_bytes += len(data)
        self._held_bytes += len(data)
        if len(self._bundle) >= BUNDLE_FILES or self._bundle_bytes >= BUNDLE_BYTES:
            self._send()
            while len(self._waiting) > 2 * THREADS or self._held_bytes > WAITING_BYTES:
                self._store()

    def finish(self) -> None:
        self._send()
        while self._waiting:
            self._store()

    def _send(self) -> None:
        self._waiting.append(self._pool.submit(self._check, self._bundle))
        self._bundle, self._bundle_bytes = [], 0

    def _check(self, bundle: Bundle) -> Bundle:
        for media, data in bundle:
            try:
                frames = pixels(
                    data,
                    video=media.video,
                    size=SIDE,
                    resize="squash",
                    frames=4,
                    limits=self._limits,
                )
                media.signature = signature(frames[0])
            except EverlearnError as error:
                unknown = isinstance(error.__cause__, UnidentifiedImageError)
                other_file = unknown and not media.embedded and suffix(media.name) not in MEDIA
                media.problem = OTHER_FILE if other_file else clean(str(error))
        return bundle

    def _store(self) -> None:
        for media, data in self._waiting.popleft().result():
            self._held_bytes -= len(data)
            if media.problem is None:
                media.digest = self._put(data)
