"""A comparison: named pictures on one grid, any box of which can be computed."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from napari_interp._core.arrays import Array, Box, Shape, box_shape, relative, view_of, whole
from napari_interp._core.sizes import check_memory
from napari_interp._core.threads import Progress
from napari_interp._core.tiles import WHOLE_SLICES, tiles
from napari_interp._core.values import spread_sample
from napari_interp._kernels.positions import AffinePositions, Positions
from napari_interp._spatial.description import Description
from napari_interp._spatial.plan import Plan

Role = Literal["result", "difference", "share", "distance", "count"]
Compute = Callable[[Box, Box, Mapping[str, Array]], Array]
"""A function from a box of the output, a box of the leading axes and the earlier panels to the values."""

_SLAB_VOXELS = 2**21


@dataclass(frozen=True, eq=False)
class Panel:
    """One picture of a comparison. Its role says how it is coloured, and whether the table lists it."""

    name: str
    """The name of the panel's layer, and its key in what `compare` returns. Programs rely on it."""
    caption: str
    """The words on its tile, under the sentence of its row."""
    role: Role
    compute: Compute
    plan: Plan | None = None
    """The plan that the probe explains, if the panel is a plain result or counts that plan's input."""
    in_table: str = ""
    """The words for it in the table, where its caption would not do without that sentence."""


@dataclass(frozen=True)
class Row:
    """A line of the table, over the voxels that are finite."""

    name: str
    caption: str
    """The words for the row, which end in the unit where that is known."""
    figures: tuple[float, ...]
    """A number for each of the comparison's `headings`."""


@dataclass(frozen=True, eq=False)
class Comparison:
    """Pictures of one operation under several conventions.

    `base` gives the grid. Panels fill rows of `columns` cells, and `pictures` (RGB) follow them.
    """

    base: Plan
    panels: tuple[Panel, ...]
    columns: int
    sentences: tuple[str, ...]
    """What each row shows."""
    notes: tuple[str, ...] = ()
    also_tabled: tuple[tuple[str, str, str, str], ...] = ()
    """Differences that have no panel: a name, a caption, and the two results."""
    pictures: Mapping[str, Array] = field(default_factory=dict)
    distance_unit: str = "mm"
    assumed_unit: str = ""
    """What the words call the image's values, if its description does not say."""
    below: "Comparison | None" = None
    """Further rows, which lie on another grid."""
    score: Callable[[Progress | None], Any] | None = None
    """A function that makes the table of the interpolators, which takes the whole volume."""
    count_limits: tuple[float, float] | None = None
    """If the panels are counts, the ends of their colour scale, whose middle is the even share."""
    finish: "Callable[[Comparison, Progress | None], Comparison] | None" = None
    """A function that adds the panels, if no box of them is known before a pass over the whole volume."""
    is_held: bool = False
    """Whether the panels only hand out parts of volumes that are in memory."""

    def finished(self, progress: Progress | None = None) -> "Comparison":
        return self.finish(replace(self, finish=None), progress) if self.finish else self

    @property
    def headings(self) -> tuple[str, ...]:
        """What the figures of the table's rows are."""
        return ("% at 0", "least", "most") if self.count_limits else ("largest", "RMS")

    @property
    def parts(self) -> tuple["Comparison", ...]:
        """The comparison on each grid. Every other member describes this part alone."""
        return (self, self.below) if self.below else (self,)

    def compute(
        self, region: Box | None = None, items: Box = (), progress: Progress | None = None
    ) -> dict[str, Array]:
        region = region or whole(self.base.geometry.shape)
        items = items or whole(self.base.shape[:-3])
        shape = box_shape(items + region)
        slabs = tiles(region, _SLAB_VOXELS // math.prod(box_shape(items)), (1, 1, 8))
        if len(slabs) == 1 or (self.is_held and not items):
            return self._compute(region, items)
        remedy = "use the live preview, or a smaller volume"
        check_memory((len(self.panels), *shape), np.float32, "the comparison", remedy)
        out: dict[str, Array] = {}
        for done, slab in enumerate(slabs, 1):
            for name, values in self._compute(slab, items).items():
                if name not in out:
                    out[name] = np.empty(shape, values.dtype)
                view_of(out[name], relative(slab, region))[...] = values
            if progress:
                progress(done / len(slabs))
        return out

    def _compute(self, box: Box, items: Box) -> dict[str, Array]:
        made: dict[str, Array] = {}
        with np.errstate(invalid="ignore", over="ignore"):
            for panel in sorted(self.panels, key=lambda panel: panel.role == "difference"):
                values = panel.compute(box, items, made)
                shape = box_shape(items + box)
                made[panel.name] = values if values.shape == shape else np.broadcast_to(values, shape).copy()
        return {panel.name: made[panel.name] for panel in self.panels}

    def description_of(self, panel: Panel) -> Description:
        """Describe a panel's values. Only results and differences are in the image's unit."""
        description = self.base.description
        if panel.role == "result":
            return description
        unit = description.unit if panel.role == "difference" else None
        return Description(description.axes, unit, description.space)

    def colours_of(self, panel: Panel) -> str:
        return "labels" if self.base.kind == "labels" else panel.role

    def of_a_ct(self) -> "Comparison":
        """Return the comparison in words that say HU, a unit which a NIfTI file cannot name."""
        unit = "HU" if self.base.keeps_intensity else ""
        return replace(self, assumed_unit=unit, below=self.below and self.below.of_a_ct())

    def unit_of(self, role: Role) -> str:
        own = {"share": "", "count": "", "distance": self.distance_unit}
        return own.get(role, self.base.description.unit or self.assumed_unit)

    def table(self, values: Mapping[str, Array]) -> list[Row]:
        """Return the table's rows. The name of a difference ends in its unit, where that is known."""
        if self.count_limits:
            # Weights of both signs cancel only to within their rounding.
            noise = 1e-6 * max(-self.count_limits[0], 0)
            return [Row(one.name, one.in_table, _range_of(values[one.name], noise)) for one in self.panels]

        def row(name: str, caption: str, role: Role, *arrays: Array) -> Row:
            if role == "difference" and self.base.description.unit:
                name += f", {self.base.description.unit}"
            unit = "share" if role == "share" else self.unit_of(role)
            return Row(name, f"{caption}, {unit}" if unit else caption, _sizes_of(*arrays))

        def rows_of(role: Role) -> list[Row]:
            panels = [panel for panel in self.panels if panel.role == role]
            return [row(one.name, one.in_table or one.caption, role, values[one.name]) for one in panels]

        between = [
            row(name, caption, "difference", values[first], values[second])
            for name, caption, first, second in self.also_tabled
        ]
        return rows_of("difference") + between + rows_of("distance") + rows_of("share")

    def limits(self, values: Mapping[str, Array]) -> dict[str, tuple[float, float]]:
        """Colour limits of the panels that are not results. Differences share theirs, centred on zero."""
        differences = [values[panel.name] for panel in self.panels if panel.role == "difference"]
        reach = max(map(typical_reach, differences), default=0) or 1.0
        fixed = {"difference": (-reach, reach), "share": (0.0, 1.0), "count": self.count_limits}
        return {
            panel.name: fixed.get(panel.role) or (0.0, typical_reach(values[panel.name], 100) or 1.0)
            for panel in self.panels
            if panel.role != "result"
        }


def typical_reach(values: Array, percentile: float = 99) -> float:
    """A size that few non-zero values exceed, so that one outlier does not wash out a picture."""
    sizes = np.abs(spread_sample(values, 2**15))
    if not sizes.any() and values.size < 2**24:
        sizes = np.abs(values.ravel())
    sizes = sizes[(sizes > 0) & np.isfinite(sizes)]
    return float(np.percentile(sizes, percentile)) if len(sizes) else 0.0


def _sizes_of(values: Array, subtracted: Array | None = None) -> tuple[float, float]:
    """The largest size and the root mean square of the values that are finite."""
    largest, squares, count = 0.0, 0.0, 0
    for box in tiles(whole(values.shape[-3:]), _SLAB_VOXELS, WHOLE_SLICES):
        part = view_of(values, box)
        if subtracted is not None:
            with np.errstate(invalid="ignore"):
                part = part - view_of(subtracted, box)
        finite = np.isfinite(part)
        part = part.ravel() if finite.all() else part[finite]
        largest = max(largest, float(np.abs(part).max(initial=0)))
        squares += float(np.square(part, dtype=np.float64).sum())
        count += len(part)
    return largest, math.sqrt(squares / max(count, 1))


def _range_of(counts: Array, noise: float) -> tuple[float, float, float]:
    """The percentage of the counts that are 0, the least and the most."""
    zeros = sum(int(np.count_nonzero(np.abs(part) <= noise)) for part in counts)
    least, most = (float(end) if abs(end) > noise else 0.0 for end in (counts.min(), counts.max()))
    return 100 * zeros / counts.size, least, most


def of_plan(name: str, caption: str, plan: Plan) -> Panel:
    return Panel(name, caption, "result", lambda box, items, _: plan.compute(items + box), plan)


def difference(name: str, caption: str, first: str, second: str, in_table: str = "") -> Panel:
    return Panel(
        name, caption, "difference", lambda box, items, made: made[first] - made[second], None, in_table
    )


def distance(name: str, caption: str, first: Positions, second: Positions, steps: Array) -> Panel:
    """Show how far apart two sets of positions lie. Each column of `steps` is one index along an axis."""

    def compute(box: Box, items: Box, _: Mapping[str, Array]) -> Array:
        if isinstance(first, AffinePositions) and isinstance(second, AffinePositions):
            z, y, x = (part.astype(np.float32) for part in np.ogrid[box])
            rows = (steps @ (first.matrix - second.matrix)).astype(np.float32)
            apart = [(a * z + b * y + d) + c * x for a, b, c, d in rows]
        else:
            z, y, x = (first.at(box) - second.at(box)).astype(np.float32)
            apart = [a * z + b * y + c * x for a, b, c in steps.astype(np.float32)]
        return np.sqrt(sum(part * part for part in apart))

    return Panel(name, caption, "distance", compute)


def zeros_of(shape: Shape, dtype: Any = np.float32) -> Array:
    """Zeros that take no memory. Sampled with a fill of 1, they give the share that is padding."""
    return np.broadcast_to(np.zeros((), dtype), shape)
