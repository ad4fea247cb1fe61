"""Still images, in RGB, as a person sees them."""

import io
import threading
from collections.abc import Callable
from contextlib import nullcontext, suppress
from functools import cache

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from everlearn.domain.errors import BadInput, EverlearnError, TooLarge
from everlearn.domain.limits import Limits

FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "PPM", "TIFF", "AVIF")
HEIC_BRANDS = (b"ftypheic", b"ftypheix", b"ftyphevc", b"ftypheim", b"ftypheis", b"ftypmif1")
LONGEST_SIDE = 65_535

# Huge images take turns, so that memory does not grow with the number of threads.
HUGE = 16_000_000
_huge_turn = threading.Lock()


def read_image(
    data: bytes, size: int, fit: Callable[[Image.Image], np.ndarray], limits: Limits
) -> np.ndarray:
    """`fit` of the upright RGB image, decoded with enough detail for a square of `size`."""
    try:
        image = _open(data, limits)
        image.draft(None, (2 * size, 2 * size))
        with _huge_turn if image.width * image.height > HUGE else nullcontext(), image:
            image.load()
            with suppress(Exception):  # cameras write broken EXIF beside good pixels
                ImageOps.exif_transpose(image, in_place=True)
            return fit(_rgb(image))
    except EverlearnError:
        raise
    except Image.DecompressionBombError as error:
        raise TooLarge(f"The image has over {limits.pixels:,} pixels. Shrink it.") from error
    except UnidentifiedImageError as error:
        raise BadInput(
            "This is not a JPEG, PNG, WebP, TIFF, BMP, GIF, PPM, AVIF or HEIC image. "
            "Save it as one of those.",
            code="bad_image",
        ) from error
    except Exception as error:  # Pillow's parsers raise many classes on damaged files.
        raise BadInput(
            f"The image is damaged ({error}). Save it again.", code="bad_image"
        ) from error


def _open(data: bytes, limits: Limits) -> Image.Image:
    # Pillow's own guard stays on, but must not be the stricter of the two.
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS or 0, limits.pixels)
    heic = data[4:12] in HEIC_BRANDS and b"avif" not in data[12:32]
    image = Image.open(io.BytesIO(data), formats=_heic_formats() if heic else FORMATS)
    limits.check("pixels", image.width * image.height, "pixels in one image")
    if max(image.size) > LONGEST_SIDE:
        raise TooLarge(f"A side of the image is over {LONGEST_SIDE:,} pixels long. Shrink it.")
    return image


@cache
def _heic_formats() -> tuple[str]:
    try:
        import pillow_heif
    except ImportError as error:
        raise BadInput(
            "HEIC images need the `heic` extra on the server. Install it, or send a JPEG.",
            code="bad_image",
        ) from error
    pillow_heif.register_heif_opener()
    return ("HEIF",)


def _rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        image = _eight_bit(image)
    elif image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        image = _as_printed(image, profile)
    if image.has_transparency_data:
        image = image.convert("RGBA")
        page = Image.new("RGB", image.size, "white")
        page.paste(image, mask=image)
        return page
    return image if image.mode == "RGB" else image.convert("RGB")


def _as_printed(image: Image.Image, profile: bytes) -> Image.Image:
    from PIL import ImageCms

    try:
        screen = ImageCms.createProfile("sRGB")
        shown = ImageCms.profileToProfile(image, io.BytesIO(profile), screen, outputMode="RGB")
    except ImageCms.PyCMSError:  # viewers pass over a bad profile too
        return image
    return shown or image


def _eight_bit(image: Image.Image) -> Image.Image:
    """Deep grey, scaled by its usual full range: cameras put 12 bits into 16-bit files."""
    values = np.nan_to_num(np.array(image, np.float32), copy=False, posinf=0, neginf=0)
    black, peak = min(float(values.min()), 0), float(values.max())
    whites = (1, 255, 4095, 65535) if black == 0 else ()
    white = next((white for white in whites if peak <= white), peak)
    scale = 255 / (white - black or 1)
    values *= scale
    values += 0.5 - black * scale
    return Image.fromarray(values.astype(np.uint8))
