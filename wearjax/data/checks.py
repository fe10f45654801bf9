"""Decodes a whole data set once, and says everything that would spoil training."""

import hashlib
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from wearjax.data.labelling import INVERTED, INVERTED_FIX, is_inverted, label_problems
from wearjax.errors import UserError
from wearjax.io.duplicates import Thumbnail, find_copies, split_rank, thumbnail
from wearjax.io.images import DECODING_THREADS, read_sample
from wearjax.io.problems import about, raise_if_fatal
from wearjax.records import STATES, Dataset, Mask, Problem, Sample


@dataclass(frozen=True)
class ImageFacts:
    size: tuple[int, int]  # height, width
    class_pixels: tuple[int, ...]  # per wear class; zeros without a mask
    wear_width_px: float  # the typical width of the wear; 0 if there is none
    has_mask: bool = False  # one that could be read
    is_inverted: bool = False


@dataclass(frozen=True)
class Findings:
    dataset: Dataset  # with the copies of one picture marked
    problems: tuple[Problem, ...]  # the fatal ones first
    task: str | None  # "segmentation" or "grading"; None, with a fatal problem, if unlabelled
    fingerprint: str  # changes with what training would see, and not with the folder's place
    facts: Mapping[str, ImageFacts]  # by sample name, for each image that could be read
    repeats: frozenset[str] = frozenset()  # samples to leave out: a later split has their picture


class _Inspection(NamedTuple):
    facts: ImageFacts | None
    digest: bytes
    thumbnail: Thumbnail | None
    errors: list[str]


def usable_findings(dataset: Dataset) -> Findings:
    """Those of data that can be trained on. Other data is refused."""
    findings = check_dataset(dataset)
    raise_if_fatal(findings.problems)
    return findings


def check_dataset(dataset: Dataset) -> Findings:
    samples = dataset.samples
    with ThreadPoolExecutor(DECODING_THREADS) as pool:
        inspected = list(pool.map(partial(_inspect, len(dataset.classes)), samples))
    pairs = list(zip(samples, inspected, strict=True))
    facts = {sample.name: found.facts for sample, found in pairs if found.facts}
    errors = dict.fromkeys(error for found in inspected for error in found.errors)
    copies = find_copies(
        [(x, found.thumbnail) for x, found in pairs if found.thumbnail is not None]
    )

    task = _task(samples)
    problems = [*dataset.problems, *(Problem(error, fatal=True) for error in errors)]
    problems += label_problems(dataset, to_train=True)
    if task == "segmentation":
        problems += _mask_problems(dataset, facts, problems)
    elif task == "grading":
        problems += _state_problems(dataset)
    repeats = [
        (x, first) for first, *rest in copies for x in rest if split_rank(x) < split_rank(first)
    ]
    for repeat, original in sorted(repeats, key=lambda pair: pair[0].name):
        message = (
            f"{repeat.path} is the same picture as {original.path}, which would flatter the "
            f"{original.split} score. Training leaves the first out; remove one of them."
        )
        problems.append(Problem(message, fatal=False))
    problems += about(
        (" = ".join(x.name for x in same[:3]) for same in copies if same[0].split == same[1].split),
        "Copies of one picture",
        "They are kept on the same side when images are held out.",
    )
    sources = {sample.name: same[0].name for same in copies for sample in same}
    marked = tuple(replace(sample, copy_of=sources.get(sample.name)) for sample in samples)
    if any(sample.scale for sample in samples):
        problems += about(
            (sample.path for sample in samples if sample.scale is None),
            "Images without a scale, while others have one",
            "Give their um_per_px in metadata.csv.",
        )

    digests = b"".join(found.digest for found in inspected)
    return Findings(
        replace(dataset, samples=marked),
        tuple(sorted(dict.fromkeys(problems), key=lambda problem: not problem.fatal)),
        task,
        hashlib.sha256(repr(dataset.classes).encode() + digests).hexdigest(),
        facts,
        frozenset(repeat.name for repeat, _ in repeats),
    )


def _inspect(class_count: int, sample: Sample) -> _Inspection:
    described = (sample.name, sample.split, sample.tool, sample.flute, sample.time, sample.scale)
    digest = hashlib.sha256(repr((*described, sample.state, sample.wear_mm)).encode())
    try:
        image = read_sample(sample)
    except UserError as error:
        return _Inspection(None, digest.digest(), None, [str(error)])
    size = image.shape[0], image.shape[1]
    digest.update(repr(size).encode())
    digest.update(image.data)
    small = thumbnail(image)
    del image

    facts, errors = ImageFacts(size, (0,) * class_count, 0.0), []
    if sample.annotation is not None:
        try:
            mask, ignored = sample.annotation.mask(), sample.annotation.ignored()
        except UserError as error:
            errors.append(str(error))
        else:
            x, y, width, height = cv2.boundingRect(mask)
            wear = np.ascontiguousarray(mask[y : y + height, x : x + width])
            digest.update(repr((x, y, width, height)).encode() + wear.tobytes())
            digest.update(b"" if ignored is None else np.packbits(ignored).tobytes())
            counts = tuple(int(np.count_nonzero(wear == k + 1)) for k in range(class_count))
            facts = ImageFacts(
                size, counts, _typical_width(wear), has_mask=True, is_inverted=is_inverted(mask)
            )
    return _Inspection(facts, digest.digest(), small, errors)


def _typical_width(wear: Mask) -> float:
    """Across a band of width w, the distance to its outline averages w / 4."""
    if not wear.size:
        return 0.0
    padded = np.pad(wear, 1)
    distances = cv2.distanceTransform(padded, cv2.DIST_L2, cv2.DIST_MASK_5)
    return 4 * float(distances.sum(dtype=np.float64) / np.count_nonzero(padded))


def _task(samples: Sequence[Sample]) -> str | None:
    if any(sample.annotation for sample in samples):
        return "segmentation"
    return "grading" if any(sample.is_graded for sample in samples) else None


def _mask_problems(
    dataset: Dataset, facts: Mapping[str, ImageFacts], known: Sequence[Problem]
) -> list[Problem]:
    problems = about(
        (sample.path for sample in dataset.samples if sample.annotation is None),
        "Unlabelled images",
        "They are not scored. If one shows no wear, an empty mask says so.",
    )
    if any(problem.message.startswith(INVERTED) for problem in known):
        return problems
    inverted = (x.path for x in dataset.samples if x.name in facts and facts[x.name].is_inverted)
    return problems + about(inverted, INVERTED, INVERTED_FIX)


def _state_problems(dataset: Dataset) -> list[Problem]:
    problems = about(
        (sample.path for sample in dataset.samples if not sample.is_graded),
        "Unlabelled images, which have neither a state nor wear_mm",
        f"Give one in metadata.csv, or sort them into folders named {', '.join(STATES)}.",
    )
    states = {sample.state for sample in dataset.samples if sample.is_graded}
    if None not in states:
        problems += about(
            (state for state in STATES if state not in states),
            f"States without any image in {dataset.root}",
            "A model cannot learn them: add images of tools in those states.",
        )
    return problems
