"""Turn the two ends of a scale bar, and its length, into micrometres per pixel."""

import argparse
import math
import re
import sys

from wearjax.commands._flags import finite, positive
from wearjax.errors import UserError

MICROMETRES = {"um": 1.0, "µm": 1.0, "μm": 1.0, "mm": 1000.0, "in": 25400.0}
SHORT_BAR_PX = 100


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("start", type=_point, metavar="X1,Y1", help="one end of the bar, in pixels")
    parser.add_argument("end", type=_point, metavar="X2,Y2", help="its other end")
    parser.add_argument("length", type=_length, metavar="LENGTH", help="such as 500um or 0.5mm")


def run(arguments: argparse.Namespace) -> int:
    pixels = math.dist(arguments.start, arguments.end)
    if pixels < 1:
        raise UserError("The two points are the same pixel. Give the two ends of the scale bar.")
    print(f"--um_per_px={arguments.length / pixels:.5g}")
    if pixels < SHORT_BAR_PX:
        warning = f"One pixel is {1 / pixels:.1%} of this bar. A longer one gives a better scale."
        print(warning, file=sys.stderr)
    return 0


def _point(text: str) -> tuple[float, float]:
    if text.count(",") != 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a point; write it like 120,980")
    x, y = map(finite, text.split(","))
    return x, y


def _length(text: str) -> float:
    if not (match := re.fullmatch(rf"(.+?)\s*({'|'.join(MICROMETRES)})", text.strip().lower())):
        raise argparse.ArgumentTypeError(f"{text!r} has no unit; write it like 500um or 0.5mm")
    return positive(match[1]) * MICROMETRES[match[2]]
