"""The quick bound on what a warp reads must hold every voxel that it does read."""

import dask.array as da
import numpy as np
import pytest

from napari_interp import Volume, make_transform, warp
from napari_interp._kernels.points import Points
from napari_interp._spatial import enclosing
from napari_interp._spatial.transforms import DisplacementField
from napari_interp._spatial.volume import geometry_of
from napari_interp._spatial.warping import plan_warp
from tests.kernels.inputs import noise, same, tilted
from tests.kernels.plans import scan


@pytest.fixture(autouse=True)
def _every_box_counts_as_large(monkeypatch):
    monkeypatch.setattr(enclosing, "_FEW_VOXELS", 0)


def field_on(volume, mm):
    vectors = noise(3, *volume.shape) * mm
    vectors[:, 1, 2, 3] = np.nan
    return DisplacementField(vectors, geometry_of(volume))


@pytest.mark.parametrize("seed", range(40))
def test_the_bound_holds_what_is_needed(seed, monkeypatch):
    monkeypatch.setattr(enclosing, "_WIDEST_MARGIN", 1e9)
    random = np.random.default_rng(seed)
    volume = Volume(da.zeros((400, 500, 600)), tilted(seed) if seed % 2 else np.eye(4))
    # A deformation about a small volume changes quickly between the points of the lattice.
    small = Volume(np.zeros((9, 30, 20)), volume.affine @ (np.eye(4) + np.eye(4, k=3) * 200))
    deformation = [{"twist": 2000}, {"bulge": -9}, {"elastic": 20}, {"scale": 0.2, "twist": 5}][seed // 2 % 4]
    transform = [make_transform(small, **deformation), field_on(small, 9)][: 1 + (seed > 30)]
    plan = plan_warp(
        volume, transform, interpolation="cubic", padding_mode=("zeros", "circular")[seed % 3 > 1]
    )
    box = tuple(
        slice(at + start, at + start + 30) for at, start in zip((190, 0, 0), random.integers(0, 9, 3))
    )
    bound = enclosing.enclosed_needs(plan.operator, plan.transform, geometry_of(volume), plan.geometry, box)
    for wide, exact in zip(bound, plan.operator.needs(box)):
        assert wide.start <= exact.start and exact.stop <= wide.stop


@pytest.mark.parametrize("deformation", [{"twist": 40}, {"bulge": -0.9, "elastic": 1, "rotate": (5, 9, 0)}])
def test_a_lazy_deformation_is_exact_without_a_pass_over_its_positions(deformation, monkeypatch):
    volume = scan()
    transform = [make_transform(volume, **deformation), field_on(volume, 0.5)]
    expected = warp(volume, transform, backend="numpy").data
    monkeypatch.setattr(enclosing, "_WIDEST_MARGIN", 1e9)
    monkeypatch.setattr(Points, "needs", None)
    lazy = Volume(da.from_array(volume.data, 6), volume.affine)
    same(warp(lazy, transform, backend="numpy").data.compute(), expected)
