"""Evenly spaced frames of a video clip."""

import io
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any

import av
import numpy as np
from PIL import Image

from everlearn.domain.errors import BadInput
from everlearn.domain.limits import Limits

# Playlists and other containers can name files and URLs; these three hold their own data.
CONTAINERS = {"format_whitelist": "mov,matroska,avi", "protocol_whitelist": "none"}


def read_clip(
    data: bytes, count: int, fit: Callable[[Image.Image], np.ndarray], limits: Limits
) -> list[np.ndarray]:
    """`fit` of the middle frame of each of `count` equal parts of the clip."""
    options: dict[str, Any] = {"max_pixels": str(limits.pixels)}
    try:
        with av.open(
            io.BytesIO(data), "r", container_options=CONTAINERS, options=options
        ) as container:
            streams = [s for s in container.streams.video if s.codec_context is not None]
            if not streams:
                raise _broken("it has no video that can be decoded")
            decoder = streams[0].codec_context
            decoder.thread_count, decoder.options = 1, options
            packets = _packets(container.demux(streams[0]), len(data), limits)
            return [fit(_upright(frame)) for frame in _sample(decoder, packets, count, limits)]
    except (av.FFmpegError, OSError, ValueError, IndexError) as error:
        raise _broken(getattr(error, "strerror", None) or str(error)) from error


def _packets(demuxed: Iterator[av.Packet], room: int, limits: Limits) -> list[av.Packet]:
    """Counting packets needs no decoding, and unlike a header's duration it is always there."""
    packets = []
    for count, packet in enumerate(demuxed):
        limits.check("video_frames", count, "frames in one clip")
        room -= packet.size
        if room < -4 * count:  # Matroska may strip a few bytes from each packet
            raise _broken("its index repeats its data")
        if packet.is_corrupt:
            raise _broken("it is cut short")
        if packet.size:
            packets.append(packet)
    return packets


def _sample(
    decoder: av.VideoCodecContext, packets: Sequence[av.Packet], count: int, limits: Limits
) -> Iterator[av.VideoFrame]:
    """Decode only from the key frame before each wanted frame."""
    shown = [n for n, packet in enumerate(packets) if not packet.is_discard]
    if not shown:
        raise _broken("it has no frames")
    keys = [n for n, packet in enumerate(packets) if packet.is_keyframe] or [0]
    wanted: dict[int, list[int]] = defaultdict(list)  # by key frame, how many frames after it
    for part in range(count):
        rank = (2 * part + 1) * len(shown) // (2 * count)
        key = keys[max(bisect_right(keys, shown[rank]) - 1, 0)]
        wanted[key].append(max(rank - bisect_right(shown, key - 1), 0))

    spent = 0

    def frames_from(key: int) -> Iterator[av.VideoFrame]:
        nonlocal spent
        decoder.flush_buffers()
        for packet in (*packets[key:], None):
            yield from decoder.decode(packet)
            spent += decoder.width * decoder.height
            limits.check("video_pixels", spent, "pixels to decode between a clip's key frames")

    for key, offsets in wanted.items():
        frame, taken = None, 0
        for offset, frame in enumerate(islice(frames_from(key), offsets[-1] + 1)):
            taken += offsets.count(offset)
            yield from [frame] * offsets.count(offset)
        if frame is None:
            raise _broken("its frames cannot be decoded")
        yield from [frame] * (len(offsets) - taken)


def _upright(frame: av.VideoFrame) -> Image.Image:
    return frame.to_image().rotate(frame.rotation, expand=True)


def _broken(cause: str) -> BadInput:
    return BadInput(
        f"The clip cannot be read: {cause}. Send a whole MP4, WebM, MOV or AVI file.",
        code="bad_video",
    )
