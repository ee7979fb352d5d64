"""The pictures of the tutorials and how-to guides, drawn from the variables that a page's examples leave.

Each function is named after its picture. A guide's picture is named after the guide.
"""

import tempfile
from contextlib import chdir
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from examples import DOCS, run_page
from pictures.drawing import SOFT_TISSUE, WIDE_WINDOW, diverging, panels, save, show, show_slice
from PIL import Image

import napari_interp as ni
from napari_interp import ascend, functional
from napari_interp._cli.main import main

ABDOMEN = -51
"""The height in mm of a slice through the liver, the stomach and the spleen."""


def tutorial_resampled(page):
    figure, axes = panels("6 x 3.2 x 3.2 mm", "8 mm", height=3.9)
    for one, volumes in zip(axes, [(page.ct, page.mask), (page.coarse_ct, page.coarse_mask)]):
        for volume in volumes:
            show_slice(one, volume, at=ABDOMEN)
    return figure


def tutorial_operations(page):
    figure, axes = panels("input", "grid_sample", "interpolate", "conv3d")
    for one, batch in zip(axes, (page.x, page.warped, page.resized, page.smoothed)):
        show(one, batch[0, 0, batch.shape[2] // 2], **WIDE_WINDOW)
    return figure


def compare_command(*flags):
    main(["compare", "sample_data/phantom_ct.nii.gz", "compare.png", "--force", *flags])
    return Image.open("compare.png").copy()


def compare_resize(page):
    return compare_command("--operation", "resize")


def compare_filter(page):
    return compare_command("--operation", "filter")


def compare_masks(page):
    main(
        ["compare", "sample_data/phantom_labels.nii.gz", "masks.png", "--spacing", "1", "--plane", "coronal"]
    )
    return Image.open("masks.png").copy()


def convert_dicom(page):
    ct = ni.read("ct.nii.gz")
    heights = [ct.affine[2] @ (index, 0, 0, 1) for index in range(ct.shape[0])]
    figure, axes = panels(*(f"S {height:.0f} mm" for height in heights), rows=2, height=2.2)
    for one, height in zip(axes, heights):
        show_slice(one, ct, at=height)
    return figure


def resample_a_ct_and_mask(page):
    figure, axes = panels("as stored", "1 mm", "1 mm, mask by nearest", height=3.3)
    stepped = ni.resample_like(page.mask, page.ct_1mm, interpolation="nearest")
    pairs = (page.ct, page.mask), (page.ct_1mm, page.mask_1mm), (page.ct_1mm, stepped)
    for one, volumes in zip(axes, pairs):
        for volume in volumes:
            show_slice(one, volume)
        one.set(xlim=(-35, 45), ylim=(65, -15))
    return figure


def thick_slices(page):
    names = "as stored", "spline on every axis", "nearest across the slices"
    figure, axes = panels(*(f"{plane}: {name}" for plane in ("coronal", "axial") for name in names), rows=2)
    for coronal, axial, volume in zip(axes[:3], axes[3:], (page.ct, page.blended, page.unblended)):
        show_slice(coronal, volume, "coronal", at=-45)
        coronal.set(xlim=(-140, 30), ylim=(150, 20))
        show_slice(axial, volume, at=-77)
        axial.set(xlim=(-140, 30), ylim=(90, -40))
    return figure


def remove_a_gantry_tilt(page):
    figure, axes = panels("the tilted scan's array", "the straightened array", height=3.8)
    for one, volume in zip(axes, (page.tilted, page.straight)):
        show_slice(one, volume, "sagittal", at=0)
    return figure


def frame(page):
    titles = "napari's canvas: scale and translation only", "Planes: with the frame, as in the patient"
    figure, axes = panels(*titles, height=3.8)
    for one, volume in zip(axes, (page.tilted, page.straight)):
        show_slice(one, volume, "sagittal", at=0)
    return figure


def choose_an_interpolation(page):
    names = "nearest", "linear", "cubic", "spline"
    errors = [f"{name}: round-trip error" for name in names]
    figure, axes = panels(*names, *errors, rows=2, height=2.1)
    for one, name in zip(axes, names):
        show_slice(one, page.layers[name], at=ABDOMEN)
    for one, name in zip(axes[4:], errors):
        unit = "HU" if name == errors[-1] else None
        show_slice(one, page.layers[name], at=ABDOMEN, unit=unit, **diverging(400))
    return figure


def convolve(page):
    figure, axes = panels("input", "convolve", "gaussian", "sobel_magnitude")
    for one, volume in zip(axes, (page.ct, page.sharpened, page.smoothed)):
        show_slice(one, volume, at=ABDOMEN)
    show_slice(axes[3], page.edges, at=ABDOMEN, vmin=0, vmax=100)
    return figure


def prediction_back_on_the_scan(page):
    figure, axes = panels("the model's input", "resampled from labels", "resampled from scores")
    show_slice(axes[0], page.model_input, at=66)
    for one, prediction in zip(axes[1:], (page.from_labels, page.from_scores)):
        show_slice(one, page.ct, at=63)
        show_slice(one, prediction, at=63)
    for one in axes:
        one.set(xlim=(-170, 30), ylim=(60, -120))
    return figure


def measure_organs(page):
    figure, (picture, volumes, means) = panels(
        "scan and mask", "volume, mL", "mean ± deviation, HU", height=3.2
    )
    for volume in (page.ct, page.mask):
        show_slice(picture, volume, "coronal", at=-45)
    rows = -np.arange(len(page.table))
    volumes.barh(rows, page.table["volume_ml"])
    volumes.set_yticks(rows, page.table["name"])
    volumes.set_xticks([0, 1000, 2000])
    means.errorbar(page.table["mean"], rows, xerr=page.table["std"], fmt="o")
    means.set(xticks=[-1000, -500, 0, 500], ylim=volumes.get_ylim())
    return figure


def apply_a_registration(page):
    figure, axes = panels("moving", "warped", "warped minus moving")
    show_slice(axes[0], page.moving, at=ABDOMEN)
    show_slice(axes[1], page.registered, at=ABDOMEN)
    difference = ni.Volume(page.registered.data - page.moving.data, page.fixed.affine)
    show_slice(axes[2], difference, at=ABDOMEN, unit="HU", **diverging(1000))
    return figure


def invert_a_transform(page):
    figure, axes = panels("moving", "warped", "warped back by the inverse")
    for one, volume in zip(axes, (page.moving, page.warped, page.restored)):
        show_slice(one, volume, at=ABDOMEN)
    return figure


def larger_than_memory(page):
    figure, axes = panels("the scan", "1000 x 1000 voxels of the result, at 0.1 mm", height=3.8)
    show_slice(axes[0], ni.Volume(np.asarray(page.scan.data), page.scan.affine))
    # The result is centred on the origin, in voxels of 0.1 mm.
    axes[0].indicate_inset((-52, -10, 100, 100), edgecolor="tab:orange", alpha=1, linewidth=2)
    show(axes[1], page.detail, **SOFT_TISSUE)
    return figure


def replace_scipy(page):
    figure, axes = panels("scipy.ndimage.zoom", "napari_interp.ndimage.zoom", "difference")
    show(axes[0], page.theirs[6], **SOFT_TISSUE)
    show(axes[1], page.ours[6], **SOFT_TISSUE)
    show(axes[2], page.ours[6] - page.theirs[6], unit="HU", **diverging(0.001))
    return figure


def nnunet(page):
    figure, axes = panels("the scan", "resample_image", "export_labels, on the scan", height=3.3)
    for one, volume in zip(axes, (page.ct, page.network_input, page.ct)):
        show_slice(one, volume, "coronal", at=-50, vmax=700)
    show_slice(axes[2], page.bones, "coronal", at=-50)
    return figure


def see_padding_and_align_corners(page):
    return Image.open("modes.png").copy()


def nan_in_a_grid(page):
    figure, axes = panels("zeros", "border", "border, with fill=np.nan (red)")
    results = [functional.grid_sample(page.x, page.grid, padding_mode=mode) for mode in ("zeros", "border")]
    for one, result in zip(axes, [*results, page.marked]):
        one.set_facecolor("tab:red")
        show(one, result[0, 0, 4], **SOFT_TISSUE)
        one.text(45, 39, "NaN", color="yellow", ha="center")
        one.text(75, 64, "inf", color="yellow", ha="center")
    return figure


def half_precision_grid(page):
    types = "float16", "bfloat16"
    figure, axes = panels(*(f"{name}: error in {what}" for what in ("position", "value") for name in types))
    for one, name, unit in zip(axes, types, (None, "voxels")):
        show_slice(one, page.layers[f"{name} error, voxels"], unit=unit, cmap="inferno", vmin=0, vmax=0.25)
    for one, name, unit in zip(axes[2:], types, (None, "HU")):
        show_slice(one, page.layers[f"{name} - exact"], unit=unit, **diverging(100))
    return figure


def why_does_my_resize_differ(page):
    figure, axes = panels("scikit-image's output", "minus PyTorch's default", "minus the convention found")
    plain = functional.interpolate(page.x, page.y.shape[2:])
    show(axes[0], page.y[0, 0, 6], cmap="gray")
    show(axes[1], (page.y - plain)[0, 0, 6], **diverging(0.5))
    show(axes[2], page.diagnosis.residual[0, 0, 6], unit="", **diverging(0.5))
    return figure


def identify_a_pipeline(page):
    scan = ni.resize(ni.read("sample_data/phantom_ct.nii.gz"), size=(16, 28, 24), antialias=True).data
    figure, axes = panels("input", "prepare(input)", "best.apply(input)", height=2.4)
    for one, array in zip(axes, (scan, page.prepare(scan), page.best.apply(scan))):
        show(one, array[:, array.shape[1] // 2], cmap="gray", aspect="auto")
    return figure


def expected_and_found(expected, found, found_title):
    figure, axes = panels("expected", found_title, "difference", height=2.3)
    limit = np.abs(expected).max()
    for one, array in zip(axes, (expected, found)):
        show(one, array, cmap="gray", vmin=-limit, vmax=limit)
    show(axes[2], found - expected, unit="", **diverging(limit))
    return figure


def find_a_kernels_bug(page):
    found = page.y[0, 0, 4]
    return expected_and_found(found - page.findings.residual[0, 0, 4], found, "my_resize")


def test_a_kernel(page):
    x, positions = np.float32([1, 4, 2, 3]).reshape(1, 1, 1, 1, 4), np.linspace(-1.6, 1.6, 321)
    grid = np.stack([positions, 0 * positions, 0 * positions], -1).reshape(1, 1, 1, -1, 3)
    figure, (axes,) = panels("four voxels, sampled along a line")
    axes.bar([-0.75, -0.25, 0.25, 0.75], x.ravel(), width=0.5, color="0.92", edgecolor="0.75")
    axes.plot(positions, functional.grid_sample(x, grid).ravel(), label="expected")
    axes.plot(positions, page.my_sampler(x, grid).ravel(), "--", label="my_sampler")
    axes.set(xlabel="normalised position", xticks=[-1, 0, 1], yticks=range(5), ylim=(-0.2, 4.4))
    axes.legend(frameon=False)
    return figure


def ascend_samplers(page):
    golden = ascend.read_bin("sampler/golden.bin", page.out.shape, "float32")
    return expected_and_found(golden[0, 0, 2], page.out[0, 0, 2], "the kernel's output")


GUIDES = (
    apply_a_registration,
    ascend_samplers,
    choose_an_interpolation,
    convert_dicom,
    convolve,
    find_a_kernels_bug,
    half_precision_grid,
    identify_a_pipeline,
    invert_a_transform,
    larger_than_memory,
    measure_organs,
    nan_in_a_grid,
    nnunet,
    prediction_back_on_the_scan,
    remove_a_gantry_tilt,
    replace_scipy,
    resample_a_ct_and_mask,
    see_padding_and_align_corners,
    test_a_kernel,
    thick_slices,
    why_does_my_resize_differ,
)


def name_of(picture) -> str:
    return picture.__name__.replace("_", "-")


def make(folder: Path) -> None:
    pages = {f"how-to/{name_of(picture)}.md": [picture] for picture in GUIDES}
    pages["how-to/remove-a-gantry-tilt.md"].append(frame)
    pages["how-to/choose-an-interpolation.md"].append(compare_masks)
    pages["tutorials/inspect-a-ct.md"] = [tutorial_resampled]
    pages["tutorials/two-samplers.md"] = [tutorial_operations, compare_resize, compare_filter]
    for name, pictures in pages.items():
        with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
            page = SimpleNamespace(**run_page(DOCS / name, Path(scratch)))
            for picture in pictures:
                save(picture(page), folder / f"{name_of(picture)}.png", width=1200)
