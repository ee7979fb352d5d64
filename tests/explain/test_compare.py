import itertools

import dask.array as da
import numpy as np
import pytest
from ml_dtypes import bfloat16
from scipy import ndimage

import napari_interp as ni
from napari_interp._explain.compare import panels
from napari_interp._explain.compare.planning import plan_compare
from napari_interp._explain.compare.sheet import draw_sheet
from tests import references
from tests.kernels.inputs import CONV_PADDINGS, PADDINGS, close, noise, same, spoilt, tilted

SHAPE = (5, 7, 6)
VOLUME = ni.Volume(noise(*SHAPE), tilted(1))
GRID = noise(4, 6, 5, 3) * 0.8
MOVE = ni.make_transform(VOLUME, rotate=(5, 10, 30), scale=0.7, shift=(1, 0, 0))
THETA = np.array([[1.2, 0.3, 0, 0.1], [-0.2, 1.1, 0.1, -0.2], [0.1, 0, 1.4, 0.05]]) * 1.0137  # no ties
CASES = {
    "warp": (ni.warp, (MOVE,), {}),
    "rebuilt twist": (ni.warp, (ni.make_transform(VOLUME, twist=40),), {"rebuild_grid": True}),
    "precision": (ni.warp, (GRID,), {"view": "precision"}),
    "resize": (ni.resize, (), {"size": (7, 9, 11)}),
    "matrix": (ni.resize, (), {"size": (7, 9, 11), "view": "matrix"}),
    "named filter": (ni.apply_filter, ("sobel_magnitude",), {}),
    "new channels": (ni.convolve, (noise(2, 3, 1, 3),), {}),
    "mixed channels": (ni.convolve, (noise(2, 3, 1, 3, 3),), {"stride": (1, 2, 1)}),
}


def arrays(*args, **options):
    return {name: layer.data for name, layer in ni.compare(*args, **options).items()}


def in_mm(theta):
    """The transform that theta stands for without aligned corners."""
    n = np.array(SHAPE)
    to_index = np.block([[np.diag(n / 2)[:, ::-1], (n[:, None] - 1) / 2], [np.zeros(3), 1]])
    to_world = VOLUME.affine @ to_index
    return ni.Affine(to_world @ np.vstack([theta, [0, 0, 0, 1]]) @ np.linalg.inv(to_world))


@pytest.mark.parametrize("given", ["affine", "function", "grid"])
@pytest.mark.parametrize("interpolation", ["linear", "nearest"])
def test_a_warp_is_pytorchs_on_one_grid_or_a_rebuilt_one(given, interpolation):
    torch = pytest.importorskip("torch")
    functional, source = torch.nn.functional, torch.tensor(VOLUME.data[None, None]).double()
    grids = [functional.affine_grid(torch.tensor(THETA[None]), source.shape, flag) for flag in (False, True)]
    transform = {"affine": in_mm(THETA), "function": in_mm(THETA).__call__, "grid": grids[0].numpy()}[given]
    mode = interpolation.replace("linear", "bilinear")
    for rebuild in (False,) if given == "grid" else (False, True):
        found = arrays(ni.warp, VOLUME, transform, rebuild_grid=rebuild, interpolation=interpolation)
        for padding, aligned in itertools.product(PADDINGS, (False, True)):
            grid = grids[aligned and rebuild]
            expected = functional.grid_sample(source, grid, mode, padding, aligned)[0, 0]
            close(found[f"{padding}, align_corners={aligned}"], expected.numpy())
            inside = functional.grid_sample(torch.ones_like(source), grid, mode, "zeros", aligned)[0, 0]
            close(found[f"from padding, {aligned}"], 1 - inside.numpy())


def test_a_warp_worked_by_hand():
    """x = -1, 0.5 and 1.5 read indices -0.5, 2.5, 4.5 without aligned corners, and 0, 2.25, 3.75 with."""
    volume = ni.Volume([[[10, 20, 30, 40]]], np.diag([1, 1, 2, 1]))
    comparison = plan_compare(ni.warp, volume, np.array([[[[-1, 0, 0], [0.5, 0, 0], [1.5, 0, 0]]]]))
    values = comparison.compute()
    assert {name: found.ravel().tolist() for name, found in values.items()} == {
        "zeros, align_corners=False": [5, 35, 0],
        "border, align_corners=False": [10, 35, 40],
        "reflection, align_corners=False": [10, 35, 35],
        "from padding, False": [0.5, 0, 1],
        "zeros, align_corners=True": [10, 32.5, 10],
        "border, align_corners=True": [10, 32.5, 40],
        "reflection, align_corners=True": [10, 32.5, 32.5],
        "from padding, True": [0, 0, 0.75],
        "zeros: True - False": [5, -2.5, 10],
        "border: True - False": [0, -2.5, 0],
        "reflection: True - False": [0, -2.5, -2.5],
        "align_corners shift, mm": [1, 0.5, 1.5],
    }
    table = {row.name: (row.figures[0], 3 * row.figures[1] ** 2) for row in comparison.table(values)}
    close(table["zeros: True - False"], (10, 131.25))
    close(table["border - zeros"], (40, 1625))
    close(table["align_corners shift, mm"], (1.5, 3.5))
    low, high = comparison.limits(values)["border: True - False"]
    assert 5 < high == -low <= 10


def test_the_shift_is_in_mm_on_a_sheared_grid():
    volume = ni.Volume(VOLUME.data, tilted(3, shear=0.3))
    move = ni.make_transform(volume, rotate=(0, 20, 0), scale=0.8)
    read = references.index_of(move(references.world(volume)), volume)
    apart = (read - (np.array(SHAPE) - 1) / 2) / SHAPE @ volume.affine[:3, :3].T
    for transform in (move, move.__call__):
        close(arrays(ni.warp, volume, transform)["align_corners shift, mm"], np.linalg.norm(apart, axis=-1))


def test_a_resize():
    found = arrays(ni.resize, VOLUME, size=(9, 7, 4))
    for aligned in (False, True):
        close(found[f"align_corners={aligned}"], references.resize(VOLUME.data, (9, 7, 4), aligned))
    line = arrays(ni.resize, ni.Volume([[[0, 30]]], np.diag([1, 1, 3, 1])), size=(1, 1, 4))
    close(line["align_corners shift, mm"].ravel(), [0.75, 0.25, 0.25, 0.75])


def test_a_filter():
    kernel = noise(3, 2, 3)
    found = arrays(ni.convolve, VOLUME, kernel, stride=(1, 2, 1))

    def convolved(data, weight, mode):
        return references.conv3d(data[None, None], weight[None, None], 0, (1, 2, 1), "same", 1, 1, mode)[0, 0]

    for mode in CONV_PADDINGS:
        close(found[mode], convolved(VOLUME.data, kernel, mode))
    same(found["zeros - replicate"], found["zeros"] - found["replicate"])
    close(
        found["from padding"], 1 - convolved(np.ones(SHAPE), np.abs(kernel), "zeros") / np.abs(kernel).sum()
    )
    share = arrays(ni.apply_filter, VOLUME, "mean")["from padding"]
    close(share, ndimage.uniform_filter(np.zeros(SHAPE), 3, mode="constant", cval=1))


@pytest.mark.parametrize("aligned", [False, True])
def test_precision(aligned):
    found = arrays(ni.warp, VOLUME, GRID, view="precision", align_corners=aligned, padding_mode="reflection")
    source = VOLUME.data[None, None]
    for dtype in (np.dtype(np.float16), np.dtype(bfloat16)):
        rounded = GRID.astype(dtype).astype(float)
        expected = references.grid_sample(source, rounded[None], "bilinear", "reflection", aligned)[0, 0]
        close(found[f"{dtype} grid"], expected)
        close(found[f"{dtype} - exact"], expected - found["exact grid"])
        error = (rounded - GRID) * (np.array(SHAPE[::-1]) - aligned) / 2
        close(found[f"{dtype} error, voxels"], np.linalg.norm(error, axis=-1), 1e-7)


def test_the_matrix_form():
    volume = ni.Volume(noise(2, 3, 384), np.eye(4))
    comparison = plan_compare(ni.resize, volume, size=(2, 5, 768), view="matrix")
    values = comparison.compute()
    close(values["matrix"][..., 1:-1:2], values["gather"][..., 1:-1:2])
    close(values["matrix - gather"], np.zeros((2, 5, 768)))
    assert comparison.notes[:2] == tuple(
        f"Axis {a} skips {s}% of the dense product." for a, s in enumerate((100.0, 0.0))
    )
    picture = list(comparison.pictures.values())[2]
    dark = (picture == picture[0, -1]).all(axis=-1)
    assert f"{dark.mean():.0%} skipped" in list(comparison.pictures)[2]
    assert picture[range(384), range(384)].min() > 200


@pytest.mark.parametrize(
    ("operation", "args", "options"),
    [
        *(
            (ni.warp, (MOVE,), {"padding_mode": p, "align_corners": a, "fill": -3})
            for p in PADDINGS
            for a in (False, True)
        ),
        (ni.warp, (GRID,), {"interpolation": "nearest", "align_corners": True}),
        (ni.resize, (), {"scale": 1.7}),
        (ni.resize, (), {"size": (3, 9, 4), "align_corners": True}),
        (ni.resize, (), {"scale": 2, "interpolation": "nearest"}),
        (ni.gaussian, (), {"sigma": 1, "padding_mode": "zeros", "fill": 2}),
        (ni.apply_filter, ("sobel_magnitude",), {"stride": (2, 1, 3), "bias": 1}),
        (ni.apply_filter, ("laplacian",), {"dilation": (1, 2, 1), "padding_mode": "circular"}),
        (ni.convolve, (noise(2, 2, 1, 3),), {"bias": (1, 2), "padding_mode": "reflect"}),
        (ni.convolve, (noise(2, 3, 1, 3, 3),), {"padding": "valid", "stride": 2}),
    ],
)
def test_pytorch_agrees(operation, args, options):
    pytest.importorskip("torch")
    volume = ni.Volume(noise(2, 3, *SHAPE), VOLUME.affine)
    found = arrays(operation, volume, *args, view="pytorch", **options)
    close(
        found["PyTorch, cpu"],
        operation(volume, *args, **options | {"fill": options.get("fill", 0)}).data,
        1e-4,
    )
    same(found["PyTorch - ours"], found["PyTorch, cpu"] - found["napari-interp"])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"interpolation": "cubic"}, "no cubic"),
        ({"interpolation": "nearest", "align_corners": True}, "PyTorch refused"),
        ({"device": "npu"}, "no npu device"),
    ],
)
def test_what_pytorch_lacks(options, cause):
    pytest.importorskip("torch")
    with pytest.raises(ValueError, match=cause):
        ni.compare(ni.resize, VOLUME, scale=2, view="pytorch", **options)


@pytest.mark.parametrize("case", CASES)
def test_boxes_slabs_and_lazy_sources_equal_the_whole(case, monkeypatch):
    operation, args, options = CASES[case]
    data = noise(2, 3, *SHAPE)
    comparison = plan_compare(operation, ni.Volume(data, VOLUME.affine), *args, **options)
    whole, table = (values := comparison.compute()), comparison.table(values)
    box, items = (slice(1, 2), slice(1, 4), slice(2, 5)), (slice(1, 2),) * (len(comparison.base.shape) - 3)
    lazy = plan_compare(operation, ni.Volume(da.from_array(data, 4), VOLUME.affine), *args, **options)
    for name, part in lazy.compute(box, items).items():
        assert whole[name].shape == comparison.base.shape
        close(part, whole[name][items + box])
    monkeypatch.setattr(panels, "_SLAB_VOXELS", 40 * np.prod(comparison.base.shape[:-3]))
    shares = []
    for name, pieced in comparison.compute(progress=shares.append).items():
        close(pieced, whole[name])
    assert len(shares) > 1 and shares[-1] == 1
    close([row.figures for row in comparison.table(whole)], [row.figures for row in table])


@pytest.mark.parametrize("case", ["warp", "precision", "resize", "matrix", "named filter"])
@pytest.mark.parametrize(
    "data", [spoilt(VOLUME.data), np.full(SHAPE, np.nan), np.zeros(SHAPE, bool), noise(1, 1, 1)]
)
def test_awkward_voxels_give_a_sheet_and_a_finite_table(case, data):
    operation, args, options = CASES[case]
    _, rows = draw_sheet(
        plan_compare(operation, ni.Volume(data, VOLUME.affine), *args, **options), "axial", 0, None
    )
    assert np.isfinite([row.figures for row in rows]).all()


def test_the_sheet_is_radiological_and_to_scale():
    data = np.zeros((4, 2, 3))
    data[3, 1, 1] = 1  # Right and Anterior
    comparison = plan_compare(ni.resize, ni.Volume(data, np.eye(4)), scale=1)
    sheet = np.array(draw_sheet(comparison, "axial", 1, None)[0])
    first = sheet[52:252, 6:406, 0]
    same(first, np.kron(np.uint8([[255, 0, 0, 0], [0, 0, 0, 0]]), np.ones((100, 100), np.uint8)))


@pytest.mark.parametrize(
    ("args", "options", "cause"),
    [
        ((ni.resample, VOLUME), {"spacing": 1}, "'resample'"),
        ((ni.gaussian, ni.Volume(np.ones(SHAPE, int), np.eye(4), "labels")), {"sigma": 2}, "labels"),
        ((ni.resize, VOLUME), {"scale": 2, "dtype": "int16"}, "dtype"),
        ((ni.resize, VOLUME), {"scale": 2, "align_corners": True}, "sets align_corners"),
        ((ni.resize, VOLUME), {"scale": 2, "rebuild_grid": True}, "rebuild_grid"),
        ((ni.resize, VOLUME), {"scale": 2, "device": "cuda"}, "only view 'pytorch'"),
        ((ni.resize, VOLUME), {"scale": 2, "view": "precision"}, "only a warp"),
        ((ni.warp, VOLUME, GRID), {"rebuild_grid": True}, "cannot be rebuilt"),
        ((ni.convolve, VOLUME, noise(3, 3)), {"view": "matrix"}, "one matrix for each axis"),
    ],
)
def test_refusals(args, options, cause):
    with pytest.raises(ValueError, match=cause):
        ni.compare(*args, **options)


def test_a_named_coordinate_rule_gets_a_row_of_its_own():
    found = arrays(ni.resize, ni.Volume([[[0, 40]]], np.eye(4)), size=(1, 1, 4), coordinates="asymmetric")
    assert found["coordinates=asymmetric"].ravel().tolist() == [0, 20, 40, 40]
    assert found["asymmetric - False"].ravel().tolist() == [0, 10, 10, 0]
