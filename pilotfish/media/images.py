"""Photos and frames as upright 8-bit RGB, however they were saved."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from pilotfish.errors import InputError
from pilotfish.utils.files import atomic_path

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp")
UNREAD_SUFFIXES = (".heic", ".heif", ".dng", ".arw", ".cr2", ".cr3", ".nef", ".orf", ".rw2")


@contextmanager
def open_image(path: Path) -> Iterator[Image.Image]:
    """Open an image with Pillow. A failure, also while decoding in the block, names the file."""
    try:
        with Image.open(path) as image:
            yield image
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(
            f"{path} cannot be read as an image ({error}). Replace or remove it."
        ) from error


def read_image(path: Path) -> np.ndarray:
    """Return uint8 RGB of shape (height, width, 3), turned as its EXIF says. Alpha is dropped."""
    with open_image(path) as image:
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode == "F":
            raise InputError(f"{path} holds floating-point values. Save it in 8 or 16 bits.")
        if image.mode.startswith("I"):  # 16-bit grey, which Pillow would clip rather than scale
            levels = np.asarray(image).clip(0, 2**16 - 1)
            # Industrial cameras store 10 or 12 bits in such files, which would come out black.
            bits = next(bits for bits in (8, 10, 12, 16) if levels.max() < 2**bits)
            return np.dstack([(levels >> bits - 8).astype(np.uint8)] * 3)
        return np.array(image.convert("RGB"))


def image_size(path: Path) -> tuple[int, int]:
    """Return the upright (width, height), from the header alone."""
    with open_image(path) as image:
        # PNG's own getexif decodes every pixel, to look for EXIF behind them.
        orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)
        sideways = orientation in (5, 6, 7, 8) and image.format != "TIFF"  # Pillow turns TIFFs
        return (image.height, image.width) if sideways else image.size


def write_image(path: Path, pixels: np.ndarray) -> None:
    """Write RGB or grey pixels atomically, in the format of the path's suffix."""
    with atomic_path(path) as partial:
        Image.fromarray(pixels).save(partial, quality=95, compress_level=1)


def encode_jpeg(pixels: np.ndarray) -> bytes:
    """RGB pixels as a small JPEG, for a page."""
    Image.fromarray(pixels).save(buffer := io.BytesIO(), "JPEG", quality=85)
    return buffer.getvalue()


def decode_image(encoded: bytes, ids: bool = False) -> np.ndarray:
    """The pixels of a JPEG or PNG that a run has stored, as RGB, or a mask's `ids`."""
    with Image.open(io.BytesIO(encoded)) as image:
        return np.array(image if ids else image.convert("RGB"))


def unread_photos(names: Sequence[str]) -> list[str]:
    """Among files of `IMAGE_SUFFIXES` and `UNREAD_SUFFIXES`, those with no readable twin."""
    read = {name.rpartition(".")[0] for name in names if name.lower().endswith(IMAGE_SUFFIXES)}
    unread = (name for name in names if name.lower().endswith(UNREAD_SUFFIXES))
    return [name for name in unread if name.rpartition(".")[0] not in read]
