"""Say where the wrong voxels lie, and name a cause if that place proves one."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._diagnose.faults.periods import period_of, runs_of
from napari_interp._diagnose.faults.simulation import AXIS_NAMES, Voxels, first_few, listed
from napari_interp._diagnose.faults.trial import as_voxels, some_of

_SAMPLED = 2**14
_STRAYS = 8
"""Up to this many scattered voxels are too few to show a pattern."""
_MOST_TILES = 64
_LARGEST_PART = 0.6
"""More than this share of the output is no longer a part of it, such as a tile or a tail."""


@dataclass(frozen=True)
class Region:
    """Where the wrong voxels of an output lie.

    Attributes
    ----------
    text : str
        The pattern in words.
    axes : str
        The axes along which the pattern runs, as letters of "NCDHW".
    side : {"", "low", "high", "both"}
        The end of those axes at which the voxels lie, if they keep to one.
    period : float or None
        The distance at which they recur, in voxels.
    channels : tuple of int
        The channels that hold any wrong voxel.
    value : float or None
        The value that they all hold, if there is one.
    causes : tuple of str
        The causes that this pattern proves by itself.
    """

    text: str
    axes: str = ""
    side: str = ""
    period: float | None = None
    channels: tuple[int, ...] = ()
    value: float | None = None
    causes: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class _Errors:
    """The wrong voxels of an output, with a sample of them."""

    wrong: Array
    places: Array
    """The flat indices of all the wrong voxels."""
    counts: list[Array]
    """For each of the five axes, the number of wrong voxels in each row."""
    voxels: Voxels
    actual: Array
    residual: Array
    held: float | None
    """The value that all the wrong voxels hold, if there is one."""
    covered: Array
    """A mask of the wrong voxels, and of those that hold that value too and so are right by chance."""

    @property
    def box(self) -> tuple[slice, ...]:
        return tuple(slice(rows[0], rows[-1] + 1) for rows in map(np.flatnonzero, self.counts))

    def fills(self, part: Array) -> bool:
        """Whether a part of `covered` is full. Stale values can be right here and there."""
        return bool(part.all() if self.held is not None else part.mean() >= 0.9)


def counts_along_axes(wrong: Array) -> list[Array]:
    """Count the marked voxels in each row of each of five axes."""
    lines = np.count_nonzero(wrong, axis=4)
    others = [lines.sum(axis=tuple({0, 1, 2, 3} - {axis})) for axis in range(4)]
    return [*others, np.count_nonzero(wrong.reshape(-1, wrong.shape[4]), axis=0)]


def _errors(output: Array, residual: Array, wrong: Array) -> _Errors:
    places = np.flatnonzero(wrong)
    voxels = as_voxels(some_of(places, _SAMPLED), wrong.shape)
    actual, differences = (array[tuple(voxels)].astype(np.float64) for array in (output, residual))
    held, covered = None, wrong
    if len(np.unique(actual)) == 1:
        held = float(actual[0])
        covered = wrong if np.isnan(held) else wrong | (output == output.dtype.type(held))
    return _Errors(wrong, places, counts_along_axes(wrong), voxels, actual, differences, held, covered)


def find_region(
    output: Array, residual: Array, wrong: Array, faces_passed: Callable[[Voxels], Array]
) -> Region:
    """Describe the wrong voxels, of which there is at least one. All three arrays have five axes."""
    errors = _errors(output, residual, wrong)
    faces = _at_faces(errors, faces_passed)
    if seam := _in_seams_of_axes(errors) or _in_flat_seams(errors):
        region = _with_contents(seam, errors)
    elif faces and faces.causes and errors.held is None:
        region = faces
    elif errors.held is None and _spares_only_padding(errors, faces_passed):
        region = _scattered(errors)
    elif (block := _in_block(errors)) and (filled := _with_contents(block, errors)).causes:
        region = replace(filled, causes=filled.causes + (faces.causes if faces else ()))
    elif faces and faces.causes:
        region = faces
    elif block and wrong.mean() <= _LARGEST_PART:
        region = block
    else:
        region = faces or _scattered(errors)
    return replace(region, channels=tuple(np.flatnonzero(errors.counts[1]).tolist()), value=errors.held)


def _spares_only_padding(errors: _Errors, faces_passed: Callable[[Voxels], Array]) -> bool:
    """Whether all of the interior is wrong. The rest may then be right only because it reads nothing."""
    voxels = as_voxels(some_of(errors.wrong.size, 2048), errors.wrong.shape)
    interior = errors.wrong[tuple(voxels)][~faces_passed(voxels).any(axis=0)]
    return len(interior) >= 8 and bool(interior.all())


def _with_contents(region: Region, errors: _Errors) -> Region:
    """Add "unwritten" if the region holds one value, or if a part of the output holds unrelated ones."""
    is_tiny = len(errors.places) < 4 and region.side != "high"
    if errors.held is not None and not is_tiny:
        contents = f"They all hold {errors.held:g}"
        if errors.wrong.all() and not np.isfinite(errors.held):
            # A division by zero gives this too.
            return replace(region, text=f"all over. {contents}")
    elif errors.wrong.mean() <= _LARGEST_PART and _is_unrelated(errors):
        contents = "Their values have nothing to do with the right ones"
    else:
        return region
    return replace(region, text=f"{region.text}. {contents}", causes=(*region.causes, "unwritten"))


def _is_unrelated(errors: _Errors) -> bool:
    """Whether the values are wild, or else surely do not follow the right ones."""
    expected = errors.actual - errors.residual
    is_wild = ~(np.abs(errors.actual) < 1e20) | (np.abs(errors.actual) < 1e-20)
    if is_wild.mean() > 0.5:
        return True
    actual, expected = errors.actual[~is_wild], expected[~is_wild]
    if len(actual) < 16 or not expected.var() > 0:
        return False
    slope = np.cov(expected, actual)[0, 1] / expected.var(ddof=1)
    doubt = np.std(actual - slope * expected) / expected.std() / np.sqrt(len(actual))
    is_near_zero = abs(slope) < max(0.25, 3 * doubt)
    is_far_from_one = abs(1 - slope) > 4 * doubt
    return bool(is_near_zero and is_far_from_one) or doubt > 10


def _span(start: int, stop: int) -> str:
    return f"{start}" if stop == start + 1 else f"{start}:{stop}"


def _spans(errors: _Errors) -> dict[str, str]:
    """Name the part of each axis to which the wrong voxels keep, unless they run from end to end."""
    sides = zip(AXIS_NAMES, errors.box, errors.wrong.shape)
    return {name: f"{name} {_span(at.start, at.stop)}" for name, at, n in sides if at.stop - at.start < n}


def _within(errors: _Errors, skipped: str = "") -> str:
    """Give a clause with the `_spans` of all but the skipped axes."""
    parts = [span for name, span in _spans(errors).items() if name not in skipped]
    return f", within {', '.join(parts)}" if parts else ""


def _one_side(sides: set[str]) -> str:
    return "both" if len(sides) > 1 else next(iter(sides))


def heavy_rows(counts: Array) -> Array:
    """Mark the rows that hold any wrong voxel, or if all do, those that hold far more than the others."""
    return counts > (0 if counts.min() == 0 else (counts.min() + counts.max()) / 2)


def _in_seams_of_axes(errors: _Errors) -> Region | None:
    rows = {axis: heavy_rows(errors.counts[axis]) for axis in (4, 3, 2, 1)}
    periods = {axis: period_of(np.flatnonzero(heavy), len(heavy)) for axis, heavy in rows.items()}
    periodic = [axis for axis, period in periods.items() if period]
    if not periodic:
        return None
    # A few strays can lie at regular intervals by chance.
    fewest_rows = min(np.count_nonzero(heavy) for heavy in rows.values() if heavy.any())
    if len(errors.places) < 4 * fewest_rows and errors.wrong.size >= 256:
        return None
    # An axis with one seam shows no period of its own.
    single = [axis for axis in (4, 3, 2) if axis not in periodic and 0 < rows[axis].mean() <= 0.5]
    for axes in [*([axis] for axis in periodic), periodic, periodic + single]:
        if np.any([rows[axis][errors.voxels[axis]] for axis in axes], axis=0).all():
            parts = [_seam_words(AXIS_NAMES[axis], rows[axis], periods[axis]) for axis in axes]
            names = "".join(AXIS_NAMES[axis] for axis in sorted(axes))
            text = f"at regular intervals: {'; '.join(parts)}{_within(errors, names)}"
            return Region(text, names, period=periods[axes[0]], causes=("seam",))
    return None


def _in_flat_seams(errors: _Errors) -> Region | None:
    if len(errors.places) > 2**20:
        return None
    for name, size in (("each channel", errors.wrong[0, 0].size), ("the output", errors.wrong.size)):
        places = np.unique(errors.places % size)
        # Whole rows recur in the flat order too, without being a seam.
        if (period := period_of(places, size, fewest=4)) and not _is_row_length(period, errors):
            spacing = f"every {period:g} voxels, from {places[0]}"
            text = f"at regular intervals in the flat order of {name}: {spacing}"
            return Region(text, period=period, causes=("seam",))
    return None


def _is_row_length(period: float, errors: _Errors) -> bool:
    return any(round(period) % length == 0 for length in np.cumprod(errors.wrong.shape[::-1]) if length > 1)


def _seam_words(name: str, rows: Array, period: float | None) -> str:
    runs = [_span(*run) for run in runs_of(np.flatnonzero(rows))]
    shown = f"{name} {first_few(runs, 4)}"
    return f"{shown} (period {period:.4g})" if period else shown


def _in_block(errors: _Errors) -> Region | None:
    """Find a tile, the tails of some axes, a run of the flat order, or a few tiles."""
    if not errors.fills(errors.covered[errors.box]):
        return _in_ends(errors) or _in_flat_run(errors) or _in_tiles(errors)
    if not (spans := _spans(errors)):
        return Region("everywhere") if errors.held is not None else None
    names, parts = "".join(spans), ", ".join(spans.values())
    if all(at.stop == length for at, length in zip(errors.box, errors.wrong.shape)):
        return Region(f"in the tail, {parts}", names, "high")
    return Region(f"in one block, {parts}", names) if len(errors.places) > 1 else None


def _in_ends(errors: _Errors) -> Region | None:
    """Find full slabs at the ends of some axes, which together hold all the wrong voxels."""
    box, inside = errors.box, errors.covered[errors.box]
    is_explained, spans, sides = np.zeros(errors.voxels.shape[1], bool), {}, set()
    for axis, counts in enumerate(counts_along_axes(inside)):
        is_full = counts >= inside.size / len(counts) * (0.97 if errors.held is None else 1)
        for start, stop in runs_of(np.flatnonzero(is_full) + box[axis].start):
            side = "low" if start == 0 else "high" if stop == errors.wrong.shape[axis] else ""
            if side and stop - start < len(counts):
                is_explained |= (errors.voxels[axis] >= start) & (errors.voxels[axis] < stop)
                spans[f"{AXIS_NAMES[axis]} {_span(start, stop)}"] = AXIS_NAMES[axis]
                sides.add(side)
    if not is_explained.all():
        return None
    names, side = "".join(dict.fromkeys(spans.values())), _one_side(sides)
    ends = "tails" if side == "high" else "ends"
    return Region(f"in the {ends}, {listed(list(spans))}{_within(errors, names)}", names, side)


def _in_flat_run(errors: _Errors) -> Region | None:
    shape = errors.wrong.shape
    for name, leading in (("the output", 0), ("each item", 1), ("each channel", 2), ("each plane", 3)):
        size = int(np.prod(shape[leading:]))
        places = errors.places % size if leading else errors.places
        start, stop = int(places.min()), int(places.max()) + 1
        if 1 < stop - start < 0.9 * size and errors.fills(errors.covered.reshape(-1, size)[:, start:stop]):
            if stop == size:
                return Region(f"in the last {stop - start} voxels of {name}, in flat order", side="high")
            return Region(f"in one run of {name}'s flat order, {start}:{stop}")
    return None


def _in_tiles(errors: _Errors) -> Region | None:
    from scipy import ndimage

    if errors.held is None or errors.wrong[errors.box].size > 2**23:
        return None
    numbered, count = ndimage.label(errors.wrong[errors.box])
    if count > _MOST_TILES or len(errors.places) < 8 * count:
        return None
    inside = errors.covered[errors.box]
    is_tiled = all(inside[tile].all() for tile in ndimage.find_objects(numbered))
    return Region(f"in {count} blocks{_within(errors)}") if is_tiled else None


def _at_faces(errors: _Errors, faces_passed: Callable[[Voxels], Array]) -> Region | None:
    """Find that only voxels that read the padding are wrong. On several faces, that proves it at fault."""
    passed = faces_passed(errors.voxels)
    anywhere = faces_passed(as_voxels(some_of(errors.wrong.size, 2048), errors.wrong.shape)).any(axis=0)
    by_chance = anywhere.mean() ** passed.shape[1]
    if not passed.any(axis=0).all() or by_chance > 1e-4:
        return None
    names, side, ends = faces_at_fault(passed)
    is_several = len(names) > 1 or side == "both"
    text = f"only where taps leave the input, at {ends}"
    return Region(text, names, side, causes=("padding",) if is_several else ())


def faces_at_fault(passed: Array) -> tuple[str, str, str]:
    """Give the axes and the side of the faces that wrong voxels pass, and both in words."""
    # A voxel in a corner passes several faces, and says nothing of which is at fault.
    at_fault = passed[:, passed.sum(axis=0) == 1].any(axis=1)
    if not at_fault.any():
        shared = passed.all(axis=1)
        at_fault = shared if shared.any() else passed.any(axis=1)
    faces = np.flatnonzero(at_fault)
    names = "".join(dict.fromkeys(AXIS_NAMES[2 + face // 2] for face in faces))
    side = _one_side({"high" if face % 2 else "low" for face in faces})
    ends = "both ends" if side == "both" else f"the {side} end"
    return names, side, f"{ends} of {listed(names)}"


def _drift(rows: Array, sizes: Array, length: int) -> str | None:
    """Say whether the errors in these rows grow or shrink steadily over the four quarters of their axis."""
    if length < 4:
        return None
    rows_in_quarters = np.bincount(np.arange(length) * 4 // length)
    means = (np.bincount(rows * 4 // length, sizes, 4) / rows_in_quarters).tolist()
    for way, ordered in (("grows", means), ("shrinks", means[::-1])):
        if ordered == sorted(ordered) and ordered[-1] > 2 * ordered[0] and ordered[1] > 0:
            return way
    return None


def _scattered(errors: _Errors) -> Region:
    if len(errors.places) <= max(1, min(_STRAYS, errors.wrong.size // 100)):
        return Region("in single voxels")
    within = _within(errors)
    if errors.held is not None:
        return Region(f"here and there{within}. They all hold {errors.held:g}")
    sizes = np.nan_to_num(np.abs(errors.residual), posinf=0)
    for axis in (4, 3, 2):
        name = AXIS_NAMES[axis]
        if way := _drift(errors.voxels[axis], sizes, errors.wrong.shape[axis]):
            return Region(f"in a drift: the error {way} along {name}{within}", name)
    spread = "all over" if errors.wrong[errors.box].mean() > 0.3 else "here and there"
    return Region(f"{spread}{within}, and are typically {np.median(sizes):.2g} off")
