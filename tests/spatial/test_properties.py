"""What holds for every volume, on seeded shapes, types, layouts, modes and affines."""

from functools import partial

import numpy as np
import pytest

from napari_interp import (
    Affine,
    Volume,
    apply_filter,
    convolve,
    gaussian,
    jacobian,
    make_transform,
    reorient,
    resample,
    resample_like,
    resize,
    warp,
)
from tests.kernels.inputs import BACKENDS, LAYOUTS, PADDINGS, close, laid_out, noise, same, tilted
from tests.kernels.plans import EXACT, PLANS, ROUNDED, scan
from tests.references import index_of, world

seeds = pytest.mark.parametrize("seed", range(32))
DTYPES = ["float16", "float32", "float64", "int16", "uint8", "int64", "bool"]


def drawn(seed, kernels, least=1):
    """A volume, and options for the operations that interpolate."""
    rng = np.random.default_rng(seed)
    data = noise(*rng.integers(least, least + 7, 3), dtype=DTYPES[seed % len(DTYPES)], seed=seed)
    volume = Volume(laid_out(data, rng.choice(LAYOUTS)), tilted(seed, rng.choice([0, 0.3])))
    choices = {"interpolation": kernels, "padding_mode": PADDINGS, "backend": BACKENDS}
    return volume, {name: str(rng.choice(values)) for name, values in choices.items()}


def regridded(volume, seed, **options):
    """Each result, with the transform from its positions to those that it read."""
    rng, still = np.random.default_rng(seed), Affine(np.eye(4))
    size, aligned = rng.integers(2, 12, 3), bool(rng.integers(2))
    yield resize(volume, size=size, align_corners=aligned, **options), still
    yield resize(volume, scale=rng.uniform(1, 2, 3), **options), still
    yield resample(volume, spacing=rng.uniform(0.5, 2, 3), **options), still
    straight = resample(volume, spacing=1.1, straighten=True, **options)
    yield straight, still
    yield resample_like(volume, straight, **options), still
    for elastic in (0, 0.5):
        move = make_transform(
            volume, rotate=rng.uniform(-40, 40, 3), shift=[0.3] * 3, elastic=elastic, seed=seed
        )
        yield warp(volume, move, align_corners=aligned, **options), move


@seeds
def test_the_identity_is_exact(seed):
    volume, options = drawn(seed, ["linear", "nearest", "cubic"])
    expected = volume.data.astype(float if volume.data.dtype.name == "float64" else np.float32)
    for found in (
        resize(volume, scale=1, antialias=options["interpolation"] != "nearest", **options),
        resample(volume, spacing=volume.spacing, **options),
        resample_like(volume, volume, **options),
        resample_like(reorient(volume, "ASL"), volume, **options),
        warp(volume, make_transform(volume), **options),
        warp(volume, lambda points: points, **options),
        gaussian(volume, sigma=0),
        convolve(volume, [0, 1, 0]),
    ):
        same(found.data, expected)
        close(found.affine, volume.affine, 1e-9)


@seeds
def test_constants_survive(seed):
    volume, options = drawn(seed, ["linear", "nearest", "cubic"])
    flat = Volume(np.broadcast_to(np.int16(-1000), volume.shape), volume.affine)
    for found in (
        *(found for found, _ in regridded(flat, seed, **options)),
        resize(flat, size=2, antialias=True, padding_mode=options["padding_mode"]),
        resample(flat, spacing=1.3, interpolation="area", padding_mode=options["padding_mode"]),
        *(
            apply_filter(flat, name, sigma=2 if name == "mean" else 1, padding_mode="zeros")
            for name in ("gaussian", "mean", "sharpen")
        ),
    ):
        close(found.data, np.full(found.shape, -1000))


@seeds
def test_a_linear_function_of_position_resamples_exactly(seed):
    grid, options = drawn(seed, ["linear", "cubic"], least=6)
    slope = noise(3, dtype=float, seed=seed)
    volume = Volume(world(grid) @ slope, grid.affine)
    for found, pull in regridded(volume, seed, **options):
        read = pull(world(found).reshape(-1, 3))
        index, margin = index_of(read, volume), options["interpolation"] == "cubic"
        inside = ((index >= margin) & (index <= np.array(volume.shape) - 1 - margin)).all(axis=-1)
        close(found.data.ravel()[inside], read[inside] @ slope, 1e-9)
    assert inside.any()


@pytest.mark.filterwarnings("ignore:These labels are too small")
@seeds
def test_labels_keep_their_type_and_gain_no_value(seed):
    image, options = drawn(seed, ["nearest", "vote"], least=2)
    labels = Volume(image.data, image.affine, "labels")
    allowed = set(labels.data.ravel().tolist()) | ({0} if options["padding_mode"] == "zeros" else set())
    for found, _ in regridded(labels, seed, **options):
        assert (found.kind, found.data.dtype) == ("labels", np.dtype(labels.data.dtype.name))
        assert set(found.data.ravel().tolist()) <= allowed


@pytest.mark.parametrize("name", EXACT | ROUNDED)
def test_leading_axes_pass_through(name):
    volume = scan(2, 3)
    found = PLANS[name](volume, fill=-2).run().data
    for item in np.ndindex(2, 3):
        close(found[item], PLANS[name](Volume(volume.data[item], volume.affine), fill=-2).run().data)


IMAGE = scan()
LABELS = Volume(noise(3, 4, 5, dtype=np.uint8), np.eye(4), "labels")
TURN = make_transform(IMAGE, rotate=[10] * 3)


@pytest.mark.parametrize(
    ("error", "message", "attempt"),
    [
        (ValueError, "three spatial axes", partial(Volume, np.zeros((3, 4)), np.eye(4))),
        (ValueError, "transposed", partial(Volume, IMAGE.data, IMAGE.affine.T)),
        (ValueError, "singular", partial(Volume, IMAGE.data, IMAGE.affine[:, [0, 0, 2, 3]])),
        (ValueError, "NaN", partial(Volume, IMAGE.data, IMAGE.affine * np.nan)),
        (ValueError, "spacing", partial(Volume, IMAGE.data, np.diag([1, 0, 1, 1]))),
        (TypeError, "give a Volume", partial(resize, IMAGE.data, scale=2)),
        (ValueError, "does not suit", partial(resize, LABELS, scale=2, interpolation="linear")),
        (ValueError, "antialias", partial(resize, LABELS, scale=0.5, antialias=True)),
        (ValueError, "cannot hold every", partial(resize, LABELS, scale=2, dtype="int8")),
        (
            ValueError,
            "method is 'fast'",
            partial(resize, LABELS, scale=2, interpolation="vote", method="fast"),
        ),
        (ValueError, "method is 'fast'", partial(resample, IMAGE, spacing=2, straighten=True, method="fast")),
        (ValueError, "spacing is 0", partial(resample, IMAGE, spacing=0)),
        (MemoryError, "coarser spacing", partial(resample, IMAGE, spacing=1e-320)),
        (MemoryError, "limit", partial(resample, IMAGE, spacing=1e-5)),
        (MemoryError, "is free", partial(resample, IMAGE, spacing=0.003)),
        (
            ValueError,
            "parallel",
            partial(resample, IMAGE, spacing=2, straighten=True, antialias=True, interpolation="cubic"),
        ),
        (ValueError, "parallel", partial(warp, IMAGE, TURN, interpolation="area")),
        (ValueError, "fill is 300", partial(warp, LABELS, TURN, fill=300)),
        (TypeError, r"Affine\(matrix\)", partial(warp, IMAGE, np.eye(4))),
        (TypeError, "holds a str", partial(warp, IMAGE, "warp.nii")),
        (ValueError, "grid has shape", partial(warp, IMAGE, noise(3, 4, 5, 2))),
        (ValueError, "must be equal", partial(warp, IMAGE, noise(3, 4, 5, 3), like=IMAGE)),
        (ValueError, "must keep it", partial(warp, IMAGE, np.transpose)),
        (ValueError, "must keep it", partial(jacobian, np.transpose, IMAGE)),
        (ValueError, "must keep it", partial(warp, IMAGE, [np.transpose, np.transpose])),
        (ValueError, "shear", partial(make_transform, IMAGE, shear=(0, 90, 0))),
        (ValueError, "scale is 0", partial(make_transform, IMAGE, scale=0)),
        (ValueError, "orientation is 'RRS'", partial(reorient, IMAGE, "RRS")),
        (ValueError, "invent labels", partial(gaussian, LABELS, sigma=1)),
        (ValueError, "negative", partial(gaussian, IMAGE, sigma=-1)),
        (ValueError, "limit", partial(gaussian, IMAGE, sigma=1e308)),
        (ValueError, "axis is 3", partial(apply_filter, IMAGE, "sobel", axis=3)),
        (ValueError, "axis is 1.0", partial(apply_filter, IMAGE, "sobel", axis=1.0)),
        (ValueError, "name is 'minimum'", partial(apply_filter, IMAGE, "minimum")),
        (ValueError, "NaN", partial(convolve, IMAGE, [1, np.nan])),
        (ValueError, "takes 2 channels", partial(convolve, IMAGE, noise(1, 2, 3, 3, 3))),
        (ValueError, "kernel spans", partial(convolve, IMAGE, noise(10, 1, 1), padding="valid")),
    ],
)
def test_bad_input_is_named(error, message, attempt):
    with pytest.raises(error, match=message):
        attempt()
