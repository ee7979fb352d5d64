"""The pictures of coordinate rules and of residuals, for the concept pages."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from pictures.drawing import save
from scipy import ndimage

from napari_interp import diagnose
from napari_interp._kernels.coordinates import resize_map
from napari_interp.functional import interpolate

_RULES = {
    "half_pixel": "the default of PyTorch and ONNX",
    "align_corners": "SciPy's zoom",
    "asymmetric": "where ITK samples if the origin is kept",
}
_LENGTH, _COUNT = 48, 72


def _coordinate_rules() -> Figure:
    line = np.array([1.0, 4, 2, 5])
    figure = Figure(figsize=(10, 2.9), layout="constrained")
    for axes, (rule, who) in zip(figure.subplots(1, 3, sharey=True), _RULES.items()):
        values = interpolate(line[None, None], 8, mode="linear", coordinates=rule).ravel()
        positions = resize_map(4, 8, rule).positions
        axes.bar(range(4), line, width=1, color="0.92", edgecolor="0.75", label="input voxels")
        axes.plot([-0.6, 0, 1, 2, 3, 3.6], [1, *line, 5], color="0.45", linewidth=1)
        axes.vlines(positions, 0, values, color="tab:orange", linewidth=0.8)
        axes.plot(positions, values, "o", color="tab:orange", label="outputs")
        axes.set(title=f"{rule}\n{who}", xlabel="input index", xticks=range(4), ylim=(0, 5.6))
    figure.axes[0].legend(loc="upper left", frameon=False, fontsize=8)
    return figure


def _faults(image: np.ndarray) -> dict[str, np.ndarray]:
    positions = resize_map(_LENGTH, _COUNT, "half_pixel").positions

    def resized(along_w: np.ndarray) -> np.ndarray:
        at = np.meshgrid(positions, along_w, indexing="ij")
        return ndimage.map_coordinates(image, at, order=1, mode="nearest")

    right = resized(positions)
    stale = right.copy()
    stale[32:48, 48:64] = right[32:48, 32:48]
    return {
        "An index clamped too early": resized(positions.clip(0, _LENGTH - 2)),
        "Tiles with no halo": resized(np.where(np.arange(_COUNT) % 16 == 15, positions - 0.5, positions)),
        "A stale tile": stale,
        "Noise in the sums": right + 1e-3 * np.random.default_rng(1).standard_normal(right.shape, np.float32),
    }


def _residuals() -> Figure:
    image = np.random.default_rng(0).standard_normal((_LENGTH, _LENGTH), np.float32)
    figure = Figure(figsize=(10, 3.1), layout="constrained")
    for axes, (fault, output) in zip(figure.subplots(1, 4), _faults(image).items()):
        report = diagnose(image[None, None], output[None, None])
        limit = 0.6 * report[0].max_error
        assert report.region is not None
        verdict = report.region.text.split(",")[0].split(":")[0]
        axes.imshow(report.residual[0, 0], cmap="RdBu_r", vmin=-limit, vmax=limit, interpolation="nearest")
        axes.set(title=fault, xlabel=f'"{verdict}"', xticks=[], yticks=[])
    return figure


def make(folder: Path) -> None:
    save(_coordinate_rules(), folder / "coordinate-rules.png")
    save(_residuals(), folder / "residuals.png")
