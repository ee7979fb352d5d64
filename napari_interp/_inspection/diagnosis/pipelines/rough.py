"""Find roughly where the outputs read, from the cheapest way to the dearest."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from napari_interp._inspection.diagnosis.pipelines.levels import Pyramid
from napari_interp._inspection.diagnosis.pipelines.patches import (
    PATCH_RADIUS,
    all_free,
    orientations,
    proposals,
    spanning,
)
from napari_interp._inspection.diagnosis.pipelines.registration import Pair, Rough
from napari_interp._inspection.diagnosis.pipelines.target import Target
from napari_interp._kernels.arrays import Array, Box, box_shape, whole

_ALIKE = 0.45
"""Volumes that correlate less than this are unrelated. A shrink that aliases noise can come down to it."""
_SURELY_ALIKE = 0.97
"""A body is so symmetrical that its mirror image can come near this."""
_FINEST_SIDE = 2**20


def _middle(box: Box) -> Array:
    return np.array([(part.start + part.stop - 1) / 2 for part in box])


def _centred(linear: Array, source: Box, output: Box) -> Array:
    return np.vstack([np.column_stack([linear, _middle(source) - linear @ _middle(output)]), [0, 0, 0, 1]])


class _Search:
    def __init__(self, target: Target, tick: Callable[[], object]) -> None:
        scene, self._tick = target.evidence.scene, tick
        self._source, self._output = Pyramid(scene.source[target.volume], is_trimmed=False), target.output
        self._wholes = whole(scene.lengths), whole(scene.counts)
        self.live = tuple(axis for axis in range(3) if min(scene.lengths[axis], scene.counts[axis]) > 1)
        self._side = round(4 * PATCH_RADIUS.get(len(self.live), 1))
        self._longest = max(*scene.lengths, *scene.counts)

    def _pair(self, side: int | None) -> Pair:
        return Pair(self._source.level(side), self._output.level(side))

    def _sharpened(self, rough: Rough, side: int | None) -> Rough:
        """Follow a matrix from the level of this side to the volumes themselves, with every entry free."""
        while side and (side := 2 * side) < min(self._longest / 1.5, 8 * self._side):
            rough = self._pair(side).refined(rough)
        rough = self._pair(None).refined(rough)
        turned = self._pair(None).refined(Rough(rough.matrix, all_free(self.live)))
        # More numbers always fit a little better.
        return turned if 1 - turned.correlation < 0.9 * (1 - rough.correlation) else rough

    def from_known(self, matrices: Sequence[Array]) -> list[Rough]:
        return [self._pair(None).judged(Rough(matrix, all_free(self.live))) for matrix in matrices]

    def from_plain(self) -> list[Rough]:
        """Try a resize and a central crop of the whole, under every flip and transpose."""
        starts, (source, output) = [], self._wholes
        for turn in orientations(self.live):
            free = all_free(self.live) & np.column_stack([turn != 0, np.ones(3, bool)])
            for box in dict.fromkeys(map(_hashable, (output, self._output.busy))):
                box_of = tuple(slice(*ends) for ends in box)
                linear = spanning(turn, np.array(box_shape(source)), np.array(box_shape(box_of)))
                starts.append(Rough(_centred(linear, source, box_of), free))
            starts.append(Rough(_centred(turn, source, output), free))
        coarse = self._pair(self._side)
        likeliest = sorted((coarse.judged(start, 400) for start in starts), key=lambda rough: -rough.merit)
        refined = [coarse.refined(start) for start in likeliest[:3]]
        best = max(refined, key=lambda rough: rough.merit)
        direct = max((self._pair(None).judged(start, 400) for start in starts), key=lambda rough: rough.merit)
        return [self._sharpened(best, self._side), self._sharpened(direct, None)]

    def from_patches(self) -> Iterator[list[Rough]]:
        busy, radius = self._source.busy, PATCH_RADIUS[len(self.live)]
        sizes = np.array(box_shape(busy)), np.array(box_shape(self._output.busy))
        sides = [side for side in (self._side, 2 * self._side) if side < self._longest / 1.5]
        for side in [*sides, _FINEST_SIDE]:
            self._tick()
            pair = self._pair(side)
            radii = (*(radius * 1.6 ** np.arange(12)), np.inf)
            radii = tuple(r for r in radii if np.isinf(r) or r < pair.source.shape.max() / 2)
            grown = [
                pair.refined(start, radii, 4) for start in proposals(pair, self.live, *sizes, _middle(busy))
            ]
            grown.sort(key=lambda rough: -rough.merit)
            yield [self._sharpened(pair.refined(rough), side) for rough in grown[:2]]


def _hashable(box: Box) -> tuple[tuple[int, int], ...]:
    return tuple((part.start, part.stop) for part in box)


def rough_matrices(target: Target, known: Sequence[Array], tick: Callable[[], object]) -> Iterator[Array]:
    """Give matrices that are worth making exact. Each lines the volumes up better than the last."""
    search = _Search(target, tick)
    if not search.live:
        return
    tried, waiting = Rough(np.eye(4), all_free(search.live)), search.from_known(known)

    def is_worth(rough: Rough, least: float) -> bool:
        return rough.correlation > least and rough.merit > tried.merit + 0.15

    if waiting and is_worth(best := max(waiting, key=lambda rough: rough.merit), _SURELY_ALIKE):
        yield (tried := best).matrix
    waiting += search.from_plain()
    if is_worth(best := max(waiting, key=lambda rough: rough.merit), _SURELY_ALIKE):
        yield (tried := best).matrix
    for more in search.from_patches():
        waiting += more
        if is_worth(best := max(waiting, key=lambda rough: rough.merit), _ALIKE):
            yield (tried := best).matrix
        if tried.correlation > 0.995:
            return
