"""Dividing images between training and validation, before any tiling or pairing."""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple, TypeVar

import numpy as np

from wearjax.errors import UserError
from wearjax.records import Sample

Item = TypeVar("Item")

TOOLS_NEEDED = 5
BLOCKS_PER_SEQUENCE = 3  # early, middle and late in a tool's life


class Split(NamedTuple):
    train: tuple[Sample, ...]
    val: tuple[Sample, ...]
    test: tuple[Sample, ...]


def split_samples(
    samples: Sequence[Sample],
    *,
    by: str = "auto",
    share: float = 0.15,
    folds: int = 5,
    fold: int | None = None,
    test_tool: str | None = None,
    seed: int = 0,
) -> Split:
    """Keep the user's own subfolders, and take validation from the rest where there is none.

    `by` is "tool", "block" (consecutive images) or "image"; "auto" takes whole tools where there
    are five or more, else blocks. A `fold` pools train/ and val/ and validates on that fold.
    The copies of one picture stay on one side.
    """
    test = tuple(sample for sample in samples if sample.split == "test")
    pool = [sample for sample in samples if sample.split != "test"]
    if test_tool is not None:
        test = tuple(sample for sample in samples if sample.tool == test_tool)
        tested = set(map(_picture, test))
        pool = [sample for sample in pool if _picture(sample) not in tested]
        if not test:
            tools = ", ".join(dict.fromkeys(sample.tool for sample in samples if sample.tool))
            raise UserError(
                f"split.test_tool is {test_tool!r}, but no labelled image has that tool. Give one "
                f"of the data's tools: {tools or 'it names none'}."
            )
    if len(pool) < 2:
        raise UserError(
            f"Training needs two labelled images outside test/, one of them to validate on, and "
            f"there are {len(pool)}. Label more images."
        )
    held = np.array([sample.split == "val" for sample in pool])
    if fold is not None or not held.any():
        pictures = [_picture(sample) for sample in pool]
        if len(set(pictures)) < 2:  # nothing else to validate on
            pictures = [sample.name for sample in pool]
        originals = dict(zip(pictures, pool, strict=True))
        chosen = _hold_out(list(originals.values()), by, share, folds, fold, seed)
        held = np.isin(pictures, list(compress(originals, chosen)))
    elif held.all():
        raise UserError("All labelled images are in val/ or test/. Put some in train/.")
    train = tuple(sample for sample, out in zip(pool, held, strict=True) if not out)
    return Split(train, tuple(sample for sample, out in zip(pool, held, strict=True) if out), test)


def free_of_held_out(
    unlabelled: Sequence[Sample], split: Split, seen: Sequence[Sample]
) -> tuple[Sample, ...]:
    """Without what lies in val/ or test/, copies of other pictures, and the held-out tools."""
    trained = {sample.name for sample in seen}
    held = [sample for sample in (*split.val, *split.test) if sample.name not in trained]
    held += [sample for sample in unlabelled if sample.split in ("val", "test")]
    tools = {sample.tool for sample in held} - {None, *(sample.tool for sample in seen)}
    if any(x.tool in tools and x.split not in ("val", "test") for x in held):
        tools.add(None)  # the user has not set these apart, so a nameless picture may show one
    taken = set(map(_picture, (*held, *seen)))
    free = {_picture(x): x for x in unlabelled if x.tool not in tools and _picture(x) not in taken}
    return tuple(free.values())


def evenly(items: Sequence[Item], most: int) -> list[Item]:
    count = min(most, len(items))
    return [items[k * len(items) // count] for k in range(count)]


def hold_out_units(
    units: np.ndarray, share: float, folds: int, fold: int | None, seed: int
) -> np.ndarray:
    """Which items to validate on, such that items of one unit (numbered from 0) stay together."""
    sizes = np.bincount(units)
    order = np.random.default_rng(seed).permutation(len(sizes))
    if fold is None:
        misses = np.abs(np.cumsum(sizes[order])[:-1] - share * len(units))
        return np.isin(units, order[: misses.argmin() + 1])
    if not fold < folds <= len(sizes):
        raise UserError(
            f"There is no fold {fold} of {folds} among {len(sizes)} tools or images. Folds count "
            "from 0; lower split.fold or split.folds."
        )
    return np.isin(units, order[fold::folds])


def _picture(sample: Sample) -> str:
    return sample.copy_of or sample.name


def _hold_out(
    pool: Sequence[Sample], by: str, share: float, folds: int, fold: int | None, seed: int
) -> np.ndarray:
    names, tools = np.unique([sample.tool or "" for sample in pool], return_inverse=True)
    if by == "auto":
        by = "tool" if len(names) >= max(TOOLS_NEEDED, 0 if fold is None else folds) else "block"
    if by == "tool":
        if len(names) < 2:
            raise UserError("Splitting by tool needs two tools. Name them in metadata.csv.")
        return hold_out_units(tools, share, folds, fold, seed)
    positions = np.arange(len(pool))
    if by != "block":
        return hold_out_units(positions, share, folds, fold, seed)

    count = int(
        np.clip(round(len(pool) * (share if fold is None else 1 / folds)), 1, len(pool) - 1)
    )
    sequences = len({(sample.tool, sample.flute) for sample in pool})
    blocks = int(np.clip(count // 2, 1, BLOCKS_PER_SEQUENCE * sequences))
    if fold is not None:
        units = positions * min(blocks * folds, len(pool)) // len(pool) % folds
        return hold_out_units(units, share, folds, fold, seed)
    held = np.zeros(len(pool), dtype=bool)
    lengths = [len(part) for part in np.array_split(range(count), blocks)]
    for stretch, length in zip(np.array_split(positions, blocks), lengths, strict=True):
        start = (len(stretch) - length) // 2
        held[stretch[start : start + length]] = True
    return held
