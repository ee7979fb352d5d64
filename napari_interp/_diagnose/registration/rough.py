"""Find roughly where the outputs read, from the cheapest way to the dearest."""

from collections.abc import Callable, Iterator, Sequence
from operator import attrgetter

import numpy as np

from napari_interp._core.arrays import Array, Box, box_middle, box_shape, whole
from napari_interp._diagnose.registration import patches
from napari_interp._diagnose.registration.fitting import LevelPair, Rough
from napari_interp._diagnose.registration.levels import UNSHRUNK, Pyramid
from napari_interp._spatial.geometry import matrix_from

_ALIKE = 0.45
"""Volumes that correlate less than this are unrelated. A shrink that aliases noise can come down to it."""
_SURELY_ALIKE = 0.97
"""A body is so symmetrical that its mirror image can come near this."""
_AS_GOOD_AS_EXACT, _CLEARLY_BETTER = 0.995, 0.15
_merit = attrgetter("merit")


def rough_matrices(
    source: Array, output: Pyramid, known: Sequence[Array], tick: Callable[[], None]
) -> Iterator[Array]:
    """Give matrices from the output's indices to the source's, each clearly better than the last."""
    search = _RoughSearch(source, output, tick)
    found = list[Rough]()
    tried = 0.0
    for more, least in search.stages(known) if search.live else ():
        found += more
        best = max(found, key=_merit, default=None)
        if best and best.correlation > least and best.merit > tried + _CLEARLY_BETTER:
            tried = best.merit
            yield best.matrix
            if best.correlation > _AS_GOOD_AS_EXACT:
                return


def _centred(linear: Array, source: Box, output: Box) -> Array:
    return matrix_from(linear, box_middle(source) - linear @ box_middle(output))


class _RoughSearch:
    """The ways to line two volumes up. `live` lists the axes along which both have more than one voxel."""

    def __init__(self, source: Array, output: Pyramid, tick: Callable[[], None]) -> None:
        self._source = Pyramid(source, is_trimmed=False)
        self._output = output
        self._tick = tick
        lengths, counts = source.shape, output.volume.shape
        self.live = tuple(axis for axis in range(3) if min(lengths[axis], counts[axis]) > 1)
        coarsest = round(4 * patches.PATCH_RADIUS.get(len(self.live), 1))
        self._sides = [
            coarsest * times for times in (1, 2, 4) if 1.5 * coarsest * times < max(*lengths, *counts)
        ]

    def stages(self, known: Sequence[Array]) -> Iterator[tuple[list[Rough], float]]:
        """Give each way's matrices, with the correlation from which it is not worth looking further."""
        free = patches.all_free(self.live)
        yield [self._pair(None).judged(Rough(matrix, free)) for matrix in known], _SURELY_ALIKE
        yield self._from_plain(), _SURELY_ALIKE
        # A small volume needs its finest detail. In a large one a patch of that would be lost.
        for side in self._sides[:2] if len(self._sides) == 3 else [*self._sides, UNSHRUNK]:
            self._tick()
            yield self._from_patches(side), _ALIKE

    def _pair(self, side: int | None) -> LevelPair:
        return LevelPair(self._source.level(side), self._output.level(side))

    def _sharpened(self, rough: Rough, side: int) -> Rough:
        """Follow a matrix from the level of this side to the volumes themselves."""
        for finer in (*(other for other in self._sides if other > side), None):
            rough = self._pair(finer).refined(rough)
        turned = self._pair(None).refined(Rough(rough.matrix, patches.all_free(self.live)))
        # More numbers always fit a little better.
        return turned if 1 - turned.correlation < 0.9 * (1 - rough.correlation) else rough

    def _plain_starts(self) -> Iterator[Rough]:
        """Give a whole resize, a padded one and a central crop, under every flip and transpose."""
        source, output = whole(self._source.volume.shape), whole(self._output.volume.shape)
        for turn in patches.orientations(self.live):
            free = patches.aligned_free(self.live, turn)
            for box in (output,) if self._output.busy == output else (output, self._output.busy):
                linear = patches.spanning(turn, np.array(box_shape(source)), np.array(box_shape(box)))
                yield Rough(_centred(linear, source, box), free)
            yield Rough(_centred(turn, source, output), free)

    def _from_plain(self) -> list[Rough]:
        starts, side = list(self._plain_starts()), (*self._sides, UNSHRUNK)[0]
        coarse, fine = self._pair(side), self._pair(None)
        likeliest = sorted((coarse.judged(start, 400) for start in starts), key=_merit)[-3:]
        best_coarse = max(map(coarse.refined, likeliest), key=_merit)
        best_fine = max((fine.judged(start, 400) for start in starts), key=_merit)
        return [self._sharpened(best_coarse, side), self._sharpened(best_fine, UNSHRUNK)]

    def _from_patches(self, side: int) -> list[Rough]:
        pair = self._pair(side)
        radii = patches.PATCH_RADIUS[len(self.live)] * 1.6 ** np.arange(12)
        radii = np.append(radii[radii < max(pair.source.values.shape) / 2], np.inf)
        starts = patches.proposals(pair, self.live, self._source.busy, self._output.busy)
        grown = sorted((pair.refined(start, radii) for start in starts), key=_merit)
        return [self._sharpened(pair.refined(rough), side) for rough in grown[-2:]]
