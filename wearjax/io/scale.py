"""The scale that ImageJ or an OME writer stored in a TIFF. Plain dpi is never a scale."""

import math
from pathlib import Path
from xml.etree import ElementTree

from PIL.ExifTags import Base as Tag

from wearjax.errors import UserError
from wearjax.io.images import open_image
from wearjax.records import Scale

# Inches are left out: ImageJ adopts a file's dpi as a calibration in inches.
_MICROMETRES = {
    **dict.fromkeys(["um", "µm", "μm", r"\u00b5m", "micron", "microns", "micrometer"], 1.0),
    "nm": 1e-3,
    "mm": 1e3,
    "cm": 1e4,
    "m": 1e6,
}


def given_scale(um_per_px: float | None) -> Scale | None:
    if um_per_px is None:
        return None
    if not 0 < um_per_px < math.inf:
        raise UserError(f"um_per_px is {um_per_px}. Give the size of a pixel in µm, above 0.")
    return Scale(um_per_px, um_per_px)


def embedded_scale(path: Path) -> Scale | None:
    """None also for a damaged file, which is reported when its pixels are read."""
    if path.suffix.lower() not in (".tif", ".tiff"):
        return None
    try:
        with open_image(path) as picture:
            tags = dict(picture.getexif())
        # Pillow reads the tag as Latin-1; OME-XML is UTF-8.
        description = str(tags.get(Tag.ImageDescription, "")).encode("latin-1")
        if description.startswith(b"ImageJ="):
            x, y = _imagej(description, tags[Tag.XResolution], tags[Tag.YResolution])
        else:
            x, y = _ome(description)
    except (UserError, KeyError, ValueError, ZeroDivisionError, ElementTree.ParseError):
        return None
    if not (0 < x < math.inf and 0 < y < math.inf):
        return None
    return Scale(y, x) if tags.get(Tag.Orientation) in (5, 6, 7, 8) else Scale(x, y)


def _imagej(description: bytes, x_per_unit: float, y_per_unit: float) -> tuple[float, float]:
    lines = description.decode("latin-1").lower().splitlines()
    fields = dict(line.split("=", 1) for line in lines if "=" in line)
    x_unit, y_unit = fields["unit"], fields.get("yunit", fields["unit"])
    return _MICROMETRES[x_unit] / float(x_per_unit), _MICROMETRES[y_unit] / float(y_per_unit)


def _ome(description: bytes) -> tuple[float, float]:
    pixels = ElementTree.fromstring(description).find(".//{*}Pixels")
    fields = {} if pixels is None else pixels.attrib
    x, y = (
        float(fields[f"PhysicalSize{axis}"])
        * _MICROMETRES[fields.get(f"PhysicalSize{axis}Unit", "µm")]
        for axis in "XY"
    )
    return x, y
