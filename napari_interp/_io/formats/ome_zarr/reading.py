"""Find the images in a zarr store, and open one lazily."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from pydantic import ValidationError
from yaozarrs import v04, v05

from napari_interp._io.contents import Contents, ReadOptions, unframed
from napari_interp._io.errors import ChoiceError
from napari_interp._io.folders import is_zarr_store
from napari_interp._io.formats.ome_zarr.held import HeldStore
from napari_interp._io.formats.ome_zarr.image_label import labels_in
from napari_interp._io.formats.ome_zarr.placing import placed, states_orientation, with_recorded_frame
from napari_interp._io.formats.record import KEY, with_description

_LISTED_IMAGES = 20
"""How many images are listed. A plate can hold thousands, and any of them can still be asked for by name."""
_DEEPEST = 5

_GroupAndIndex = tuple[Any, int]
"""A group, and the place of an image in its list of multiscales."""


def ome_attributes(group: Any) -> dict[str, Any]:
    return dict(group.attrs.get("ome", group.attrs))


def _own_images(group: Any) -> Iterator[tuple[str, _GroupAndIndex]]:
    """Yield each image of the group itself with its key: the group's path, and "#2" for a second one."""
    for index, _ in enumerate(ome_attributes(group).get("multiscales", ())):
        key = f"{group.path}#{index + 1}" if index else group.path
        yield key or ".", (group, index)


def _images(group: Any, folder: Path, depth: int = 0) -> Iterator[tuple[str, _GroupAndIndex]]:
    """Yield the images in and below a group. Folders are listed, as zarr would open all members at once."""
    yield from _own_images(group)
    for child in sorted(folder.iterdir()) if depth < _DEEPEST else ():
        if child.name.startswith(".") or not is_zarr_store(child):
            continue
        try:
            member = group[child.name]
        except (KeyError, ValueError):
            continue  # A damaged neighbour, or one of another zarr version, must not hide the image.
        if isinstance(member, zarr.Group):
            yield from _images(member, child, depth + 1)


def _chosen(
    store: Path, root: Any, images: dict[str, _GroupAndIndex], series: str | int | None
) -> _GroupAndIndex:
    if series is None:
        # bioformats2raw puts its first image in "0".
        default = "0" if "bioformats2raw.layout" in ome_attributes(root) else "."
        if default in images or len(images) == 1:
            return images.get(default) or next(iter(images.values()))
        if not images:
            raise ValueError("it has no multiscales metadata: it is unfinished, or holds no image")
        message = f"{store}: it holds several images; choose one as the series: {', '.join(images)}"
        raise ChoiceError(message, {key: key for key in images})
    key = str(series).strip("/")
    path = key.rpartition("#")[0] if "#" in key else key
    if key not in images and ".." not in path and isinstance(group := root.get(path), zarr.Group):
        images = images | dict(_own_images(group))
    if key not in images:
        raise ValueError(f"it has no image {series!r}; choose one of: {', '.join(images)}")
    return images[key]


def _masks(group: Any, store: Path) -> tuple[str, ...]:
    """Return the keys of the masks that belong to an image."""
    images = itertools.islice(_images(group, store / group.path), _LISTED_IMAGES)
    prefix = f"{group.path}/labels/".lstrip("/")
    return tuple(key for key, _ in images if key.startswith(prefix))


def _validated(multiscale: dict[str, Any], attributes: dict[str, Any]) -> Any:
    version = str(attributes.get("version") or multiscale.get("version") or "0.4")
    if version not in ("0.4", "0.5"):
        raise ValueError(f"it is OME-Zarr {version}; convert it to 0.4 or 0.5")
    try:
        return (v04 if version == "0.4" else v05).Multiscale.model_validate(multiscale)
    except ValidationError as error:
        cause = error.errors()[0]["msg"]
        raise ValueError(f"its metadata is not valid OME-Zarr {version}: {cause}") from error


def _contents(group: Any, index: int) -> Contents:
    attributes = ome_attributes(group)
    raw = attributes["multiscales"][index]
    multiscale = _validated(raw, attributes)
    if absent := [dataset.path for dataset in multiscale.datasets if dataset.path not in group]:
        raise ValueError(f"its level {absent[0]} is missing; copy the whole folder again")
    data, *coarser = (group[dataset.path] for dataset in multiscale.datasets)
    group.store.watch(data)
    contents = replace(placed(data, multiscale, raw["axes"]), levels=tuple(coarser))
    if "image-label" in attributes:
        contents = replace(contents.described(labels=labels_in(attributes["image-label"])), kind="labels")
    record = None if index else group.attrs.get(KEY)
    return with_recorded_frame(with_description(contents, record), record, raw["axes"])


def _as_mask_of_its_image(mask: Contents, group: Any, index: int, folder: Path) -> Contents:
    """Mark what lies in an image's `labels` as a mask, with the orientation that only the image states."""
    above = next((parent.parent for parent in folder.parents[:_DEEPEST] if parent.name == "labels"), None)
    if above is None or not is_zarr_store(above):
        return mask
    mask = replace(mask, kind=mask.kind or "labels")
    if KEY in group.attrs or states_orientation(ome_attributes(group)["multiscales"][index]["axes"]):
        return mask
    owner: Any = zarr.open(store=HeldStore(above, read_only=True), mode="r")
    if not (attributes := ome_attributes(owner)).get("multiscales"):
        return mask
    image, raw = _contents(owner, 0), attributes["multiscales"][0]
    multiscale = _validated(raw, attributes)
    unoriented = [{"name": axis["name"]} for axis in raw["axes"]]
    assumed = placed(owner[multiscale.datasets[0].path], multiscale, unoriented)
    frame = image.affine @ np.linalg.inv(assumed.affine) @ mask.frame
    return replace(mask.described(space=image.description.space), frame=frame)


def read(path: Path, options: ReadOptions) -> Contents:
    if not is_zarr_store(path):
        raise ValueError("it is not a zarr store: it has no zarr.json, .zgroup or .zarray")
    store = HeldStore(path.resolve(), read_only=True)
    root = zarr.open(store=store, mode="r")
    if isinstance(root, zarr.Array):
        if options.series is not None:
            raise ValueError(f"series is {options.series!r}, but it holds one plain array; leave it out")
        store.watch(root)
        return unframed(root, (None, None, None))
    images = dict(itertools.islice(_images(root, path), _LISTED_IMAGES))
    group, index = _chosen(path, root, images, options.series)
    contents = _as_mask_of_its_image(_contents(group, index), group, index, path.resolve() / group.path)
    contents = replace(contents, masks=_masks(group, path))
    if options.series is not None:
        return replace(contents, series=str(options.series), name=Path(group.path).name or None)
    others = tuple(key for key, (owner, place) in images.items() if owner is not group or place != index)
    return replace(contents, others=others)
