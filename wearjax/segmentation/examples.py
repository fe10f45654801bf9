"""A segmenter's images at the working scale, and the tiles that are cut from them."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from functools import partial
from typing import NamedTuple

import numpy as np
from ml_collections import ConfigDict

from wearjax.data import tiles
from wearjax.data.cache import ArrayCache
from wearjax.data.pipeline import Batch, Examples, endless_examples
from wearjax.data.scaling import resize
from wearjax.data.tiles import Augmentation, Tile
from wearjax.data.transforms import Transform
from wearjax.errors import UserError
from wearjax.familiarity.reference import signature
from wearjax.io.images import DECODING_THREADS, read_sample
from wearjax.records import Image, Mask, Sample
from wearjax.segmentation.focus import coarse
from wearjax.segmentation.plan import Plan
from wearjax.segmentation.upright import any_wear

VALIDATION_TILES = 96
# The paper's folds, without and with augmentation. Its rules count epochs while BatchNorm settles
# in steps, so with fewer tiles an epoch goes through them more than once.
LEAST_EPOCH_STEPS = (7, 15)
COARSE_SHARE = 0.12  # of the tiles show what the first look sees
LEAST_COARSE_COVER = 20  # of 255: a land one working pixel wide covers more

Layer = Callable[[], np.ndarray]


class WorkingImage(NamedTuple):
    """An image and its target at the working scale, read from the cache when a tile is cut."""

    sample: Sample
    image: Callable[[], np.ndarray]
    target: Callable[[], np.ndarray]  # for each class, how much of a pixel it covers, of 255
    size: tuple[int, ...]
    points: np.ndarray
    signature: np.ndarray
    ignored: Callable[[], np.ndarray] | None  # 255 where the labels say neither wear nor none
    coarse: "WorkingImage | None" = None  # as the first look sees it


def load_images(samples: Sequence[Sample], plan: Plan, cache: ArrayCache) -> list[WorkingImage]:
    with ThreadPoolExecutor(DECODING_THREADS) as pool:
        return list(pool.map(partial(_load_image, plan=plan, cache=cache), samples))


def _load_image(sample: Sample, plan: Plan, cache: ArrayCache) -> WorkingImage:
    annotation = sample.annotation
    assert annotation is not None
    has_ignored = annotation.ignored() is not None
    return working_image(
        sample,
        read_sample(sample),
        lambda: plan.as_predicted(annotation.mask()),
        annotation.ignored if has_ignored else None,
        plan,
        cache,
    )


def working_image(
    sample: Sample,
    picture: Image,
    mask: Callable[[], Mask],
    ignored: Callable[[], np.ndarray | None] | None,
    plan: Plan,
    cache: ArrayCache,
) -> WorkingImage:
    size = plan.scale.size(picture.shape, sample.scale)

    def cached(what: str, make: Layer) -> Layer:
        return partial(cache.get, f"{what} {sample.name}", make)

    def make_target() -> np.ndarray:
        classes = mask()
        layers = [(classes == k + 1) * np.uint8(255) for k in range(len(plan.classes))]
        return resize(np.stack(layers, -1), size)

    def make_ignored() -> np.ndarray:
        assert ignored is not None
        return resize(np.uint8(255) * np.atleast_3d(np.asarray(ignored())), size)

    cached("image", partial(resize, picture, size))()
    image = cached("image", lambda: resize(read_sample(sample), size))
    target, unknown = cached("target", make_target), ignored and cached("ignored", make_ignored)
    worn = any_wear(target())
    points = tiles.wear_points(worn) if worn.any() else tiles.lookalike_points(image())
    fine = WorkingImage(sample, image, target, size, points, signature(picture), unknown)
    if not (coarser := plan.coarser):
        return fine
    small = cached("coarse image", lambda: coarse(image(), coarser))
    first_look = fine._replace(
        image=small,
        target=cached("coarse target", lambda: _filled(coarse(target(), coarser))),
        size=small().shape[:2],
        points=points // coarser,
        ignored=unknown and cached("coarse ignored", lambda: coarse(unknown(), coarser)),
    )
    return fine._replace(coarse=first_look)


def _filled(target: np.ndarray) -> np.ndarray:
    """A coarse pixel with any wear is all wear, or the thinnest lands would be taught away."""
    is_main = np.arange(target.shape[-1]) == target.argmax(-1)[..., None]
    return (is_main & (target > LEAST_COARSE_COVER)) * np.uint8(255)


def all_with_ignored(images: Sequence[WorkingImage]) -> list[WorkingImage]:
    """The examples of one run must have the same parts."""
    nothing = partial(np.zeros, (1, 1, 1), np.uint8)
    return [
        x._replace(
            ignored=x.ignored or nothing, coarse=x.coarse and all_with_ignored([x.coarse])[0]
        )
        for x in images
    ]


def cutter(config: ConfigDict) -> Callable[[tuple[WorkingImage, Tile]], Batch]:
    side, soft_targets = config.tile, config.cutter != "paper"

    def example(placed: tuple[WorkingImage, Tile]) -> Batch:
        working, tile = placed
        layers = {
            "image": tiles.relight(tiles.cut(working.image(), tile, side), tile),
            "target": tiles.cut(working.target(), tile, side, smooth=soft_targets),
        }
        if working.ignored:
            layers["ignored"] = tiles.cut(working.ignored(), tile, side, smooth=False)
        return layers

    return example


def paper_tiles(
    images: Sequence[WorkingImage], config: ConfigDict, ranges: Augmentation
) -> list[tuple[WorkingImage, Tile]]:
    rng = np.random.default_rng(config.seed)
    return [
        (working, tile)
        for working in images
        for tile in tiles.paper_tiles(working.target().sum(-1) > 127, config.tile, ranges, rng)
    ]


def training_examples(
    images: Sequence[WorkingImage], config: ConfigDict, transform: Transform
) -> tuple[Examples, int]:
    """The endless examples, and their number in an epoch."""
    ranges, cut = Augmentation(**config.augment), cutter(config)
    if config.cutter == "paper":
        return fixed_examples(paper_tiles(images, config, ranges), config, transform)
    side, wear_share = config.tile, config.wear_share

    def fresh(working: WorkingImage, rng: np.random.Generator) -> Batch:
        if working.coarse and rng.random() < COARSE_SHARE:
            working = working.coarse
        tile = tiles.random_tile(working.size, working.points, side, wear_share, ranges, rng)
        return _transformed(cut((working, tile)), transform, rng)

    area = sum(np.prod(working.size) for working in images)
    return endless_examples(images, fresh, config.seed), int(np.ceil(area / side**2))


def fixed_examples(
    placed: Sequence[tuple[WorkingImage, Tile]], config: ConfigDict, transform: Transform
) -> tuple[Examples, int]:
    if not placed:
        raise UserError("No training tile holds wear at this scale. Raise --config.zoom.")
    cut, least = cutter(config), LEAST_EPOCH_STEPS[any(config.augment.values())] * config.batch

    def example(one: tuple[WorkingImage, Tile], rng: np.random.Generator) -> Batch:
        return _transformed(cut(one), transform, rng)

    return endless_examples(placed, example, config.seed), max(len(placed), least)


def _transformed(example: Batch, transform: Transform, rng: np.random.Generator) -> Batch:
    moved = {}
    if "ignored" in example:  # given as a target with the same random numbers, it moves alike
        as_target = np.broadcast_to(example["ignored"], example["target"].shape)
        moved["ignored"] = transform(example["image"], as_target, deepcopy(rng))[1][..., :1]
    image, target = transform(example["image"], example["target"], rng)
    return {"image": image, "target": target} | moved


def validation_tiles(
    images: Sequence[WorkingImage], config: ConfigDict
) -> list[tuple[WorkingImage, Tile]]:
    """Fixed, unaugmented tiles. Their number, and so the cost, does not grow with the images."""
    if config.cutter == "paper":
        return paper_tiles(images, config, Augmentation())
    rng = np.random.default_rng(config.seed)
    shift = Augmentation(shift=config.augment.shift)
    chosen = [images[k * len(images) // VALIDATION_TILES] for k in range(VALIDATION_TILES)]
    return [
        (s, tiles.random_tile(s.size, s.points, config.tile, config.wear_share, shift, rng))
        for s in chosen
    ]
