"""The one decoder for training, serving and thumbnails: bytes in, what the model sees out."""

from functools import partial

import numpy as np
from PIL import Image

from everlearn.datasets.images import read_image
from everlearn.domain.limits import Limits
from everlearn.domain.recipe import Resize


def pixels(
    data: bytes, *, video: bool, size: int, resize: Resize, frames: int, limits: Limits
) -> np.ndarray:
    """uint8 [frames, size, size, 3] for a clip, [1, size, size, 3] for an image."""
    limits.check("media_bytes", len(data), "bytes in one image or clip")
    fit = partial(_square, size=size, resize=resize)
    if video:
        from everlearn.datasets.clips import read_clip

        return np.stack(read_clip(data, frames, fit, limits))
    return np.stack([read_image(data, size, fit, limits)])


def _square(image: Image.Image, size: int, resize: Resize) -> np.ndarray:
    width, height = image.size
    scaled = partial(image.resize, resample=Image.Resampling.BICUBIC, reducing_gap=3)
    if resize == "squash":
        return np.asarray(scaled((size, size)))
    if resize == "crop":
        side = min(width, height)
        left, top = round((width - side) / 2), round((height - side) / 2)
        return np.asarray(scaled((size, size), box=(left, top, left + side, top + side)))
    width, height = (max(1, round(side * size / max(image.size))) for side in image.size)
    canvas = Image.new("RGB", (size, size))
    canvas.paste(scaled((width, height)), ((size - width) // 2, (size - height) // 2))
    return np.asarray(canvas)
