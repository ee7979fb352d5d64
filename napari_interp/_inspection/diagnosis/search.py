"""Search the vocabulary: keep the few best conventions, and vary one thing about them at a time."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import product

from napari_interp._inspection.diagnosis import fitting, picks, variants
from napari_interp._inspection.diagnosis.convention import Convention
from napari_interp._inspection.diagnosis.sample import Sample, Score

_LEADERS = 3
_FITTING_LEADERS = 10
_ROUNDS = 6
_ROUNDINGS = ("floor", "round_prefer_ceil", "round_prefer_floor", "ceil")


class Search:
    """`tick` is called after each score, and may raise to cancel."""

    def __init__(self, sample: Sample, tick: Callable[[], None]) -> None:
        self._sample, self._scene, self._tick = sample, sample.scene, tick
        self._scores: dict[Convention, Score] = {}
        self._done: set[tuple[object, Convention]] = set()

    def run(self, known: Iterable[Convention] = ()) -> list[Score]:
        """Every convention that was scored, best first."""
        self._try([*known, *variants.seeds(self._scene)])
        self._improve()
        if self._scene.grid is not None and not self._ranked()[0].fits:
            # With most of a grid outside, the right reading looks poor until it has its edge rule and fill.
            self._vary(variants.edges, list(variants.readings(self._scene)))
            self._improve()
        if self._is_open() and self._scene.grid is None and max(self._scene.lengths) > 1:
            self._try(self._with_factors())
            self._improve()
            if not self._ranked()[0].fits:
                self._try(self._with_ties())
                self._improve()
        return self._ranked()

    def _try(self, conventions: Iterable[Convention]) -> None:
        for one in conventions:
            if one not in self._scores and variants.is_sensible(self._scene, one):
                self._scores[one] = self._sample.score(one)
                self._tick()

    def _ranked(self) -> list[Score]:
        return sorted(self._scores.values(), key=lambda score: (score.level, score.loss))

    def _is_open(self) -> bool:
        """Whether nothing fits yet, or only by the grace of a loose tolerance."""
        best = self._ranked()[0]
        return not best.fits or (best.precision.rounds and best.max_error > 0) or best.level > 0

    def _leaders(self) -> list[Convention]:
        ranked = self._ranked()
        if ranked[0].level == 0:
            fitting_ones = [score.convention for score in self._scores.values() if score.level == 0]
            return list(dict.fromkeys([ranked[0].convention, *fitting_ones]))[:_FITTING_LEADERS]
        # Equals would take every place, and so would one kernel and rule under several edges.
        families: dict[object, Convention] = {}
        for score in ranked:
            one = score.convention
            if score.loss <= 2 * ranked[0].loss:
                families.setdefault((one.kernel, one.coordinates, one.antialias, one.zyx), one)
        distinct = {f"{score.loss:.4g}": score.convention for score in reversed(ranked[:12])}
        return list(dict.fromkeys([*list(families.values())[:_LEADERS], *list(distinct.values())[:-3:-1]]))

    def _improve(self) -> None:
        for _ in range(_ROUNDS):
            scored = len(self._scores)
            for vary in (variants.edges, variants.details, variants.kernels, variants.coordinates):
                self._vary(vary, self._leaders())
            self._vary(variants.splines, self._near_splines() if self._is_open() else [])
            if self._is_open():
                self._try(self._fitted(self._leaders()[:2]))
            if len(self._scores) == scored:
                break

    def _near_splines(self) -> list[Convention]:
        """The leaders, and the best blurred one, which a blur and then a spline may lie nearest."""
        blurred = [
            score.convention for score in self._ranked()[:16] if score.convention.antialias == "gaussian"
        ]
        return self._leaders()[:2] + ([] if self._ranked()[0].fits else blurred[:1])

    def _is_new(self, step: object, one: Convention) -> bool:
        new = (step, one) not in self._done
        self._done.add((step, one))
        return new

    def _vary(self, vary: Callable[..., Iterator[Convention]], leaders: list[Convention]) -> None:
        for leader in leaders:
            if self._is_new(vary, leader):
                made = [one for one in vary(self._scene, leader) if variants.is_sensible(self._scene, one)]
                self._try(made)
                if vary is variants.edges:
                    self._try(fitted for one in made for fitted in self._filled(one))

    def _filled(self, one: Convention) -> Iterator[Convention]:
        if not self._scores[one].fits and self._is_new(fitting.with_fill, one):
            yield from fitting.with_fill(self._sample, one)

    def _fitted(self, leaders: list[Convention]) -> Iterator[Convention]:
        for one in leaders:
            if self._is_new(self._fitted, one):
                yield from self._filled(one)
                yield from fitting.with_cubic_a(self._sample, one)
                if one.factors and one.picks:
                    yield picks.matched_voxels(self._sample, one)
                elif one.factors:
                    yield fitting.polished(self._sample, one)
                    if not self._ranked()[0].fits:
                        yield from self._refitted(one)

    def _refitted(self, one: Convention) -> Iterator[Convention]:
        """A wrong rule with a slightly wrong factor comes near the right pair, and may have led so far."""
        yield fitting.polished(self._sample, one, closest=True)
        for rule in variants.rules_with_factors(self._scene):
            if rule != one.coordinates and self._is_new(
                self._refitted, replace(one, coordinates=rule, factors=None)
            ):
                yield fitting.polished(self._sample, replace(one, coordinates=rule))

    def _with_factors(self) -> Iterator[Convention]:
        """Factors are found with a plain kernel under each rule, then handed to the other kernels."""
        leader = self._ranked()[0].convention
        if leader.kernel in ("linear", "cubic", "spline") and leader.antialias != "gaussian":
            yield fitting.polished(self._sample, leader)
        # On noise a blur lies near any misplaced result, so a blurring leader proves nothing.
        blurs = self._scene.shrinks and (leader.antialias or leader.kernel in ("pooled", "box"))
        for rule, widens in product(variants.rules_with_factors(self._scene), {False, bool(blurs)}):
            plain = Convention("linear", rule, antialias="widened" if widens else "")
            rough = fitting.scanned(self._sample, plain)
            self._tick()
            if rough.factors:
                yield from variants.kernels(self._scene, fitting.polished(self._sample, rough))
        if self._copies_voxels():
            yield from self._nearest_with_factors()

    def _with_ties(self) -> Iterator[Convention]:
        for score in self._ranked()[:8]:
            if score.convention.picks and not (score.convention.arithmetic or score.convention.ties):
                yield from picks.with_ties(self._sample, score.convention)

    def _copies_voxels(self) -> bool:
        """Whether a good share of the sample is, to the bit, what some nearest rule gives."""
        nearest = next(score.convention for score in self._ranked() if score.convention.picks)
        return bool((self._sample.errors(self._sample.expected(nearest)) == 0).mean() > 0.01)

    def _nearest_with_factors(self) -> Iterator[Convention]:
        for rule, rounding in product(variants.rules_with_factors(self._scene), _ROUNDINGS):
            fitted = picks.matched_voxels(self._sample, Convention("nearest", rule, rounding=rounding))
            yield fitted
            yield from variants.details(self._scene, fitted)
