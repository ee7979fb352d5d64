"""A user's program, written against the releases with public names alone.

Add to it. Change a line only by an upgrade step of the changelog.
"""

import shlex
import subprocess
import sys

import dask.array as da
import numpy as np

import napari_interp as ni
from napari_interp import ascend, functional, ndimage, testing

AFFINE = np.array([[0.1, 0.3, -0.8, 12], [-0.2, 1.2, 0.2, -30], [-2.5, 0, 0.1, 7], [0, 0, 0, 1]])


def waves(*shape):
    return np.sin(np.arange(np.prod(shape)) ** 1.3).reshape(shape)


def scan():
    return ni.Volume((waves(4, 5, 7) * 900).astype("int16"), AFFINE)


def mask():
    return ni.Volume((np.arange(140).reshape(4, 5, 7) // 9 % 4 * 50).astype("uint8"), AFFINE, "labels")


def series():
    return ni.Volume(waves(2, 4, 5, 7).astype("float32"), AFFINE)


def volumes():
    ct, labels = scan(), mask()
    turn = ni.make_transform(ct, rotate=(5, -10, 20), shift=(1, 0, -1), scale=1.1, shear=(3, 0, 0))
    bend = ni.make_transform(ct, twist=20, bulge=0.3, elastic=0.5, seed=4)
    fine = ni.resample(ct, spacing=(2, 1.1, 0.7))
    lazy = ni.Volume(da.from_array(ct.data, (2, 3, 4)), AFFINE)
    return {
        "one angle": ni.warp(ct, ni.make_transform(ct, rotate=(15, 15, 15)), padding_mode="zeros"),
        "unused sigma": ni.apply_filter(ct, "mean"),
        "resize": ni.resize(ct, size=(3, 8, 5), antialias=True),
        "resize corners": ni.resize(ct, scale=1.5, align_corners=True, interpolation="cubic", dtype="int16"),
        "resize onnx": ni.resize(ct, scale=1.3, coordinates="asymmetric", method="matrix", backend="numpy"),
        "resize vote": ni.resize(labels, scale=1.4, interpolation="vote"),
        "resize in time": ni.resize(series(), size=3, interpolation="area"),
        "resample": fine,
        "straighten": ni.resample(
            ct, spacing=2, straighten=True, padding_mode="zeros", interpolation="linear"
        ),
        "resample_like": ni.resample_like(labels, fine, interpolation="nearest"),
        "warp": ni.warp(ct, turn, padding_mode="zeros"),
        "warp lazily": ni.warp(lazy, turn, padding_mode="zeros"),
        "warp chain": ni.warp(ct, [bend, ni.Affine(np.eye(4))], like=fine, padding_mode="reflection"),
        "warp grid": ni.warp(ct, waves(2, 3, 4, 3), align_corners=True, fill=-5),
        "jacobian": ni.jacobian(bend, ct),
        "reorient": ni.reorient(ct, "RAS"),
        "gaussian": ni.gaussian(ct, sigma=1.5),
        "sobel": ni.apply_filter(ct, "sobel", axis=2, padding_mode="zeros"),
        "sharpen": ni.apply_filter(ct, "sharpen", sigma=(2, 1, 1), amount=0.5, bias=3),
        "convolve": ni.convolve(ct, waves(2, 1, 2, 3), bias=(1, 2), stride=(1, 2, 1), padding="valid"),
        **{f"compare {name}": layer for name, layer in ni.compare(ni.resize, ct, scale=1.5).items()},
    }


def volumes_since_e7f10e3():
    ct, labels = scan(), mask()
    points = waves(5, 3) * 9
    fitted = ni.fit_transform(points, points * 1.05 + (0.4, -0.2, 0.3), "affine")
    coarse = ni.resample(ct, spacing=(2.5, 3, 2), interpolation="linear")
    return {
        "shrink": coarse,
        "grow back": ni.resample_like(coarse, ct, interpolation="spline", padding_mode="zeros"),
        "per axis": ni.resample(ct, spacing=1, interpolation=("nearest", "cubic", "linear")),
        "argmax": ni.resize(series(), scale=2, argmax=True),
        "crop": ni.crop(ct, around=labels, label=100, margin=1),
        "pad": ni.crop(ct, size=(6, 4, 9)),
        "pad positive": ni.crop(ni.clip(ct, low=100), size=(6, 4, 9), fill=100),
        "normalise": ni.normalise(ct, within=labels),
        "normalise range": ni.normalise(series(), by="range", share_scale=True),
        "median": ni.apply_filter(ct, "median", size=3),
        "fitted": ni.warp(ct, fitted, padding_mode="zeros"),
        "inverted": ni.warp(labels, ni.invert(fitted), interpolation="nearest"),
    }


def arrays_since_e7f10e3():
    batch = waves(1, 2, 3, 4, 5).astype("float32")
    wrong = functional.interpolate(batch, (4, 6, 9), mode="trilinear", align_corners=True)
    right = functional.interpolate(batch, (4, 6, 9), mode="trilinear")
    table = ni.measure(mask(), scan())
    return {
        "zoom": ndimage.zoom(batch[0, 0], 1.5, mode="nearest"),
        "map_coordinates": ndimage.map_coordinates(batch[0, 0], waves(3, 6) + 1, order=1),
        "resample_axis": functional.resample_axis(batch, 4, 7, step=0.6, mode="lanczos"),
        "measure": table[["label", "volume_ml", "mean"]].to_numpy(float),
        "measure_change": ni.measure_change(mask(), mask())["dice"].to_numpy(float),
        "verdicts": np.array(
            [
                testing.assert_matches(right, functional.interpolate, batch, (4, 6, 9)).matched,
                ni.diagnose(batch, wrong).matched,
            ]
        ),
    }


def arrays():
    batch = waves(1, 2, 3, 4, 5).astype("float32")
    grid = functional.affine_grid(np.eye(3, 4)[None] + waves(1, 3, 4) / 4, (1, 2, 2, 3, 4))
    resized = functional.interpolate(batch, (5, 6, 9), None, "trilinear", True)
    best = ni.diagnose(batch, resized)[0]
    out = np.empty((1, 2, 5, 6, 7), "float32")
    ascend.upsample_trilinear_3d(batch, (5, 6, 7), False, 0, 0, 0, out).run()
    budget = ascend.l1_budget((4, 8, 8), 3)
    return {
        "affine_grid": grid,
        "grid_sample": functional.grid_sample(batch, grid, "bilinear", "border", False),
        "interpolate": resized,
        "conv3d": functional.conv3d(batch, waves(2, 1, 2, 2, 3), [1.0, 2], 1, 1, 1, 2),
        "diagnose": np.array([best.matches, best.max_error < 1e-5, "align_corners" in best.description]),
        "candidate": best.apply(batch),
        "upsample": out,
        "layout": ascend.from_ndc1hwc0(ascend.to_ndc1hwc0(batch), 2),
        "budget": np.array([budget.weight, budget.input, budget.bias, budget.total, budget.fits]),
    }


COMMANDS = [
    "convert ct.nrrd out.nrrd --dtype float32 --orientation LPS",
    "resample mask.nrrd out.nrrd --labels --spacing 2 1 1",
    "resize ct.nrrd out.nrrd --size 3 4 9 --align-corners --padding-mode border",
    "warp ct.nrrd out.nrrd --rotate 0 0 15 --matrix '1 0 0 .5; 0 1 0 0; 0 0 1 0' --like mask.nrrd",
    "filter ct.nrrd out.nrrd --name mean --size 1 3 3 --sigma 2 --padding '0 1 1'",
    "filter ct.nrrd out.nrrd --kernel '1 2 1; 2 4 2' --method gather --padding-mode zeros --fill 7",
]
"""Each line is also the name of its result, so the changelog's upgrade steps are made as it is run."""
UPGRADES = {
    " --sigma 2": "",
    "--like mask.nrrd": "--like mask.nrrd --padding-mode zeros",
    "--labels": "--labels --interpolation nearest",
}


def command(line, folder):
    subprocess.run([sys.executable, "-m", "napari_interp", *shlex.split(line)], cwd=folder, check=True)


def command_results(folder):
    ni.write(scan(), folder / "ct.nrrd")
    ni.write(mask(), folder / "mask.nrrd")
    for line in COMMANDS:
        upgraded = line
        for old, new in UPGRADES.items():
            upgraded = upgraded.replace(old, new)
        command(
            f"{upgraded} --force" if line.startswith("convert") else f"{upgraded} --force --backend numpy",
            folder,
        )
        yield line, ni.read(folder / "out.nrrd")


def results(folder):
    """Every array that the program makes, by name."""
    made = arrays() | arrays_since_e7f10e3()
    for name, volume in [*(volumes() | volumes_since_e7f10e3()).items(), *command_results(folder)]:
        made[name], made[f"{name}, affine"] = np.asarray(volume.data), volume.affine
    return made
