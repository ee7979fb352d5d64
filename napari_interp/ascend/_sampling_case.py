"""Test data for the samplers and their gradients: make a folder of it, and check a result against it."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from napari_interp._core.arguments import integers, numbers, one_of
from napari_interp._core.arrays import Array, Shape, dtype_named
from napari_interp._diagnose.faults.examination import examine_call
from napari_interp._diagnose.faults.findings import Findings
from napari_interp.ascend import _contract as contract
from napari_interp.ascend._backward import grid_sampler_3d_backward, upsample_trilinear_3d_backward
from napari_interp.ascend._bin import DTYPES, StoredTensor, check_case_memory, little_endian
from napari_interp.ascend._executor import Executor
from napari_interp.ascend._grids import gaps_in, hard_grid
from napari_interp.ascend._operators import grid_sampler_3d, upsample_trilinear_3d
from napari_interp.functional import grid_sample, grid_sample_backward, interpolate, interpolate_backward

CASE, INPUT, GRID, GRAD_OUTPUT = "case.json", "input.bin", "grid.bin", "grad_output.bin"
GOLDEN, GOLDEN_GRID = "golden.bin", "golden_grid.bin"
"""The right result, which for a backward operator is the input's gradient, and the grid's right gradient."""
_FILES = {
    contract.GRID_SAMPLER: (INPUT, GRID, GOLDEN),
    contract.UPSAMPLE: (INPUT, GOLDEN),
    contract.GRID_SAMPLER_BACKWARD: (GRAD_OUTPUT, INPUT, GRID, GOLDEN, GOLDEN_GRID),
    contract.UPSAMPLE_BACKWARD: (GRAD_OUTPUT, GOLDEN),
}
"""Each operator's tensors, in the order of its arguments."""
FORMATS = ("NCDHW", "NDHWC")
_VERSION = 1


@dataclass(frozen=True)
class SamplingCase:
    """The arguments of one call of an operator."""

    operator: str
    input_shape: Shape
    """The forward input's (N, C, D, H, W), whatever the format."""
    output_size: Shape
    dtype: str
    format: str = "NCDHW"
    align_corners: bool = False
    interpolation_mode: int = 0
    padding_mode: int = 0
    scales: tuple[float, ...] = (0.0, 0.0, 0.0)
    product: str = contract.DEFAULT_PRODUCT

    def __post_init__(self) -> None:
        one_of("operator", self.operator, _FILES)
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
        source = StoredTensor(self.input_shape, self.dtype, self.format)
        samples = replace(source, shape=self.input_shape[:2] + self.output_size)
        grid = StoredTensor((self.input_shape[0], *self.output_size, 3), self.dtype, "ND")
        names = _FILES[self.operator]
        golden = source if GRAD_OUTPUT in names else samples
        held = {INPUT: source, GRID: grid, GRAD_OUTPUT: samples, GOLDEN: golden, GOLDEN_GRID: grid}
        return {name: held[name] for name in names}

    @property
    def goldens(self) -> list[str]:
        return [name for name in self.files if name in (GOLDEN, GOLDEN_GRID)]

    def _planned(self, arrays: dict[str, Array]) -> Executor:
        """Check the operator's own contract, on arrays that are laid out as the files are."""
        sampler = self.interpolation_mode, self.padding_mode, self.align_corners
        resize = self.align_corners, *self.scales
        calls: dict[str, tuple[Callable[..., Executor], tuple[Any, ...]]] = {
            contract.GRID_SAMPLER: (grid_sampler_3d, sampler),
            contract.UPSAMPLE: (upsample_trilinear_3d, (self.output_size, *resize)),
            contract.GRID_SAMPLER_BACKWARD: (grid_sampler_3d_backward, (*sampler, (True, True))),
            contract.UPSAMPLE_BACKWARD: (
                upsample_trilinear_3d_backward,
                (self.output_size, self.input_shape, *resize),
            ),
        }
        operator, options = calls[self.operator]
        inputs = [array for name, array in arrays.items() if name not in self.goldens]
        outputs = [arrays[name] for name in self.goldens]
        return operator(*inputs, *options, *outputs, format=self.format, product=self.product)

    def _empty_arrays(self) -> dict[str, Array]:
        dtype = dtype_named(self.dtype)
        return {name: np.zeros(stored.shape_on_disk, dtype) for name, stored in self.files.items()}

    def generate(self, seed: int) -> dict[str, bytes | memoryview]:
        """Make random data and its golden result, as the contents of each file."""
        (seed,) = integers("seed", seed, 1, least=0)
        random, arrays = np.random.default_rng(seed), self._empty_arrays()
        executor = self._planned(arrays)
        # The gradient is drawn last, so that a backward case has the forward one's input and grid.
        if INPUT in arrays:
            arrays[INPUT][...] = random.standard_normal(arrays[INPUT].shape)
        if GRID in arrays:
            grid = arrays[GRID]
            grid[...] = hard_grid(random, grid.shape, self.input_shape[2:], self.align_corners, grid.dtype)
        if GRAD_OUTPUT in arrays:
            arrays[GRAD_OUTPUT][...] = random.standard_normal(arrays[GRAD_OUTPUT].shape)
        executor.run()
        record = json.dumps({"version": _VERSION, **asdict(self)}, indent=2) + "\n"
        return {**{name: little_endian(array) for name, array in arrays.items()}, CASE: record.encode()}

    def examine(self, folder: Path, dumps: dict[str, Path]) -> Findings:
        """Hold dumps against the operator's results on the folder's inputs. Their keys are golden files."""
        self._planned(self._empty_arrays())
        files = self.files
        for name, path in dumps.items():
            files[name].check(path, "dump the whole output buffer, in the dtype and format of " + name)
        outputs = {name: files[name].read(path) for name, path in dumps.items()}
        inputs = {name: files[name].read(folder / name) for name in files if name not in self.goldens}
        if GRID in inputs:
            return self._of_sampler(outputs, inputs)
        return self._of_resize(outputs[GOLDEN], inputs)

    def _of_resize(self, output: Array, inputs: dict[str, Array]) -> Findings:
        options: dict[str, Any] = {"align_corners": self.align_corners}
        uses_scales = min(self.scales) > 0 and not self.align_corners
        options |= {"scale_factor": self.scales} if uses_scales else {"size": self.output_size}
        if INPUT in inputs:
            return examine_call(output, interpolate, (inputs[INPUT],), options)
        return examine_call(output, interpolate_backward, (inputs[GRAD_OUTPUT], self.input_shape), options)

    def _of_sampler(self, outputs: dict[str, Array], inputs: dict[str, Array]) -> Findings:
        values = contract.checked_sampler(self.interpolation_mode, self.padding_mode, self.align_corners)
        options: dict[str, Any] = dict(zip(("mode", "padding_mode", "align_corners"), values))
        if GRAD_OUTPUT in inputs:
            gradients = outputs.get(GOLDEN), outputs.get(GOLDEN_GRID)
            findings = examine_call(gradients, grid_sample_backward, tuple(inputs.values()), options)
        else:
            findings = examine_call(outputs[GOLDEN], grid_sample, tuple(inputs.values()), options)
        gaps = gaps_in(inputs[GRID], self.input_shape[2:], **options)
        untried = (f"Not tried, since the grid holds none: {gap}." for gap in gaps)
        return replace(findings, notes=(*findings.notes, *untried))


def read_case(folder: Path) -> SamplingCase:
    path = folder / CASE
    if not path.is_file():
        generators = "gen-grid-sampler, gen-upsample or the backward form of either"
        raise FileNotFoundError(f"found no {CASE} in {folder}; choose the folder that {generators} wrote")
    try:
        record = json.loads(path.read_bytes())
        if (version := record.pop("version")) != _VERSION:
            raise ValueError(f"it has version {version!r}, and this release reads {_VERSION}")
        return SamplingCase(**record)
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise ValueError(f"{path} is not a case that the generator wrote: {error}") from None
