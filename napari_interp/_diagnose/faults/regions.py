"""Say where the wrong voxels lie, and name a cause if that place proves one."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._diagnose.faults.periods import period_of, runs_of
from napari_interp._diagnose.faults.simulation import AXIS_NAMES, Voxels, listed
from napari_interp._diagnose.faults.trial import as_voxels, some_of

_SAMPLED = 2**14
_STRAYS = 8
"""Up to this many scattered voxels are too few to show a pattern."""
_MOST_TILES = 64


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
        The channels that hold any.
    value : float or None
        The value that they all hold, if there is one.
    causes : tuple of str
        What this pattern proves by itself.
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
    """These are the flat indices of all of them."""
    counts: list[Array]
    """For each of the five axes, this is the number of them in each row."""
    voxels: Voxels
    actual: Array
    residual: Array
    held: float | None
    """If they all hold one value, this is it."""
    covered: Array
    """These are the wrong voxels, and those that hold that value too and so are right by chance."""

    @property
    def box(self) -> tuple[slice, ...]:
        return tuple(slice(rows[0], rows[-1] + 1) for rows in map(np.flatnonzero, self.counts))

    def fills(self, part: Array) -> bool:
        """Whether a part of `covered` is full. Stale values can be right here and there."""
        return bool(part.all() if self.held is not None else part.mean() >= 0.9)


def _counts(wrong: Array) -> list[Array]:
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
    return _Errors(wrong, places, _counts(wrong), voxels, actual, differences, held, covered)


def find_region(
    output: Array, residual: Array, wrong: Array, faces_passed: Callable[[Voxels], Array]
) -> Region:
    """Describe the wrong voxels, of which there is at least one. All three arrays have five axes."""
    errors = _errors(output, residual, wrong)
    faces = _at_faces(errors, faces_passed)
    if seam := _in_seams(errors):
        region = _with_contents(seam, errors)
    elif faces and faces.causes and errors.held is None:
        region = faces
    elif errors.held is None and _spares_only_padding(errors, faces_passed):
        region = _scattered(errors)
    elif (block := _in_block(errors)) and (filled := _with_contents(block, errors)).causes:
        region = replace(filled, causes=filled.causes + (faces.causes if faces else ()))
    else:
        block = block if wrong.mean() <= 0.6 else None
        region = faces if faces and (faces.causes or not block) else block or _scattered(errors)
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
    elif errors.wrong.mean() <= 0.6 and _is_unrelated(errors):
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
    return bool(abs(slope) < max(0.25, 3 * doubt) and abs(1 - slope) > 4 * doubt) or doubt > 10


def _span(name: str, start: int, stop: int) -> str:
    return f"{name} {start}" if stop == start + 1 else f"{name} {start}:{stop}"


def _within(errors: _Errors, skipped: str) -> str:
    """Name the parts of the other axes to which the wrong voxels keep."""
    sides = zip(AXIS_NAMES, errors.box, errors.wrong.shape)
    parts = [
        _span(name, at.start, at.stop)
        for name, at, n in sides
        if at.stop - at.start < n and name not in skipped
    ]
    return f", within {', '.join(parts)}" if parts else ""


def _heavy_rows(counts: Array) -> Array:
    """Mark the rows that hold any wrong voxel, or if all do, those that hold far more than the others."""
    return counts > (0 if counts.min() == 0 else (counts.min() + counts.max()) / 2)


def _in_seams(errors: _Errors) -> Region | None:
    return _in_seams_of_axes(errors) or _in_flat_seams(errors)


def _in_seams_of_axes(errors: _Errors) -> Region | None:
    rows = {axis: _heavy_rows(errors.counts[axis]) for axis in (4, 3, 2, 1)}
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
    for name, size in (("each volume", errors.wrong[0, 0].size), ("the output", errors.wrong.size)):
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
    runs = [str(a) if b == a + 1 else f"{a}:{b}" for a, b in runs_of(np.flatnonzero(rows))]
    shown = f"{name} {', '.join(runs[:4])}{', ...' * (len(runs) > 4)}"
    return f"{shown} (period {period:.4g})" if period else shown


def _in_block(errors: _Errors) -> Region | None:
    """Find a tile, the tails of some axes, a run of the flat order, or a few tiles."""
    box, shape = errors.box, errors.wrong.shape
    cut = [axis for axis in range(5) if box[axis].stop - box[axis].start < shape[axis]]
    if errors.fills(errors.covered[box]):
        spans = ", ".join(_span(AXIS_NAMES[axis], box[axis].start, box[axis].stop) for axis in cut)
        names = "".join(AXIS_NAMES[axis] for axis in cut)
        if not cut:
            return Region("everywhere") if errors.held is not None else None
        if all(box[axis].stop == shape[axis] for axis in cut):
            return Region(f"in the tail, {spans}", names, "high")
        return Region(f"in one block, {spans}", names) if len(errors.places) > 1 else None
    return _in_ends(errors) or _in_flat_run(errors) or _in_tiles(errors)


def _in_ends(errors: _Errors) -> Region | None:
    box, inside = errors.box, errors.covered[errors.box]
    is_explained, spans, sides = np.zeros(errors.voxels.shape[1], bool), {}, set()
    for axis, counts in enumerate(_counts(inside)):
        is_full = counts >= inside.size / len(counts) * (0.97 if errors.held is None else 1)
        for start, stop in runs_of(np.flatnonzero(is_full) + box[axis].start):
            side = "low" if start == 0 else "high" if stop == errors.wrong.shape[axis] else ""
            if side and stop - start < len(counts):
                is_explained |= (errors.voxels[axis] >= start) & (errors.voxels[axis] < stop)
                spans[_span(AXIS_NAMES[axis], start, stop)] = AXIS_NAMES[axis]
                sides.add(side)
    if not is_explained.all():
        return None
    names, side = "".join(dict.fromkeys(spans.values())), "both" if len(sides) > 1 else sides.pop()
    return Region(
        f"in the {'tails' if side == 'high' else 'ends'}, {listed(list(spans))}{_within(errors, names)}",
        names,
        side,
    )


def _in_flat_run(errors: _Errors) -> Region | None:
    shape = errors.wrong.shape
    for name, leading in (("the output", 0), ("each item", 1), ("each volume", 2), ("each plane", 3)):
        size = int(np.prod(shape[leading:]))
        places = errors.places % size if leading else errors.places
        start, stop = int(places.min()), int(places.max()) + 1
        if (
            stop - start < 0.9 * size
            and stop - start > 1
            and errors.fills(errors.covered.reshape(-1, size)[:, start:stop])
        ):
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
    return Region(f"in {count} blocks{_within(errors, '')}") if is_tiled else None


def _at_faces(errors: _Errors, faces_passed: Callable[[Voxels], Array]) -> Region | None:
    """The padding is proved at fault if only voxels that read it are wrong, on more faces than a tail has."""
    passed = faces_passed(errors.voxels)
    anywhere = faces_passed(as_voxels(some_of(errors.wrong.size, 2048), errors.wrong.shape)).any(axis=0)
    if not passed.any(axis=0).all() or anywhere.mean() ** passed.shape[1] > 1e-4:
        return None
    # A voxel in a corner passes several faces, and says nothing of which is at fault.
    at_fault = passed[:, passed.sum(axis=0) == 1].any(axis=1)
    if not at_fault.any():
        shared = passed.all(axis=1)
        at_fault = shared if shared.any() else passed.any(axis=1)
    faces = np.flatnonzero(at_fault)
    names = "".join(dict.fromkeys(AXIS_NAMES[2 + face // 2] for face in faces))
    sides = {("low", "high")[face % 2] for face in faces}
    side = "both" if len(sides) > 1 else sides.pop()
    ends = "both ends" if side == "both" else f"the {side} end"
    text = f"only where taps leave the input, at {ends} of {listed(list(names))}"
    return Region(text, names, side, causes=("padding",) if len(faces) > 1 else ())


def _scattered(errors: _Errors) -> Region:
    if len(errors.places) <= max(1, min(_STRAYS, errors.wrong.size // 100)):
        return Region("in single voxels")
    within = _within(errors, "")
    if errors.held is not None:
        return Region(f"here and there{within}. They all hold {errors.held:g}")
    sizes = np.nan_to_num(np.abs(errors.residual), posinf=0)
    for axis in (4, 3, 2):
        quarter = errors.voxels[axis] * 4 // errors.wrong.shape[axis]
        totals = np.bincount(quarter, sizes, 4)
        rows = np.bincount(np.arange(errors.wrong.shape[axis]) * 4 // errors.wrong.shape[axis], minlength=4)
        means = (totals / np.maximum(rows, 1)).tolist()
        for way, ordered in (("grows", means), ("shrinks", means[::-1])):
            if rows.all() and ordered == sorted(ordered) and ordered[-1] > 2 * ordered[0] and ordered[1] > 0:
                return Region(
                    f"in a drift: the error {way} along {AXIS_NAMES[axis]}{within}", AXIS_NAMES[axis]
                )
    spread = "all over" if errors.wrong[errors.box].mean() > 0.3 else "here and there"
    return Region(f"{spread}{within}, and are typically {np.median(sizes):.2g} off")
