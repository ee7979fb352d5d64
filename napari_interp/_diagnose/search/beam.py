"""A beam search: keep the few best conventions, and vary one thing about them at a time."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from napari_interp._diagnose.convention import Convention
from napari_interp._diagnose.judging.scoring import Score, Scorer
from napari_interp._diagnose.search import fitting, variants

_LEADERS = 3
_FITTING_LEADERS = 10
_MOST_ROUNDS = 6
_ROUNDINGS = ("floor", "round_prefer_ceil", "round_prefer_floor", "ceil")


class Search:
    """One search for the conventions that score best, which scores no convention twice.

    The best so far are its leaders. `tick` is called after each score, and may raise to cancel.
    """

    def __init__(self, scorer: Scorer, tick: Callable[[], None]) -> None:
        self._scorer, self._scene, self._tick = scorer, scorer.scene, tick
        self._scores: dict[Convention, Score[Convention]] = {}
        self._done: set[tuple[object, Convention]] = set()

    def run(self, known: Iterable[Convention] = ()) -> list[Score[Convention]]:
        """Search from the seeds and from any `known` conventions, and give every score, best first."""
        self._try([*known, *variants.seeds(self._scene)])
        self._improve()
        for flows in (False, True) if self._scene.grid is not None else ():
            if not self._ranked()[0].fits:
                self._try(variants.seeds(self._scene, flows))
                # With most of a grid outside, the right reading looks poor until it has its edge rule.
                self._vary(variants.edges, variants.readings(self._scene, flows))
                self._improve()
        if self._is_open() and self._scene.grid is None and max(self._scene.lengths) > 1:
            self._try(self._with_factors())
            self._improve()
            if not self._ranked()[0].fits:
                self._try(self._with_ties())
                self._improve()
        return self._ranked()

    def _try(self, conventions: Iterable[Convention]) -> None:
        for convention in conventions:
            if convention not in self._scores and variants.is_sensible(self._scene, convention):
                self._scores[convention] = self._scorer.score(convention)
                self._tick()

    def _ranked(self) -> list[Score[Convention]]:
        return sorted(self._scores.values(), key=lambda score: (score.level, score.loss))

    def _is_open(self) -> bool:
        """Whether nothing fits yet, or something fits only because its tolerance is loose."""
        best = self._ranked()[0]
        return not best.fits or (best.precision.rounds and best.max_error > 0) or best.level > 0

    def _is_hopeless(self) -> bool:
        """Whether the best resize is so far off that no finer point of it matters."""
        scorer, best = self._scorer, self._ranked()[0]
        if best.fits or self._scene.grid is not None:
            return False
        error = scorer.errors(scorer.expected(best.guess))
        varied = scorer.errors(np.full_like(scorer.actual, np.nanmean(scorer.actual)))
        return bool(np.abs(error).mean() > 0.5 * np.abs(varied).mean())

    def _leaders(self) -> list[Convention]:
        """Choose the conventions that are worth varying next."""
        ranked = self._ranked()
        if ranked[0].level == 0:
            tightest = [score.guess for score in self._scores.values() if score.level == 0]
            return list(dict.fromkeys([ranked[0].guess, *tightest]))[:_FITTING_LEADERS]
        # One kernel and rule under several edges would take every place, so each family gets only one.
        families: dict[object, Convention] = {}
        for score in ranked:
            convention = score.guess
            family = (
                convention.kernel,
                convention.coordinates,
                convention.antialias,
                convention.zyx,
                convention.identity,
            )
            if score.loss <= 2 * ranked[0].loss:
                families.setdefault(family, convention)
        # The two lowest distinct losses lead too. Going from worst to best keeps the best of each loss.
        by_loss = {f"{score.loss:.4g}": score.guess for score in reversed(ranked[:12])}
        lowest = list(reversed(by_loss.values()))[:2]
        return list(dict.fromkeys(list(families.values())[:_LEADERS] + lowest))

    def _improve(self) -> None:
        """Vary the leaders in every way, round after round, until a round brings nothing new."""
        for _ in range(_MOST_ROUNDS):
            scored = len(self._scores)
            for vary in (variants.edges, variants.details, variants.kernels, variants.coordinates):
                self._vary(vary, self._leaders())
            if self._is_hopeless():
                break
            if self._is_open():
                self._vary(variants.splines, self._near_splines())
            if self._is_open():
                self._try(self._fitted(self._leaders()[:2]))
            if len(self._scores) == scored:
                break

    def _near_splines(self) -> list[Convention]:
        """Give two leaders, the best spline, and the best blur, which a spline after a blur may lie near."""
        ranked = self._ranked()
        blurred = [score.guess for score in ranked[:16] if score.guess.antialias == "gaussian"]
        splines = [score.guess for score in ranked[:32] if score.guess.kernel == "spline"]
        return self._leaders()[:2] + ([] if ranked[0].fits else splines[:1] + blurred[:1])

    def _is_new(self, move: object, convention: Convention) -> bool:
        """Whether this move has not been made from this convention yet. Asking marks it as made."""
        new = (move, convention) not in self._done
        self._done.add((move, convention))
        return new

    def _vary(self, vary: Callable[..., Iterator[Convention]], leaders: list[Convention]) -> None:
        for leader in leaders:
            if self._is_new(vary, leader):
                made = [new for new in vary(self._scene, leader) if variants.is_sensible(self._scene, new)]
                self._try(made)
                if vary is variants.edges:
                    self._try(filled for variant in made for filled in self._filled(variant))

    def _filled(self, convention: Convention) -> Iterator[Convention]:
        if not self._scores[convention].fits and self._is_new(fitting.with_fill, convention):
            yield from fitting.with_fill(self._scorer, convention)

    def _fitted(self, leaders: list[Convention]) -> Iterator[Convention]:
        """Fit whichever numbers each leader leaves open."""
        for convention in leaders:
            if self._is_new(self._fitted, convention):
                yield from self._filled(convention)
                yield from fitting.with_cubic_a(self._scorer, convention)
                if convention.factors and convention.picks:
                    yield fitting.nearest_factors(self._scorer, convention)
                elif convention.factors:
                    yield fitting.polish_factors(self._scorer, convention)
                    if not self._ranked()[0].fits:
                        yield from self._refitted(convention)

    def _refitted(self, convention: Convention) -> Iterator[Convention]:
        """Fit the factors under the other rules, since a wrong rule with a wrong factor can come near."""
        yield fitting.polish_factors(self._scorer, convention, closest=True)
        for rule in variants.rules_with_factors(self._scene):
            other = replace(convention, coordinates=rule)
            if rule != convention.coordinates and self._is_new(self._refitted, replace(other, factors=None)):
                yield fitting.polish_factors(self._scorer, other)

    def _with_factors(self) -> Iterator[Convention]:
        """Find scale factors with a linear kernel under each rule, and hand them to the other kernels."""
        leader = self._ranked()[0].guess
        if leader.kernel not in ("nearest", "pooled", "box") and leader.antialias in ("", "widened"):
            yield fitting.polish_factors(self._scorer, leader)
        # On noise a blur lies near any misplaced result, so a blurring leader proves nothing.
        blurs = self._scene.shrinks and (leader.antialias or leader.kernel in ("pooled", "box"))
        widenings = (False, True) if blurs else (False,)
        for rule, widens in product(variants.rules_with_factors(self._scene), widenings):
            plain = Convention("linear", rule, antialias="widened" if widens else "")
            rough = fitting.scan_factors(self._scorer, plain)
            self._tick()
            if rough.factors:
                yield from variants.kernels(self._scene, fitting.polish_factors(self._scorer, rough))
        yield from self._nearest_with_factors()

    def _with_ties(self) -> Iterator[Convention]:
        for score in self._ranked()[:8]:
            if score.guess.picks and not (score.guess.arithmetic or score.guess.ties):
                yield from fitting.with_ties(self._scorer, score.guess)

    def _nearest_with_factors(self) -> Iterator[Convention]:
        """Fit factors for the nearest rules, if one of them already gives some voxels to the bit."""
        nearest = next(score.guess for score in self._ranked() if score.guess.picks)
        if (self._scorer.errors(self._scorer.expected(nearest)) == 0).mean() <= 0.01:
            return
        for rule, rounding in product(variants.rules_with_factors(self._scene), _ROUNDINGS):
            fitted = fitting.nearest_factors(self._scorer, Convention("nearest", rule, rounding=rounding))
            yield fitted
            yield from variants.details(self._scene, fitted)
