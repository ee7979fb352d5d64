"""The verdict in words: what matched, or else what came nearest and where its error lies."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from napari_interp._inspection.diagnosis.convention import Convention
from napari_interp._inspection.diagnosis.judging.evidence import Discrepancy, Evidence
from napari_interp._inspection.diagnosis.judging.scoring import lattice
from napari_interp._inspection.diagnosis.prediction.resizing import reaches
from napari_interp._inspection.diagnosis.prediction.values import locate
from napari_interp._inspection.diagnosis.reporting.candidate import Candidate
from napari_interp._inspection.diagnosis.scene import Scene, Site
from napari_interp._kernels.arrays import Array, Shape

_LISTED = 6
_AXES = "NCDHW"
_LOOKED_AT = 2**15
_STRAYS = 8
"""Up to this many wrong voxels are too few to show a pattern."""


@dataclass(frozen=True, eq=False)
class Report:
    """All that a diagnosis found: the candidates, best first, and the verdict as `text`."""

    candidates: list[Candidate]
    text: str
    residual: Array
    """This is the output minus the first candidate's prediction, as float32."""
    worst: Shape
    """This is the index of the largest residual. After a miss, only those out of tolerance count."""

    @property
    def matched(self) -> bool:
        return self.candidates[0].matches


def _entry(candidate: Candidate) -> Iterator[str]:
    """Give the lines that show a candidate: its words, and under them one call on each line."""
    words, _, calls = candidate.description.partition(": ")
    yield f"  {words}"
    yield from (f"      {call}" for call in calls.split("; ") if call)


def match_text(candidates: list[Candidate], constant_input: bool) -> str:
    best, *others = [candidate for candidate in candidates if candidate.matches]
    lines = [f"Match, to {best.max_error:.2g}:" if best.max_error else "Match, exactly:", *_entry(best)]
    if constant_input:
        lines.append("The input is constant, so nearly any convention fits. Run the tool on random values.")
    elif others:
        lines.append("This data cannot tell it from:")
        lines.extend(line for other in others[:_LISTED] for line in _entry(other))
        if len(others) > _LISTED:
            lines.append(f"  and {len(others) - _LISTED} more")
    return "\n".join(lines)


def miss_text(nearest: Candidate, worst: Shape, pattern: str) -> str:
    distance = f"It is off by up to {nearest.max_error:.3g}; the worst voxel is {worst}."
    return "\n".join(["No match. The nearest candidate is:", *_entry(nearest), distance, pattern])


def _other_axes(axis: int) -> tuple[int, ...]:
    return tuple(other for other in range(5) if other != axis)


def _at_edges(scene: Scene, convention: Convention, site: Site, wrong: Array) -> str:
    """Say so if the wrong voxels read near the input's faces. Like the other patterns, it is empty if not."""
    inner = np.ones(wrong.shape, bool)
    for axis, (index, length) in enumerate(zip(locate(scene, convention, site), scene.lengths)):
        if length > 3:
            margin = reaches(scene, convention)[axis]
            inner &= (index >= margin) & (index <= length - 1 - margin)
    if not inner.any() or wrong[inner].mean() > 0.02 * wrong.mean():
        return ""
    return "at the edges, within a kernel's reach of the input's faces: suspect the padding rule"


def _in_block(rows: list[Array], wrong_count: int, shape: tuple[int, ...]) -> str:
    """Say so if the wrong voxels, which lie in these rows of each axis, fill much of one small box."""
    spans = [(int(hit[0]), int(hit[-1]) + 1) for hit in rows]
    share = np.prod([(stop - start) / n for (start, stop), n in zip(spans, shape)])
    if share > 0.6 or wrong_count < 0.1 * share * np.prod(shape):
        return ""
    parts = (f"{name} {a}:{b}" for name, (a, b), n in zip(_AXES, spans, shape) if b - a < n)
    return f"in one block, {', '.join(parts)}: suspect a tile, a tail loop or a stride"


def _in_drift(size: Array) -> str:
    """Say so if the size of the error grows or shrinks steadily along an axis."""
    for axis in (2, 3, 4):
        profile = size[None].mean(axis=_other_axes(axis))
        quarters = [part.mean() for part in np.array_split(profile, 4)] if len(profile) >= 4 else [0.0]
        for way, means in (("growing", quarters), ("shrinking", quarters[::-1])):
            if means == sorted(means) and means[-1] > 2 * means[0]:
                return f"in a drift, {way} along {_AXES[axis]}: suspect the step between positions"
    return ""


def _in_values(actual: Array, residual: Array) -> str:
    """Say so if a factor and an offset explain nearly all of the residual."""
    expected = (actual - residual).ravel()
    terms = np.column_stack([expected - expected.mean(), np.ones(len(expected))])
    if not np.isfinite(terms).all():  # Values near the largest float overflow their mean.
        return ""
    slope, offset = np.linalg.lstsq(terms, residual.ravel())[0]
    if np.abs(residual.ravel() - terms @ (slope, offset)).mean() > 0.1 * np.abs(residual).mean():
        return ""
    offset -= slope * expected.mean()
    return (
        f"in the values, which are {1 + slope:.6g} times as large, plus {offset:.3g}: "
        "suspect weights that do not sum to 1, or a rescaling"
    )


def error_pattern(evidence: Evidence, convention: Convention, discrepancy: Discrepancy) -> str:
    """Say how many voxels are wrong, where they lie, and what fault that suggests."""
    wrong, scene = discrepancy.wrong, evidence.scene
    count = int(np.count_nonzero(wrong))
    share = f"{count:,} of {wrong.size:,} voxels are out of tolerance"
    if count <= min(_STRAYS, wrong.size // 100):
        return f"{share}. The error lies in single voxels."
    site = lattice(wrong, _LOOKED_AT)
    residual = np.nan_to_num(site.of(discrepancy.residual).astype(np.float64), posinf=0, neginf=0)
    actual = np.nan_to_num(site.of(evidence.output).astype(np.float64), posinf=0, neginf=0)
    rows = [np.flatnonzero(wrong.any(axis=_other_axes(axis))) for axis in range(5)]
    place = (
        _at_edges(scene, convention, site, site.of(wrong))
        or _in_block(rows, count, wrong.shape)
        or _in_values(actual, residual)
        or _in_drift(np.abs(residual))
        or f"all over, like noise of about {residual.std():.2g}: suspect the kernel, a shift or the precision"
    )
    return f"{share}. The error lies {place}."
