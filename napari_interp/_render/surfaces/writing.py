"""Write the surfaces of a mask's labels as STL or glTF."""

from collections.abc import Callable, Collection, Iterable
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from napari_interp._core.arrays import Shape
from napari_interp._core.threads import Progress, stage
from napari_interp._io.atomic import replacing
from napari_interp._io.contents import LPS_SIGNS
from napari_interp._io.errors import PathLike, checked_path
from napari_interp._measure.rows import check_mask, labels_in
from napari_interp._render.display import label_colours
from napari_interp._spatial.description import Label
from napari_interp._spatial.volume import Volume

if TYPE_CHECKING:
    from napari_interp._render.surfaces.meshes import Mesh

_STL_HEADER = b"napari-interp output. SPACE=LPS".ljust(80)
"""3D Slicer reads the last word."""
_RAS_TO_GLTF = np.array([[-1.0, 0, 0], [0, 0, 1], [0, 1, 0]])
"""A rotation. A glTF model's left is +X, its top is +Y and its front is +Z."""

Surfaces = list[tuple[Label, "Mesh"]]


def write_surfaces(labels: Volume, path: PathLike, *, only: Collection[int | str] | None = None) -> None:
    """Write a smooth surface of each label to one STL or glTF file, replacing any file that is there.

    Each surface is closed, faces outward, and encloses its label's volume within 2%. The write is atomic.

    Parameters
    ----------
    labels : Volume
        The mask. If its labels overlap, and so lie in several volumes along a fourth axis, all are written.
    path : str or Path
        A name that ends in `.stl` or `.glb`. STL is binary, in LPS mm as 3D Slicer's is, and holds no names
        or colours. glTF has a node with each label's name and colour. It is in metres, with the patient's
        left along +X, the head along +Y and the front along +Z.
    only : list of ints or strs, optional
        The values or the names of the labels to write. By default all are written.

    Raises
    ------
    ValueError
        If the name ends otherwise, if `labels` is an image, a time series or empty, or if it lacks a label
        of `only`.
    OSError
        If the folder is missing, read-only or full.

    Examples
    --------
    >>> import os, tempfile
    >>> import numpy as np
    >>> mask = Volume(np.ones((4, 5, 6), np.uint8), np.eye(4), "labels")
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_surfaces(mask, os.path.join(folder, "organs.glb"))
    ...     os.listdir(folder)
    ['organs.glb']
    """
    check_mask("labels", labels)
    if any(axis.kind == "time" and n > 1 for axis, n in zip(labels.description.axes, labels.shape)):
        raise ValueError(f"labels is a time series of shape {labels.shape}; give one time point of it")
    if isinstance(only, str) or not isinstance(only, Collection | None):
        raise TypeError(f"only is {only!r}; give a list of values or names, such as [{only!r}]")
    save_surfaces(labels, path, np.ndindex(labels.shape[:-3]), lambda held: _among(held, only))


def _among(held: list[Label], only: Collection[int | str] | None) -> list[Label]:
    if only is None:
        return held
    known = {label.value for label in held} | {label.name for label in held}
    if absent := [one for one in only if one not in known]:
        raise ValueError(f"the mask has no voxel of the label {absent[0]!r}; leave that out of only")
    wanted = set(only)
    return [label for label in held if {label.value, label.name} & wanted]


def save_surfaces(
    mask: Volume,
    path: PathLike,
    items: Iterable[Shape],
    choose: Callable[[list[Label]], list[Label]],
    progress: Progress | None = None,
) -> list[Label]:
    """Write labels of the volumes at `items`, and return them. `choose` picks among those with voxels."""
    encode = {".stl": _as_stl, ".glb": _as_glb}.get(checked_path(path).suffix.lower())
    if encode is None:
        raise ValueError(f"{path}: surfaces are written as STL or glTF; end the name in .stl or .glb")
    with replacing(path) as partial:
        surfaces = _surfaces(mask, list(items), choose, progress)
        if not surfaces:
            raise ValueError("there is no label to write: the mask is empty, or all its labels are left out")
        partial.write_bytes(encode(surfaces))
    return [label for label, _ in surfaces]


def _surfaces(
    mask: Volume, items: list[Shape], choose: Callable[[list[Label]], list[Label]], progress: Progress | None
) -> Surfaces:
    # SciPy and scikit-image would double the time that importing the package takes.
    from napari_interp._render.surfaces.meshes import label_boxes, label_meshes

    def volume_at(item: Shape) -> Volume:
        return Volume(np.asarray(mask.data[item]), mask.affine, "labels")

    held = {item: labels_in(mask, item, label_boxes(volume_at(item))) for item in items}
    chosen = {(label.layer, label.value): label for label in choose([*chain(*held.values())])}
    surfaces: Surfaces = []
    for place, (item, labels) in enumerate(held.items()):
        own = {one.value: chosen[one.layer, one.value] for one in labels if (one.layer, one.value) in chosen}
        meshes = label_meshes(volume_at(item), values=own, progress=stage(progress, place, len(items)))
        surfaces += [(own[value], mesh) for value, mesh in meshes.items()]
    return surfaces


def _as_stl(surfaces: Surfaces) -> bytes:
    import trimesh

    parts = [trimesh.Trimesh(mesh.vertices * LPS_SIGNS, mesh.faces, process=False) for _, mesh in surfaces]
    return _STL_HEADER + trimesh.exchange.stl.export_stl(trimesh.util.concatenate(parts))[80:]


def _as_glb(surfaces: Surfaces) -> bytes:
    import trimesh

    scene = trimesh.Scene()
    for _, mesh in surfaces:
        metres, normals = mesh.vertices @ _RAS_TO_GLTF.T / 1000, mesh.normals @ _RAS_TO_GLTF.T
        scene.add_geometry(trimesh.Trimesh(metres, mesh.faces, vertex_normals=normals, process=False))

    def describe(tree: dict[str, Any]) -> None:
        # trimesh itself would rename labels that share a name, and round their colours to 8 bits.
        tree["materials"] = [_material(label) for label, _ in surfaces]
        for node in (node for node in tree["nodes"] if "mesh" in node):
            place = node["mesh"]
            node["name"] = tree["meshes"][place]["name"] = tree["materials"][place]["name"]
            node["extras"] = {"label": surfaces[place][0].value}
            tree["meshes"][place]["primitives"][0]["material"] = place

    return trimesh.exchange.gltf.export_glb(scene, include_normals=True, tree_postprocessor=describe)


def _material(label: Label) -> dict[str, Any]:
    """Return a matt material. glTF's colours are linear, whereas a label's is sRGB."""
    # Labels that overlap may share a value, and must still differ.
    srgb = np.array(label.rgb or label_colours(np.array(label.value + 7 * (label.layer or 0))) / 255)
    linear = np.where(srgb <= 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)
    look = {"baseColorFactor": [*linear.tolist(), 1], "metallicFactor": 0, "roughnessFactor": 0.6}
    return {"name": label.name or f"label {label.value}", "pbrMetallicRoughness": look}
