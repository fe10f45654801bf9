"""From a wear width to green, yellow or red, with the reason."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from wearjax.errors import UserError
from wearjax.records import STATES

WARNING_SHARE = 0.8  # where only a red limit is known, yellow starts at this share of it
LARGEST_LIMIT_MM = 10.0  # anything more was meant in micrometres


@dataclass(frozen=True)
class Limits:
    """Wear limits in millimetres. A width exactly on a limit is yellow."""

    yellow_mm: float = 0.2  # of VBmax
    red_mm: float = 0.35  # of VBmax
    mean_red_mm: float | None = None  # of mean VB, which is yellow from WARNING_SHARE of this

    def __post_init__(self) -> None:
        for limit in (self.red_mm, self.yellow_mm, self.mean_red_mm):
            if limit is not None and not 0 < limit <= LARGEST_LIMIT_MM:
                raise UserError(
                    f"A wear limit of {limit:g} mm is not between 0 and {LARGEST_LIMIT_MM:g} mm. "
                    "Give limits in millimetres, such as 0.35."
                )
        if self.yellow_mm > self.red_mm:
            raise UserError(
                f"The yellow limit, {self.yellow_mm:g} mm, is above the red one, "
                f"{self.red_mm:g} mm. Lower the first or raise the second."
            )

    @classmethod
    def ending_at(cls, red_mm: float, mean_red_mm: float | None = None) -> "Limits":
        """The limits for an end-of-life criterion that names no warning level."""
        return cls(_warning(red_mm), red_mm, mean_red_mm)

    def __str__(self) -> str:
        text = f"VBmax yellow from {self.yellow_mm:g} mm, red over {self.red_mm:g} mm"
        if (mean := self.mean_red_mm) is not None:
            text += f"; mean VB yellow from {_warning(mean):g} mm, red over {mean:g} mm"
        return text


class Verdict(NamedTuple):
    state: str
    reason: str


def _warning(red_mm: float) -> float:
    return round(WARNING_SHARE * red_mm, 9)


DEFAULT_LIMITS = Limits()
PRESETS = {
    "default": DEFAULT_LIMITS,
    "iso3685": Limits.ending_at(0.6, mean_red_mm=0.3),
    "iso8688-2": Limits.ending_at(0.5, mean_red_mm=0.3),
}


def named_limits(preset: str) -> Limits:
    if preset.lower() not in PRESETS:
        raise UserError(f"There are no limits named {preset!r}. Use {', '.join(PRESETS)}.")
    return PRESETS[preset.lower()]


def judge(
    vb_max_mm: float, vb_mean_mm: float | None = None, limits: Limits = DEFAULT_LIMITS
) -> Verdict:
    """The worse of the verdicts on VBmax and, where it has a limit, on mean VB."""
    verdicts = [_compare("VBmax", vb_max_mm, limits.yellow_mm, limits.red_mm)]
    if vb_mean_mm is not None and (red := limits.mean_red_mm) is not None:
        verdicts.append(_compare("mean VB", vb_mean_mm, _warning(red), red))
    return max(verdicts, key=lambda verdict: STATES.index(verdict.state))


def state_of_wear(wear_mm: float, limits: Limits = DEFAULT_LIMITS) -> str:
    return judge(wear_mm, limits=limits).state


def worst_state(states: Iterable[str | None]) -> str | None:
    return max((state for state in states if state), key=STATES.index, default=None)


def _compare(name: str, width_mm: float, yellow_mm: float, red_mm: float) -> Verdict:
    width_mm = round(width_mm, 9)  # a unit conversion must not tip a width over its limit
    width = f"{name} {width_mm:.4g} mm"
    if width_mm > red_mm:
        return Verdict("red", f"{width} is over the limit of {red_mm:g} mm")
    if width_mm >= yellow_mm:
        return Verdict("yellow", f"{width} has reached the warning level of {yellow_mm:g} mm")
    return Verdict("green", f"{width} is under the warning level of {yellow_mm:g} mm")
