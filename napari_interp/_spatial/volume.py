"""An array with its place in the patient."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from napari_interp._core.arguments import one_of
from napari_interp._core.arrays import Array, Shape, check_real, untensored
from napari_interp._core.sizes import check_memory, format_shape
from napari_interp._kernels.lazy.forking import prepare_for_forks
from napari_interp._spatial.description import Description
from napari_interp._spatial.geometry import Geometry, checked_affine

Kind = Literal["image", "labels"]


def is_lazy(data: object) -> bool:
    """Whether an array is chunked and read on demand, as dask's and zarr's are."""
    return all(hasattr(data, name) for name in ("chunks", "shape", "dtype")) and not hasattr(data, "dims")


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Volume:
    """Voxels, and the affine that places them.

    Parameters
    ----------
    data : array or PyTorch tensor
        The last three axes are spatial. Leading axes, such as time, pass through every operation.
        A dask or zarr array stays lazy, and so does every result made from it. `np.asarray(volume)` gives
        the voxels back.
    affine : (4, 4) array
        The matrix from the three spatial indices to RAS millimetres. An integer index is a voxel's centre.
    kind : {"image", "labels"}
        Whether the values are intensities or a mask. Labels keep their dtype and never gain a value.
    description : dict, or another volume's description, optional
        What the voxels mean. `read` fills it, every operation keeps it, and `write` stores it. Each key is
        optional, and is an attribute of `volume.description`:

        - "axes": a dict for each leading axis, such as `{"kind": "time", "step": 2.5}` (in seconds),
          `{"kind": "channel"}` or `{"kind": "vector", "vectors": "itk"}`.
        - "unit": the unit of the values, such as "HU".
        - "space": "scanner", "aligned", "talairach", "mni" or "template".
        - "padding": the value, or the (low, high) range, that marks voxels outside what was scanned.
        - "labels": a dict for each label, such as `{"value": 5, "name": "liver", "colour": "#dd8265"}`.

    Examples
    --------
    >>> Volume(np.zeros((4, 5, 6)), np.diag([2.5, 0.5, 0.5, 1])).spacing
    (2.5, 0.5, 0.5)
    >>> Volume(np.zeros((4, 5, 6)), np.eye(4), description={"unit": "HU"}).description.unit
    'HU'
    """

    data: Any
    affine: Array
    kind: Kind
    description: Description

    def __init__(
        self,
        data: Any,
        affine: ArrayLike,
        kind: Kind = "image",
        *,
        description: Description | Mapping[str, Any] | None = None,
    ) -> None:
        one_of("kind", kind, get_args(Kind))
        if is_lazy(data):
            prepare_for_forks()
        elif not isinstance(data, np.memmap):
            data = np.asarray(untensored(data))
        check_real("data", data.dtype)
        if len(data.shape) < 3 or 0 in data.shape:
            raise ValueError(
                f"data has shape {data.shape}; a volume needs three spatial axes and at least one voxel"
            )
        object.__setattr__(self, "data", data)
        object.__setattr__(self, "affine", checked_affine(untensored(affine)))
        object.__setattr__(self, "kind", kind)
        object.__setattr__(self, "description", _checked_description(description, data.shape))

    @property
    def shape(self) -> Shape:
        """The shape of `data`, leading axes included."""
        return tuple(self.data.shape)

    @property
    def spacing(self) -> tuple[float, ...]:
        """The length of one step along each spatial axis, in mm."""
        return tuple(geometry_of(self).spacing.tolist())

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        if is_lazy(self.data):
            check_memory(self.shape, self.data.dtype, "the volume", "take a part of its data")
        return np.array(self.data, dtype, copy=copy)

    def __repr__(self) -> str:
        spacing = " x ".join(f"{step:.6g}" for step in self.spacing)
        return f"<Volume {format_shape(self.shape)} {self.data.dtype} {self.kind}, {spacing} mm>"


def _checked_description(given: Description | Mapping[str, Any] | None, shape: Shape) -> Description:
    description = Description.from_plain({} if given is None else given)
    fitted = description.fitted(shape[:-3])
    # Another volume's description may come with a part of its data, such as one time point.
    if isinstance(given, Mapping) and description.axes and fitted != description:
        raise ValueError(
            f"the description's axes are {[axis.kind for axis in description.axes]}, but data has shape "
            f"{shape}; describe each axis before the last three, and give a vector three components"
        )
    return fitted


def described(volume: Volume, **changes: Any) -> Volume:
    """The same voxels, with some fields of their description changed."""
    return replace(volume, description=replace(volume.description, **changes))


def is_mask(volume: Volume) -> bool:
    """Whether a volume's values are labels. A mask that was read as an image still has its table of them."""
    return volume.kind == "labels" or bool(volume.description.labels)


def geometry_of(volume: Volume, name: str = "volume") -> Geometry:
    """Return a volume's grid, or refuse the argument `name` if it is no Volume."""
    if not isinstance(volume, Volume):
        raise TypeError(
            f"{name} is a {type(volume).__name__}; give a Volume, from read(path) or Volume(data, affine)"
        )
    return Geometry(volume.shape[-3:], volume.affine)
