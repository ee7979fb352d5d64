"""`register` against greedy and elastix, on pairs of scans whose true alignment is known."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from napari_interp._align.registration.registering import registered
from napari_interp._align.registration.report import RegistrationKind
from napari_interp._bench import registration_peers
from napari_interp._bench.measuring import Lines, Scale, heading, once, peak_bytes, row, timed
from napari_interp._bench.sample import given_scan, scan_and_mask
from napari_interp._core.arrays import Array
from napari_interp._io.contents import LPS_SIGNS
from napari_interp._io.files import read, save
from napari_interp._measure.scoring import score_table
from napari_interp._spatial.deformations import make_transform
from napari_interp._spatial.geometry import map_points
from napari_interp._spatial.jacobian import jacobian
from napari_interp._spatial.resizing import resample
from napari_interp._spatial.transforms import Affine, Transform
from napari_interp._spatial.volume import Volume, geometry_of
from napari_interp._spatial.warping import plan_warp

_MOVES = {
    "turned 15°, shifted 20 mm": ((15, 0, 0), (0, 12, 16)),
    "turned 30°, shifted 100 mm": ((0, 21, -21.5), (-60, 0, 80)),
    "turned 45.5°, shifted 200 mm": ((-24, 28, 22), (120, -160, 0)),
}
"""Degrees about x, y and z, and mm along them."""


@dataclass(frozen=True)
class _Case:
    name: str
    fixed: Volume
    moving: Volume
    kind: RegistrationKind
    score: Callable[[Transform], str]
    has_peers: bool = True


def _error(fixed_points: Array, moving_points: Array, found: Transform) -> str:
    return f"{np.linalg.norm(found(fixed_points) - moving_points, axis=1).mean():.2f} mm"


def _error_from(truth: Transform, fixed: Volume) -> Callable[[Transform], str]:
    """Measure the error at voxels that are brighter than the mean, which leaves out the air."""
    voxels = np.random.default_rng(0).integers(fixed.shape, size=(20000, 3))
    values = fixed.data[tuple(voxels.T)]
    points = map_points(fixed.affine, voxels[values > np.nanmean(values)])
    return partial(_error, points, truth(points))


def _dice(fixed: Volume, moving: Volume, found: Transform) -> str:
    # Nearest is what the peers' own tools would use. "auto" scores higher, for every tool.
    moved = plan_warp(moving, found, like=fixed, interpolation="nearest").run()
    return f"Dice {score_table(moved, fixed).frame['dice'].mean():.3f}"


def _moved(name: str, fixed: Volume, aligned: Volume) -> Iterator[_Case]:
    """Thicken the slices of a scan that is aligned already, and move it."""
    thick = resample(aligned, spacing=np.multiply(aligned.spacing, (3, 1, 1)).tolist())
    for words, (degrees, mm) in _MOVES.items():
        move = make_transform(fixed, rotate=degrees, shift=mm)
        assert isinstance(move, Affine)
        moving = replace(thick, affine=move.matrix @ thick.affine)
        yield _Case(f"{name}, {words}", fixed, moving, "rigid", _error_from(move, fixed))


def _given(files: Sequence[Path]) -> Iterator[_Case]:
    if not 2 <= len(files) <= 4:
        raise ValueError("--pair takes two scans, and then a table of points, two masks, or nothing")
    name, fixed, moving, truth = files[0].absolute().parent.name, read(files[0]), read(files[1]), files[2:]
    if not truth:
        yield from _moved(name, fixed, moving)
    elif len(truth) == 1:
        points = np.loadtxt(truth[0], delimiter=",", skiprows=1).reshape(-1, 2, 3) * LPS_SIGNS
        yield _Case(name, fixed, moving, "deformable", partial(_error, points[:, 0], points[:, 1]))
    else:
        first, second = (read(path, kind="labels") for path in truth)
        yield _Case(name, fixed, moving, "deformable", partial(_dice, first, second))


def _deformed(name: str, scan: Volume, has_peers: bool) -> _Case:
    """Make a second visit by a known deformation. Each visit gets noise of its own."""
    size = np.ptp(geometry_of(scan).corners, axis=0).mean()
    truth = make_transform(scan, rotate=(4, -3, 6), elastic=size / 50, bulge=0.1)
    random = np.random.default_rng(0)
    fixed, moving = (
        replace(one, data=one.data + random.integers(-25, 26, one.shape, np.int16))
        for one in (plan_warp(scan, truth, dtype=scan.data.dtype).run(), scan)
    )
    return _Case(name, fixed, moving, "deformable", _error_from(truth, fixed), has_peers)


def _cases(scale: Scale) -> Iterator[_Case]:
    for files in scale.pairs:
        yield from _given(files)
    scan = given_scan(replace(scale, quick=False))[0]
    yield _deformed(
        "The scan, deformed", resample(scan, spacing=12) if scale.quick else scan, not scale.quick
    )
    if not scale.quick:
        yield _deformed("The same at 300x512x512", scan_and_mask(scale, (300, 512, 512))[0], False)


def _from_files(fixed: Path, moving: Path, kind: RegistrationKind) -> Transform:
    return registered(read(fixed), read(moving), kind)


def _cells(case: _Case, found: Transform, seconds: float) -> tuple[str, int, str]:
    return case.score(found), int((jacobian(found, case.fixed).data <= 0).sum()), f"{seconds:.2f}"


def registration(scale: Scale) -> Lines:
    """Each tool is timed once, from two uncompressed files to a transform."""
    peers = registration_peers.installed()
    yield from heading(
        "Pair", "Kind", "Tool", "Accuracy", "Folded voxels", "Seconds", "Its time / ours", "Peak, GB"
    )
    for case in _cases(scale):
        with tempfile.TemporaryDirectory() as folder:
            files = Path(folder, "fixed.nii"), Path(folder, "moving.nii")
            for volume, path in zip((case.fixed, case.moving), files):
                save(volume, path)
            peak, found = peak_bytes(partial(registered, case.fixed, case.moving, case.kind))
            ours = once(partial(_from_files, *files, case.kind))
            yield row(case.name, case.kind, "ours", *_cells(case, found, ours), "", f"{peak / 1e9:.2f}")
            for name, peer in peers.items() if case.has_peers else ():
                seconds, its_transform = timed(partial(peer, *files, case.kind))
                yield row("", "", name, *_cells(case, its_transform(), seconds), f"{seconds / ours:.1f}x", "")
