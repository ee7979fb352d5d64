"""What each interpolation does to the labels of a mask, and how their surfaces come out."""

from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np

from napari_interp._bench.measuring import Lines, Scale, heading, ms, row
from napari_interp._bench.sample import given_scan, scan_and_mask
from napari_interp._core.threads import thread_count
from napari_interp._measure.change import change_table
from napari_interp._measure.table import label_table
from napari_interp._render.surfaces.meshes import SHOWN_TRIANGLES, label_meshes
from napari_interp._spatial.cropping import crop
from napari_interp._spatial.interpolations import interpolations_for
from napari_interp._spatial.orientation import reorient
from napari_interp._spatial.resizing import plan_resample, plan_resample_like
from napari_interp._spatial.volume import Volume, geometry_of

_LEAST_ML = 2
_PADDING = 4
"""Voxels of background on each side, so that no label is cut off where the new grid overhangs the old."""
_THINNINGS = {"every third voxel": (3, 3, 3), "every fifth axial slice": (5, 1, 1)}


def _changes(mask: Volume, spacing: float, name: str) -> dict[str, str]:
    resampled = plan_resample(mask, spacing=spacing, interpolation=name).run()
    before = label_table(mask, None).frame.set_index("label").query(f"volume_ml > {_LEAST_ML}")
    after = label_table(resampled, None).frame.set_index("label").reindex(before.index)
    percent = 100 * (after["volume_ml"].fillna(0) / before["volume_ml"] - 1)
    shifts = (after[["x", "y", "z"]] - before[["x", "y", "z"]]).median()
    return {
        "median change of volume": f"{percent.median():+z.1f}%",
        "worst change of volume": f"{percent.abs().max():.0f}%",
        "median shift along the worst axis": f"{shifts.abs().max():.2f} mm",
    }


def _restored_dice(mask: Volume, steps: tuple[int, int, int]) -> Iterator[str]:
    kept = mask.data[:: steps[0], :: steps[1], :: steps[2]]
    thinned = Volume(kept, mask.affine @ np.diag([*steps, 1]), "labels")
    for name in interpolations_for("labels"):
        restored = plan_resample_like(thinned, mask, interpolation=name).run()
        yield f"{change_table(mask, restored).frame['dice'].mean():.3f}"


def _surface_nets(mask: Volume, values: list[int]) -> Any:
    from vtkmodules.util.numpy_support import numpy_to_vtk
    from vtkmodules.vtkCommonCore import vtkSMPTools
    from vtkmodules.vtkCommonDataModel import vtkImageData
    from vtkmodules.vtkFiltersCore import vtkSurfaceNets3D

    vtkSMPTools.SetBackend("STDThread")
    vtkSMPTools.Initialize(thread_count())
    image, nets = vtkImageData(), vtkSurfaceNets3D()
    image.SetDimensions(*mask.shape[::-1])
    image.SetSpacing(*mask.spacing[::-1])
    image.GetPointData().SetScalars(numpy_to_vtk(mask.data.ravel()))
    nets.SetInputData(image)
    for place, value in enumerate(values):
        nets.SetLabel(place, value)
    nets.Update()
    return nets.GetOutput()


def _surfaces(scale: Scale, words: str, mask: Volume, most_triangles: int | None = None) -> Lines:
    labels, counts = np.unique(mask.data[mask.data != 0], return_counts=True)
    ours = partial(label_meshes, mask, most_triangles=most_triangles)
    cones = [np.linalg.det(mesh.vertices[mesh.faces].astype(float)) / 6 for mesh in ours().values()]
    errors = np.abs(np.array([part.sum() for part in cones]) / counts / geometry_of(mask).voxel_mm3 - 1)
    percents = f"{np.median(errors):.1%}, {errors.max():.1%}"
    yield row(f"{words}, ours", ms(scale.race(ours)[0]), f"{sum(map(len, cones)):,}", percents)
    if find_spec("vtkmodules") and most_triangles is None:
        theirs = partial(_surface_nets, mask, labels.tolist())
        triangles = f"{theirs().GetNumberOfPolys():,}"
        yield row(f"{words}, VTK's surface nets", ms(scale.race(theirs)[0]), triangles, "-")


def masks(scale: Scale) -> Lines:
    given = reorient(given_scan(scale)[1])
    mask, names = crop(given, size=np.add(given.shape, 2 * _PADDING).tolist()), interpolations_for("labels")
    yield from heading("", *names)
    for spacing in (2, 6):
        columns = [_changes(mask, spacing, name) for name in names]
        for figure in columns[0]:
            yield row(f"To {spacing} mm, {figure}", *(column[figure] for column in columns))
    for words, steps in _THINNINGS.items():
        yield row(f"Mean Dice, restored from {words}", *_restored_dice(mask, steps))
    yield ""
    yield from heading("Surfaces", "ms", "Triangles", "Error of volume: median, worst")
    yield from _surfaces(scale, "Every label", mask)
    yield from _surfaces(scale, "Enlarged, for display", scan_and_mask(scale)[1], SHOWN_TRIANGLES)
