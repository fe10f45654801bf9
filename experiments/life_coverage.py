"""How often the 80% interval of remaining life holds the true life.

    python experiments/life_coverage.py labels_reg.csv

The file is the Nonastreda wear table (hubtru/Impala on GitHub): `flank_wear` in µm by `id`, which
is T<tool>R<run>B<blade>. Each tool is cut short after each run from its third to its last under
the limit. Its true life is when the monotone fit of its whole worst blade passes the limit.
"""

import argparse
import csv
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from wearjax.wear.life import Curve, cut_short, fit_curve, tool_life

Tool = Sequence[Curve]


def read_tools(path: Path, limit_um: float) -> list[Tool]:
    readings: dict[str, dict[str, dict[int, float]]] = defaultdict(lambda: defaultdict(dict))
    with path.open(newline="") as file:
        for row in csv.DictReader(file):
            tool, run, blade = re.findall(r"\d+", row["id"])
            readings[tool][blade][int(run)] = float(row["flank_wear"])
    return [
        [fit_curve(list(wear), list(wear.values()), limit_um) for wear in blades.values()]
        for blades in readings.values()
    ]


def trial(held_out: Tool, others: Sequence[Tool]) -> list[tuple[float, float, float, float]]:
    """The true remaining life, then the forecast's low, median and high, at each cut."""
    life = tool_life(held_out).crossed_at
    if life is None:
        return []
    cuts = [time for time in held_out[0].time[2:] if time < life]
    forecasts = [tool_life(cut_short(held_out, cut), others).remaining for cut in cuts]
    return [(life - cut, *found) for cut, found in zip(cuts, forecasts, strict=True) if found]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("table", type=Path)
    parser.add_argument("--limit_um", type=float, default=110)
    arguments = parser.parse_args()
    tools = read_tools(arguments.table, arguments.limit_um)

    print("| forecast of | other tools | forecasts | covered | ended sooner |", end="")
    print(" median width | median error |\n|" + " --- |" * 7)
    for unit in ("tool", "blade"):
        parts = [[tool] if unit == "tool" else [[curve] for curve in tool] for tool in tools]
        for informed in (True, False):
            cases = []
            for held_out in parts:
                others = [group[0] for group in parts if informed and group is not held_out]
                cases += [case for part in held_out for case in trial(part, others)]
            true, low, median, high = np.transpose(cases)
            print(
                f"| {unit} | {len(tools) - 1 if informed else 0} | {len(true)} "
                f"| {np.mean((low <= true) & (true <= high)):.0%} | {np.mean(true < low):.0%} "
                f"| {np.median(high - low):.1f} | {np.median(np.abs(median - true)):.1f} |"
            )


if __name__ == "__main__":
    main()
