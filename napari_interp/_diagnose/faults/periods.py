"""Find whether some rows of an axis recur at regular intervals."""

import numpy as np

from napari_interp._core.arrays import Array


def runs_of(rows: Array) -> Array:
    """Give the (start, stop) of each unbroken run of these sorted rows."""
    if not len(rows):
        return np.zeros((0, 2), np.intp)
    breaks = np.flatnonzero(np.diff(rows) > 1)
    return np.column_stack([rows[np.append(0, breaks + 1)], rows[np.append(breaks, -1)] + 1])


def period_of(rows: Array, length: int, fewest: int = 2) -> float | None:
    """Give the distance at which at least `fewest` runs of these sorted rows recur, if they do."""
    runs = runs_of(rows)
    inner = runs[(runs[:, 0] > 0) & (runs[:, 1] < length)]
    if not len(inner) or len(rows) > 0.55 * length:
        return None
    # A tile's fault may also show at the axis's ends, and the last tile may be short.
    for kept in (runs, runs[runs[:, 1] < length], inner):
        if len(kept) < fewest:
            continue
        # Runs of unequal width may still all end, or all start, with a tile.
        for marks in (kept.mean(axis=1), kept[:, 1], kept[:, 0]):
            if period := _period_of_runs(kept, marks, length):
                return period
    return None


def _period_of_runs(runs: Array, marks: Array, length: int) -> float | None:
    """Give the distance at which `marks` recur, which hold one place in each run, if they do."""
    widths, gaps = np.diff(runs).ravel(), np.diff(marks)
    if len(runs) == 2:
        # Any two rows have a distance, so the first must also lie where a tile of that size ends.
        period = float(np.ceil(gaps[0]))
        is_at_tile_end = runs[0, 0] == 0 or runs[0, 0] <= period <= runs[0, 1]
        is_whole = runs[1, 0] + period >= length - 1
        return period if is_at_tile_end and is_whole and widths.max() <= period / 2 else None
    for step in (2, 3):
        # Each period may hold several runs.
        if len(runs) > 2 * step and np.ptp(gaps) > 1 and np.ptp(marks[step:] - marks[:-step]) == 0:
            return float(marks[step] - marks[0])
    usual = np.sort(gaps)[len(gaps) // 4]
    periods = np.rint(gaps / np.mean(gaps[np.abs(gaps - usual) <= 1]))
    period = float((marks[-1] - marks[0]) / periods.sum())
    # Tiles of the input make a period that is not whole, and a seam may fall where it changes nothing.
    leeway = 1.0 if period >= 5 else 0.5 if period >= 4 else 0.01
    is_regular = periods.min() >= 1 and np.abs(gaps - periods * period).max() <= leeway
    shows_most_seams = len(gaps) >= 0.6 * periods.sum()
    is_narrow = widths.max() <= period / 2 + 0.01
    if not (is_regular and shows_most_seams and is_narrow):
        return None
    # A whole period will do if it drifts by no more than half a voxel over all the runs.
    return float(round(period)) if abs(period - round(period)) * periods.sum() <= 0.51 else period
