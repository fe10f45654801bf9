"""Image files and arrays, of any depth and orientation, as upright 8-bit RGB."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import PIL.Image
from numpy.typing import NDArray
from PIL.ExifTags import Base as Tag

from wearjax.errors import UserError
from wearjax.records import Image

MAX_PIXELS = 150_000_000
DECODING_THREADS = max(2, min(os.cpu_count() or 2, 8))
# A phone's HEIC files cannot be read, but they must get an error and not go unnoticed.
IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jfif", ".png", ".tif", ".tiff", ".bmp", ".webp", ".gif", ".heic"}
)

_FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP", "GIF")
_SENSOR_BITS = (8, 10, 12, 14, 16)

# Pillow warns from 89 megapixels on; MAX_PIXELS is the limit here.
warnings.filterwarnings("ignore", category=PIL.Image.DecompressionBombWarning)


def is_image_file(path: PurePath | str) -> bool:
    """Judged by the name alone. Hidden files, such as macOS's `._x.jpg`, are not images."""
    path = PurePath(path)
    return path.suffix.lower() in IMAGE_SUFFIXES and not path.name.startswith(".")


def read_image(path: Path) -> Image:
    with open_image(path) as picture:
        return _as_rgb(upright_pixels(picture, path))


def as_image(image: NDArray[Any] | PIL.Image.Image) -> Image:
    """An image in memory, normalised as `read_image` would. Floats may span 0..1 or 0..255."""
    if isinstance(image, PIL.Image.Image):
        turn = orientation(image)
        return _as_rgb(_turned(np.array(_in_plain_mode(image)), turn))
    pixels = np.asarray(image)
    is_picture = pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] <= 4)
    if not is_picture or pixels.size == 0 or pixels.dtype.kind not in "buif":
        raise UserError(
            f"An array of shape {pixels.shape} and type {pixels.dtype} is not an image. "
            "Give numbers of shape (height, width) or (height, width, channels)."
        )
    if pixels.shape[0] * pixels.shape[1] > MAX_PIXELS:
        raise _too_large("The array")
    return _as_rgb(pixels)


def image_size(path: Path) -> tuple[int, int]:
    """Height and width of the upright image, from its header."""
    with open_image(path) as picture:
        width, height = picture.size
        return (width, height) if orientation(picture) >= 5 else (height, width)


@contextmanager
def open_image(path: Path) -> Iterator[PIL.Image.Image]:
    """Reads the header. A fault in the file, now or while decoding, becomes a UserError."""
    try:
        # Given a path, Pillow maps the file into memory, and then scrambles a turned TIFF.
        with Path(path).open("rb") as file, PIL.Image.open(file, formats=_FORMATS) as picture:
            if picture.width * picture.height > MAX_PIXELS:
                raise _too_large(f"{path} ({picture.width}x{picture.height})")
            yield picture
    except PIL.Image.DecompressionBombError:
        raise _too_large(str(path)) from None
    except PIL.UnidentifiedImageError:
        cause = "is empty" if Path(path).stat().st_size == 0 else "is damaged or of another format"
        raise UserError(f"{path} {cause}. Save it again as JPEG, PNG, TIFF or BMP.") from None
    except (OSError, SyntaxError, ValueError, EOFError) as error:
        cause = getattr(error, "strerror", None) or str(error)
        raise UserError(f"{path} cannot be read: {cause}. Copy it again or remove it.") from None


def orientation(picture: PIL.Image.Image) -> int:
    """The EXIF orientation that is still to be applied. Pillow itself applies a TIFF's."""
    if picture.format == "TIFF":
        return 1
    # The base method, because the PNG plugin's would decode the whole file.
    value = PIL.Image.Image.getexif(picture).get(Tag.Orientation, 1)
    return int(value) if value in range(1, 9) else 1


def upright_pixels(picture: PIL.Image.Image, path: Path, *, labels: bool = False) -> NDArray[Any]:
    """Grey or RGB at the file's own depth, perhaps with alpha. `labels` keeps palette indices."""
    turn = orientation(picture)
    if _has_deep_colour(picture):
        return _turned(_decode_deep_colour(picture, path), turn)
    keep_indices = labels and picture.mode == "P"
    return _turned(np.array(picture if keep_indices else _in_plain_mode(picture)), turn)


def _too_large(what: str) -> UserError:
    return UserError(f"{what} is over the limit of {MAX_PIXELS // 10**6} megapixels. Crop it.")


def _in_plain_mode(picture: PIL.Image.Image) -> PIL.Image.Image:
    if picture.mode in ("1", "L", "LA", "RGB", "RGBA", "F") or picture.mode.startswith("I"):
        return picture
    return picture.convert("RGBA" if picture.has_transparency_data else "RGB")


def _has_deep_colour(picture: PIL.Image.Image) -> bool:
    if picture.mode not in ("RGB", "RGBA"):
        return False
    if picture.format == "TIFF":
        return int(np.max(picture.getexif().get(Tag.BitsPerSample, 8))) > 8
    return picture.format == "PNG" and ";16" in str(getattr(picture, "tile", ""))


def _decode_deep_colour(picture: PIL.Image.Image, path: Path) -> NDArray[Any]:
    """Pillow keeps only the high byte of 16-bit colour, which leaves 12-bit data black."""
    tags = picture.getexif() if picture.format == "TIFF" else PIL.Image.Exif()
    if tags.get(Tag.PlanarConfiguration) == 2:  # a plane per channel, which OpenCV misreads
        import tifffile

        planes = tifffile.imread(path, key=0)
        return _turned(np.moveaxis(planes, 0, -1), tags.get(Tag.Orientation, 1))
    import cv2

    pixels = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise ValueError("its data is truncated or damaged")
    return pixels[..., [2, 1, 0, 3][: pixels.shape[2]]]


def _turned(pixels: NDArray[Any], exif_orientation: int) -> NDArray[Any]:
    if exif_orientation >= 5:
        pixels = pixels.swapaxes(0, 1)
    if exif_orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    if exif_orientation in (3, 4, 7, 8):
        pixels = pixels[::-1]
    return pixels


def _as_rgb(pixels: NDArray[Any]) -> Image:
    if pixels.ndim == 3 and pixels.shape[2] >= 3:
        return np.ascontiguousarray(_as_8_bit(pixels[..., :3]))
    grey = _as_8_bit(pixels if pixels.ndim == 2 else pixels[..., 0])
    return np.stack([grey] * 3, axis=-1)


def _as_8_bit(pixels: NDArray[Any]) -> NDArray[np.uint8]:
    if pixels.dtype == np.uint8:
        return pixels
    if pixels.dtype == bool:
        return np.where(pixels, np.uint8(255), np.uint8(0))
    if pixels.dtype.kind == "f":
        pixels = np.nan_to_num(pixels.astype(np.float32), posinf=0, neginf=0)
        # Resampling overshoots a little, so 1.02 is still white on the scale 0..1.
        if pixels.max() < 2:
            pixels = np.minimum(pixels * 255, 255)
        elif pixels.max() < 300:
            pixels = np.minimum(pixels, 255)
        pixels = np.rint(pixels)
    if pixels.dtype != np.uint16:
        pixels = np.clip(pixels, 0, 2**16 - 1).astype(np.uint16)
    # Cameras store 10 to 14 bits in 16 without saying so. Multiples of 257 were 8 bits, widened.
    brightest = int(pixels.max())
    widened = brightest % 257 == 0 and not (pixels % 257).any()
    bits = 16 if widened else next(bits for bits in _SENSOR_BITS if brightest < 2**bits)
    return (pixels >> (bits - 8)).astype(np.uint8)
