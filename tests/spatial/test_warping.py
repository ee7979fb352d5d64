import numpy as np
import pytest
from scipy import ndimage

from napari_interp import Affine, Volume, jacobian, make_transform, resize, warp
from napari_interp._spatial.transforms import DisplacementField
from napari_interp._spatial.volume import geometry_of
from napari_interp.functional import affine_grid
from tests import references
from tests.kernels.inputs import BACKENDS, PADDINGS, close, noise, same, tilted
from tests.references import index_of, world

backends = pytest.mark.parametrize("backend", BACKENDS)
SCAN = Volume(noise(5, 6, 7), tilted(1, shear=0.2))
CUBE = Volume(np.zeros((21, 21, 21)), np.eye(4) - 10 * np.outer([1, 1, 1, 0], [0, 0, 0, 1]))
TURN = make_transform(SCAN, rotate=(20, -10, 35), shift=(1, -2, 0.5), scale=0.9)


def shifting(*mm):
    matrix = np.eye(4)
    matrix[:3, 3] = mm
    return Affine(matrix)


def field_on(volume, vectors):
    found = np.moveaxis(np.broadcast_to(vectors, (*volume.shape, 3)), -1, 0)
    return DisplacementField(found.astype(np.float32), geometry_of(volume))


@backends
@pytest.mark.parametrize("padding_mode", PADDINGS)
@pytest.mark.parametrize("align_corners", [False, True])
@pytest.mark.parametrize(
    "transform", [TURN, lambda points: points + 3 * np.sin(points)], ids=["affine", "waves"]
)
def test_against_the_slow_loop(transform, align_corners, padding_mode, backend):
    like, options = (
        resize(SCAN, size=(4, 7, 5)),
        {"padding_mode": padding_mode, "align_corners": align_corners},
    )
    found = warp(SCAN, transform, like=like, backend=backend, **options)
    index = index_of(transform(world(like)), SCAN)
    close(found.data, references.sample(SCAN.data, index, fill=SCAN.data.min(), **options))
    same(found.affine, like.affine)


@backends
def test_against_scipy(backend):
    matrix = np.linalg.inv(SCAN.affine) @ TURN.matrix @ SCAN.affine
    expected = ndimage.affine_transform(SCAN.data, matrix, order=1, mode="grid-constant", cval=-9)
    close(warp(SCAN, TURN, padding_mode="zeros", fill=-9, backend=backend).data, expected)


@backends
def test_outside_is_air_and_not_water(backend):
    air = Volume(np.full((1, 1, 4), -1000, np.int16), np.eye(4))
    grid = np.array([[1, 0, 0], [1.25, 0, 0]]).reshape(1, 1, 2, 3)
    assert warp(air, grid, backend=backend).data.ravel().tolist() == [-1000, -1000]
    assert warp(air, grid, fill=0, backend=backend).data.ravel().tolist() == [-500, 0]
    with pytest.warns(UserWarning, match="do not overlap"):
        assert not warp(Volume(air.data, air.affine, "labels"), shifting(9, 0, 0), backend=backend).data.any()


@backends
@pytest.mark.parametrize("interpolation", ["linear", "nearest", "cubic"])
@pytest.mark.parametrize("dtype", ["float16", "uint8", "bool"])
def test_the_fill_is_not_rounded_to_the_source_type(dtype, interpolation, backend):
    volume = Volume(np.ones((2, 2, 2), dtype), np.eye(4))
    for fill in (0.1, -1000.1, 1e5, np.nan):
        with pytest.warns(UserWarning, match="do not overlap"):
            found = warp(volume, shifting(9, 0, 0), fill=fill, interpolation=interpolation, backend=backend)
        same(found.data, np.full(volume.shape, fill, np.float32))


def test_a_list_is_in_the_order_of_ants():
    double = Affine(np.diag([2.0, 1, 1, 1]))
    ramp = Volume(np.arange(12.0).reshape(-1, 1, 1), np.eye(4))
    for first in (shifting(1, 0, 0), field_on(ramp, (1, 0, 0))):
        close(warp(ramp, [first, double]).data.ravel()[:4], [2, 4, 6, 8])
        close(warp(ramp, [double, first]).data.ravel()[:4], [1, 3, 5, 7])


def test_a_chain_is_sampled_once():
    there_and_back = [lambda points: points + 0.37, shifting(-0.37, -0.37, -0.37)]
    same(warp(SCAN, there_and_back).data, SCAN.data)


def test_a_field_pulls_in_ras_millimetres():
    impulse = Volume(np.zeros((5, 5, 5)), np.eye(4))
    impulse.data[2, 2, 2] = 1
    assert np.argwhere(warp(impulse, field_on(impulse, (1, 0, 0))).data).tolist() == [[1, 2, 2]]


def test_a_field_is_linear_inside_and_the_identity_outside():
    field = field_on(SCAN, TURN(world(SCAN)) - world(SCAN))
    inside, outside = (world(SCAN)[1:] + 2 * world(SCAN)[:-1]) / 3, world(SCAN) + 100
    close(field(inside), TURN(inside))
    same(field(outside), outside)


def test_a_marked_voxel_of_a_field_gets_the_fill_and_spares_its_neighbours():
    vectors, expected = np.zeros((*SCAN.shape, 3)), SCAN.data.copy()
    vectors[2, 3, 4], expected[2, 3, 4] = np.nan, SCAN.data.min()
    same(warp(SCAN, field_on(SCAN, vectors), padding_mode="border").data, expected)


@pytest.mark.parametrize("align_corners", [False, True])
def test_an_identity_grid_of_another_size_is_a_resize(align_corners):
    grid = affine_grid(np.eye(3, 4)[None], (1, 1, 8, 4, 9), align_corners)
    found = warp(SCAN, grid, padding_mode="border", align_corners=align_corners)
    expected = resize(SCAN, size=(8, 4, 9), align_corners=align_corners)
    close(found.data, expected.data)
    close(found.affine, expected.affine)


@pytest.mark.parametrize("padding_mode", PADDINGS)
def test_vote_against_one_hot_with_100_labels(padding_mode):
    values = np.arange(100, dtype=np.int64) * 2**55 + 1
    labels = Volume(
        np.random.default_rng(0).permutation(np.resize(values, 210)).reshape(5, 6, 7), SCAN.affine, "labels"
    )
    mode = {"zeros": "grid-constant", "border": "nearest", "reflection": "reflect"}[padding_mode]
    index, choices = np.moveaxis(index_of(TURN(world(labels)), labels), -1, 0), np.append(0, values)
    shares = [
        ndimage.map_coordinates(1.0 * (labels.data == label), index, order=1, mode=mode, cval=label == 0)
        for label in choices
    ]
    found = warp(labels, TURN, interpolation="vote", padding_mode=padding_mode)
    same(found.data, choices[np.argmax(shares, axis=0)])


@pytest.mark.parametrize(
    ("options", "start", "end"),
    [
        ({"shift": (1, 2, 3)}, (0, 0, 0), (1, 2, 3)),
        ({"rotate": (90, 0, 0)}, (0, 4, 0), (0, 0, 4)),
        ({"rotate": (0, 90, 0)}, (0, 0, 4), (4, 0, 0)),
        ({"rotate": (0, 0, 90)}, (4, 0, 0), (0, 4, 0)),
        ({"rotate": (90, 90, 0)}, (0, 4, 0), (4, 0, 0)),
        ({"scale": (2, 1, 3)}, (1, 1, 1), (2, 1, 3)),
        ({"shear": (45, 0, 0)}, (0, 4, 0), (4, 4, 0)),
        ({"shear": (0, 45, 0)}, (0, 0, 4), (4, 0, 4)),
        ({"shear": (0, 0, 45)}, (0, 0, 4), (0, 4, 4)),
        ({"scale": (2, 1, 1), "rotate": (0, 0, 90), "shift": (1, 0, 0)}, (2, 0, 0), (1, 4, 0)),
        ({"twist": 270}, (4, 0, 7), (0, 4, 7)),
        ({"twist": 270, "shift": (1, 0, 2)}, (4, 0, -7), (1, -4, -5)),
    ],
)
@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1)])
def test_make_transform_moves_the_picture_as_described(order, options, start, end):
    volume = Volume(CUBE.data, shifting(30, -20, 5).matrix @ CUBE.affine[:, [*order, 3]])
    offsets = world(volume) - (30, -20, 5)
    spot = Volume(1.0 * (offsets == start).all(axis=-1), volume.affine)
    found = warp(spot, make_transform(spot, **options)).data
    assert offsets.reshape(-1, 3)[found.argmax()].tolist() == list(end)
    assert found.max() == pytest.approx(1, abs=1e-5)


def test_bulge_magnifies_the_centre():
    found = jacobian(make_transform(CUBE, bulge=0.5), CUBE).data
    assert found[10, 10, 10] == pytest.approx((1 - 0.5 * np.exp(-0.5 / 4.2**2)) ** 3, rel=1e-5)


def test_elastic_has_the_rms_asked_for_and_follows_its_seed():
    points = 300 * noise(20000, 3, dtype=float)
    first, again, other = (make_transform(CUBE, elastic=2, seed=seed)(points) - points for seed in (1, 1, 2))
    assert np.sqrt((first**2).sum(axis=1).mean()) == pytest.approx(2, rel=0.02)
    same(first, again)
    assert np.abs(first - other).mean() > 0.5


def test_the_jacobian_ignores_the_direction_of_the_grid():
    like = Volume(np.zeros((4, 5, 6)), np.diag([-1, -1, 1, 1]))
    close(jacobian(field_on(like, world(like) * (0.5, 0, 0)), like).data, np.full(like.shape, 1.5))


@pytest.mark.parametrize("shape", [(40, 50, 60), (1, 2, 3)])
def test_the_jacobian_of_a_quadratic_map_on_a_sheared_grid(shape):
    like = Volume(np.zeros(shape), SCAN.affine)
    found = jacobian([lambda points: points + points**2 * (0.01, 0, 0), TURN], like).data
    expected = (1 + 0.02 * world(like)[..., 0]) / 0.9**3
    close(found[1:-1, 1:-1, 1:-1], expected[1:-1, 1:-1, 1:-1])
    close(found, expected, 0.05)
    close(jacobian(TURN, like).data, np.full(shape, 0.9**-3))


@pytest.mark.parametrize("lost", [np.nan, np.inf])
def test_the_jacobian_is_nan_beside_a_lost_position(lost):
    like = Volume(np.zeros((7, 1, 1)), np.eye(4))
    found = jacobian(lambda points: np.where(points[:, :1] == 3, lost, points), like)
    close(found.data.ravel(), [1, 1, np.nan, np.nan, np.nan, 1, 1])
