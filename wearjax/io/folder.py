"""The one reader of users' folders, which every command shares."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from wearjax.errors import UserError
from wearjax.io.images import is_image_file
from wearjax.io.layout import (
    FROZEN,
    OUTPUT_MARKER,
    ImageIndex,
    Name,
    has_mask_suffix,
    in_annotation_folder,
    list_files,
    place_of,
    split_pictures,
)
from wearjax.io.metadata import Fields, read_metadata
from wearjax.io.order import in_order, order_problems
from wearjax.io.problems import raise_if_fatal
from wearjax.io.scale import embedded_scale, given_scale
from wearjax.records import Dataset, Sample, Scale, WearClass


def read_dataset(
    root: Path | str,
    *,
    um_per_px: float | None = None,
    classes: Sequence[WearClass] | None = None,
) -> Dataset:
    """Images with their annotations. A fault in one file is listed among the problems.

    With `classes`, masks are numbered by those classes, and not by the data's own. `root` may
    be `tfds:NAME` or `tfds:NAME:VERSION`.
    """
    from wearjax.io import frozen
    from wearjax.io.annotations import read_annotations

    root, scale = Path(root), given_scale(um_per_px)
    if str(root).startswith(FROZEN):
        return frozen.read_frozen(str(root), scale, classes)
    if not root.is_dir():
        cause = "is a file" if root.exists() else "does not exist"
        raise UserError(f"{root} {cause}. Give the folder that holds the images.")
    if (root / OUTPUT_MARKER).exists() and (root / "labelme").is_dir():
        root = root / "labelme"  # corrected predictions, beside copies of their images
    files = list_files(root)
    images, masks = split_pictures(files)
    if not images:
        raise _no_images(root, has_masks=bool(masks))
    images, masks = _with_lost_masks(images, masks)
    annotations = read_annotations(root, files, images, masks, classes)
    fields, problems = read_metadata(root, files, images)
    samples = in_order(
        replace(
            _sample(name, root / name, fields.get(name, {}), scale),
            annotation=annotations.by_image.get(name),
        )
        for name in images
    )
    is_graded = any(sample.state or sample.wear_mm is not None for sample in samples)
    problems += order_problems(samples, fatal=is_graded and not annotations.by_image)
    return Dataset(root, tuple(samples), annotations.classes, (*annotations.problems, *problems))


def find_inputs(
    paths: Sequence[Path | str], *, um_per_px: float | None = None, exclude: Path | None = None
) -> list[Sample]:
    """The images among files and folders, named relative to the folder that they all share."""
    if len(paths) == 1 and str(paths[0]).startswith(FROZEN):
        return [
            replace(x, annotation=None) for x in read_dataset(paths[0], um_per_px=um_per_px).samples
        ]
    scale = given_scale(um_per_px)
    # Not resolved: a link keeps the name that the user knows it by.
    given = {Path(os.path.abspath(path)): Path(path) for path in paths}  # noqa: PTH100
    if missing := [path for path in given.values() if not path.exists()]:
        raise UserError(f"{missing[0]} does not exist. Give image files or folders of them.")
    bases = {path: path if path.is_dir() else path.parent for path in given}
    common = Path(os.path.commonpath(list(bases.values()) or [Path()]))
    named = {Name(path.relative_to(common).as_posix()): given[path] for path in given}

    files = [name for name, path in named.items() if not path.is_dir()]
    folders = {name: path for name, path in named.items() if path.is_dir()}
    # A shell's `*` sweeps in notes and masks. Where there is nothing else, they get an error row.
    pictures = [name for name in files if is_image_file(name)]
    index = ImageIndex([name for name in pictures if not in_annotation_folder(name)])
    wanted = [name for name in pictures if not _annotates_another(name, index)]
    found: dict[Name, tuple[Path, Fields]] = {
        name: (named[name], {}) for name in (wanted if pictures or folders else files)
    }
    for prefix, folder in folders.items():
        inside = list_files(folder, exclude)
        images, _ = split_pictures(inside)
        fields, problems = read_metadata(folder, inside, images)
        raise_if_fatal(problems if images else ())
        found |= {prefix / name: (folder / name, fields.get(name, {})) for name in images}
    return in_order(_sample(name, *known, scale) for name, known in found.items())


def sample_in(folder: Path, path: Path, *, um_per_px: float | None = None) -> Sample:
    """One file below a watched folder, without listing that folder or reading its metadata.csv."""
    return _sample(Name(path.relative_to(folder).as_posix()), path, {}, given_scale(um_per_px))


def _annotates_another(name: Name, index: ImageIndex) -> bool:
    find = index.annotated_by if in_annotation_folder(name) else index.named_by_suffix
    return bool(find(name))


def _with_lost_masks(images: list[Name], masks: list[Name]) -> tuple[list[Name], list[Name]]:
    """Where masks are told by their suffix, one whose image is missing is still a mask."""
    index = ImageIndex(images)
    beside = [name for name in masks if not in_annotation_folder(name)]
    paired = {image for name in beside for image in index.named_by_suffix(name)}
    lost = set(filter(has_mask_suffix, images)) - paired if beside else set()
    return [name for name in images if name not in lost], [*masks, *sorted(lost)]


def _sample(name: Name, path: Path, fields: Fields, scale: Scale | None) -> Sample:
    known = place_of(name)._asdict() | fields
    known["scale"] = scale or fields.get("scale") or embedded_scale(path)
    return Sample(str(name), path, **known)


def _no_images(root: Path, *, has_masks: bool) -> UserError:
    if has_masks:
        return UserError(f"{root} has masks but no images. Put the images in images/ beside them.")
    return UserError(f"{root} has no images. Give a folder with JPEG, PNG, TIFF or BMP files.")
