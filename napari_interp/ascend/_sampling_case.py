"""Test data for GridSampler3D and UpsampleTrilinear3d: make a folder of it, and check a result against it."""

import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from napari_interp._core.arguments import integers, numbers, one_of
from napari_interp._core.arrays import Array, Shape, dtype_named
from napari_interp._diagnose.faults.examination import examine_call
from napari_interp._diagnose.faults.findings import Findings
from napari_interp.ascend._bin import DTYPES, StoredTensor, check_case_memory, little_endian
from napari_interp.ascend._contract import DEFAULT_PRODUCT, GRID_SAMPLER, UPSAMPLE
from napari_interp.ascend._grids import gaps_in, hard_grid
from napari_interp.ascend._operators import (
    INTERPOLATIONS,
    PADDINGS,
    Executor,
    grid_sampler_3d,
    upsample_trilinear_3d,
)
from napari_interp.functional import grid_sample, interpolate

CASE, INPUT, GRID, GOLDEN = "case.json", "input.bin", "grid.bin", "golden.bin"
FORMATS = ("NCDHW", "NDHWC")
_VERSION = 1


@dataclass(frozen=True)
class SamplingCase:
    """The arguments of one call of either operator."""

    operator: str
    input_shape: Shape
    """The input's (N, C, D, H, W), whatever the format."""
    output_size: Shape
    dtype: str
    format: str = "NCDHW"
    align_corners: bool = False
    interpolation_mode: int = 0
    padding_mode: int = 0
    scales: tuple[float, ...] = (0.0, 0.0, 0.0)
    product: str = DEFAULT_PRODUCT

    def __post_init__(self) -> None:
        one_of("operator", self.operator, (GRID_SAMPLER, UPSAMPLE))
        one_of("dtype", self.dtype, DTYPES)
        if not isinstance(self.align_corners, bool):
            raise ValueError(f"align_corners is {self.align_corners!r}; give true or false")
        one_of("format", self.format, FORMATS)
        object.__setattr__(self, "input_shape", integers("the input's shape", self.input_shape, 5))
        object.__setattr__(self, "output_size", integers("the output's size", self.output_size))
        object.__setattr__(self, "scales", numbers("scales", self.scales))
        for stored in self.files.values():
            check_case_memory((6, *stored.shape), np.float64)

    @property
    def files(self) -> dict[str, StoredTensor]:
        """What each raw file of the case holds, by the file's name."""
        files = {INPUT: StoredTensor(self.input_shape, self.dtype, self.format)}
        if self.operator == GRID_SAMPLER:
            files[GRID] = StoredTensor((self.input_shape[0], *self.output_size, 3), self.dtype, "ND")
        files[GOLDEN] = StoredTensor((*self.input_shape[:2], *self.output_size), self.dtype, self.format)
        return files

    def _planned(self, arrays: dict[str, Array]) -> Executor:
        """Check the operator's own contract, on arrays that are laid out as the files are."""
        rules: dict[str, Any] = {"format": self.format, "product": self.product}
        source, out, corners = arrays[INPUT], arrays[GOLDEN], self.align_corners
        if self.operator == UPSAMPLE:
            d, h, w = self.scales
            return upsample_trilinear_3d(source, self.output_size, corners, d, h, w, out, **rules)
        modes = self.interpolation_mode, self.padding_mode
        return grid_sampler_3d(source, arrays[GRID], *modes, corners, out, **rules)

    def _empty_arrays(self) -> dict[str, Array]:
        dtype = dtype_named(self.dtype)
        return {name: np.zeros(stored.shape_on_disk, dtype) for name, stored in self.files.items()}

    def generate(self, seed: int) -> dict[str, bytes | memoryview]:
        """Make random data and its golden result, as the contents of each file."""
        (seed,) = integers("seed", seed, 1, least=0)
        random, arrays = np.random.default_rng(seed), self._empty_arrays()
        executor = self._planned(arrays)
        arrays[INPUT][...] = random.standard_normal(arrays[INPUT].shape)
        if GRID in arrays:
            grid = arrays[GRID]
            grid[...] = hard_grid(random, grid.shape, self.input_shape[2:], self.align_corners, grid.dtype)
        executor.run()
        record = json.dumps({"version": _VERSION, **asdict(self)}, indent=2) + "\n"
        return {**{name: little_endian(array) for name, array in arrays.items()}, CASE: record.encode()}

    def examine(self, folder: Path, result: Path) -> Findings:
        """Hold a dump against the operator's result on the folder's inputs."""
        self._planned(self._empty_arrays())
        files = self.files
        files[GOLDEN].check(result, "dump the whole output buffer, in the input's dtype and format")
        output, source = files[GOLDEN].read(result), files[INPUT].read(folder / INPUT)
        options: dict[str, Any] = {"align_corners": self.align_corners}
        if self.operator == UPSAMPLE:
            uses_scales = min(self.scales) > 0 and not self.align_corners
            options |= {"scale_factor": self.scales} if uses_scales else {"size": self.output_size}
            return examine_call(output, interpolate, (source,), options)
        options["mode"] = INTERPOLATIONS[self.interpolation_mode]
        options["padding_mode"] = PADDINGS[self.padding_mode]
        grid = files[GRID].read(folder / GRID)
        findings = examine_call(output, grid_sample, (source, grid), options)
        gaps = gaps_in(grid, self.input_shape[2:], **options)
        untried = (f"Not tried, since the grid holds none: {gap}." for gap in gaps)
        return replace(findings, notes=(*findings.notes, *untried))


def read_case(folder: Path) -> SamplingCase:
    path = folder / CASE
    if not path.is_file():
        raise FileNotFoundError(
            f"found no {CASE} in {folder}; choose the folder that gen-grid-sampler or gen-upsample wrote"
        )
    try:
        record = json.loads(path.read_bytes())
        if (version := record.pop("version")) != _VERSION:
            raise ValueError(f"it has version {version!r}, and this release reads {_VERSION}")
        return SamplingCase(**record)
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise ValueError(f"{path} is not a case that the generator wrote: {error}") from None
