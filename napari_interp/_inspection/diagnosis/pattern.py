"""Where the error of a near miss lies, in words."""

import numpy as np

from napari_interp._inspection.diagnosis.convention import Convention
from napari_interp._inspection.diagnosis.evidence import Comparison, Evidence
from napari_interp._inspection.diagnosis.prediction import locate
from napari_interp._inspection.diagnosis.resizing import reaches
from napari_interp._inspection.diagnosis.scene import Scene
from napari_interp._inspection.diagnosis.sites import Site, lattice
from napari_interp._kernels.arrays import Array

_AXES = "NCDHW"
_LOOKED_AT = 2**15
_STRAYS = 8


def _others(axis: int) -> tuple[int, ...]:
    return tuple(other for other in range(5) if other != axis)


def _edges(scene: Scene, one: Convention, site: Site, wrong: Array) -> str:
    inner = np.ones(wrong.shape, bool)
    for axis, (index, length) in enumerate(zip(locate(scene, one, site), scene.lengths)):
        if length > 3:
            margin = reaches(scene, one)[axis]
            inner &= (index >= margin) & (index <= length - 1 - margin)
    if not inner.any() or wrong[inner].mean() > 0.02 * wrong.mean():
        return ""
    return "at the edges, within a kernel's reach of the input's faces: suspect the padding rule"


def _block(rows: list[Array], wrong_count: int, shape: tuple[int, ...]) -> str:
    spans = [(int(found[0]), int(found[-1]) + 1) for found in rows]
    share = np.prod([(stop - start) / n for (start, stop), n in zip(spans, shape)])
    if share > 0.6 or wrong_count < 0.1 * share * np.prod(shape):
        return ""
    parts = (f"{name} {a}:{b}" for name, (a, b), n in zip(_AXES, spans, shape) if b - a < n)
    return f"in one block, {', '.join(parts)}: suspect a tile, a tail loop or a stride"


def _drift(size: Array) -> str:
    for axis in (2, 3, 4):
        profile = size[None].mean(axis=_others(axis))
        quarters = [part.mean() for part in np.array_split(profile, 4)] if len(profile) >= 4 else [0.0]
        for way, means in (("growing", quarters), ("shrinking", quarters[::-1])):
            if means == sorted(means) and means[-1] > 2 * means[0]:
                return f"in a drift, {way} along {_AXES[axis]}: suspect the step between positions"
    return ""


def _gain(found: Array, residual: Array) -> str:
    expected = (found - residual).ravel()
    terms = np.column_stack([expected - expected.mean(), np.ones(len(expected))])
    slope, offset = np.linalg.lstsq(terms, residual.ravel())[0]
    if np.abs(residual.ravel() - terms @ (slope, offset)).mean() > 0.1 * np.abs(residual).mean():
        return ""
    offset -= slope * expected.mean()
    return (
        f"in the values, which are {1 + slope:.6g} times as large, plus {offset:.3g}: "
        "suspect weights that do not sum to 1, or a rescaling"
    )


def where_it_lies(evidence: Evidence, one: Convention, comparison: Comparison) -> str:
    wrong, scene = comparison.wrong, evidence.scene
    count = int(np.count_nonzero(wrong))
    share = f"{count:,} of {wrong.size:,} voxels are out of tolerance"
    if count <= min(_STRAYS, wrong.size // 100):
        return f"{share}. The error lies in single voxels."
    site = lattice(wrong, _LOOKED_AT)
    residual = np.nan_to_num(site.of(comparison.residual).astype(np.float64), posinf=0, neginf=0)
    found = np.nan_to_num(site.of(evidence.output).astype(np.float64), posinf=0, neginf=0)
    rows = [np.flatnonzero(wrong.any(axis=_others(axis))) for axis in range(5)]
    place = (
        _edges(scene, one, site, site.of(wrong))
        or _block(rows, count, wrong.shape)
        or _gain(found, residual)
        or _drift(np.abs(residual))
        or f"all over, like noise of about {residual.std():.2g}: suspect the kernel, a shift or the precision"
    )
    return f"{share}. The error lies {place}."
