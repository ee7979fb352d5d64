"""A beam search among plain guesses: keep the few best, and vary one thing about them at a time."""

from collections.abc import Callable, Iterable
from itertools import product

import numpy as np

from napari_interp._diagnose.convention import Convention
from napari_interp._diagnose.judging.scoring import Score, Scorer
from napari_interp._diagnose.pipeline import Pipeline
from napari_interp._diagnose.progress import Tick
from napari_interp._diagnose.search import factors, variants
from napari_interp._diagnose.search.catalogue import is_offered
from napari_interp._diagnose.search.fitting import with_cubic_a, with_fill

Move = Callable[[Scorer, Pipeline], Iterable[Pipeline]]
_LEADERS = 3
_FITTING_LEADERS = 10
_MOST_ROUNDS = 6
_ROUNDINGS = ("floor", "round_prefer_ceil", "round_prefer_floor", "ceil")


class Beam:
    """One search for the plain guesses that score best, which scores none twice.

    The best so far are its leaders. `tick` is called after each score, and may raise to cancel.
    """

    def __init__(self, scorer: Scorer, tick: Tick) -> None:
        self._scorer, self._setup, self._tick = scorer, scorer.setup, tick
        self._scores: dict[Pipeline, Score] = {}
        self._done: set[tuple[object, Pipeline]] = set()

    def run(self, known: Iterable[Pipeline]) -> list[Score]:
        """Search from the seeds and from any `known` guesses, and give every score, best first."""
        self._try([*known, *variants.seeds(self._scorer)])
        self._improve()
        if self._setup.grid is not None:
            self._try_readings(as_flow=False)
            self._try_readings(as_flow=True)
        elif self._is_open() and max(self._setup.lengths) > 1:
            self._try_factors()
            self._try_nearest_factors()
            self._improve()
            if not self._best().fits:
                self._vary(factors.with_ties, [score.guess for score in self._ranked()[:8]])
                self._improve()
        return self._ranked()

    def _try(self, guesses: Iterable[Pipeline]) -> list[Pipeline]:
        """Score those of the guesses that a tool may offer, and list them."""
        offered = [guess for guess in guesses if is_offered(self._setup, guess)]
        for guess in offered:
            if guess not in self._scores:
                self._scores[guess] = self._scorer.score(guess)
                self._tick()
        return offered

    def _is_new(self, move: object, guess: Pipeline) -> bool:
        """Whether this move has not been made from this guess yet. Asking marks it as made."""
        new = (move, guess) not in self._done
        self._done.add((move, guess))
        return new

    def _vary(self, move: Move, leaders: Iterable[Pipeline]) -> None:
        """Make a move from each leader. A new edge rule gets its fill at once, or it would never lead."""
        for leader in leaders:
            if self._is_new(move, leader):
                made = self._try(move(self._scorer, leader))
                if move is variants.edges:
                    self._fit_fills(made)

    def _fit_fills(self, guesses: list[Pipeline]) -> None:
        self._vary(with_fill, [guess for guess in guesses if not self._scores[guess].fits])

    def _ranked(self) -> list[Score]:
        return sorted(self._scores.values(), key=lambda score: (score.level, score.loss))

    def _best(self) -> Score:
        return self._ranked()[0]

    def _is_open(self) -> bool:
        """Whether nothing fits yet, or something fits only because its tolerance is loose."""
        best = self._best()
        return best.level > 0 or (best.precision.rounds and best.max_error > 0)

    def _is_hopeless(self) -> bool:
        """Whether the best resize is so far off that no finer point of it matters."""
        scorer, best = self._scorer, self._best()
        if best.fits or self._setup.grid is not None:
            return False
        error = scorer.errors(scorer.expected(best.guess))
        varied = scorer.errors(np.full_like(scorer.actual, np.nanmean(scorer.actual)))
        return bool(np.abs(error).mean() > 0.5 * np.abs(varied).mean())

    def _leaders(self) -> list[Pipeline]:
        """Choose the guesses that are worth varying next."""
        ranked = self._ranked()
        if ranked[0].level == 0:
            tightest = [score.guess for score in self._scores.values() if score.level == 0]
            return list(dict.fromkeys([ranked[0].guess, *tightest]))[:_FITTING_LEADERS]
        # One kernel and rule under several edges would take every place, so each family gets only one.
        families: dict[object, Pipeline] = {}
        for score in ranked:
            if score.loss <= 2 * ranked[0].loss:
                one = score.guess.convention
                family = one.kernel, one.coordinates, one.antialias, one.zyx, one.identity
                families.setdefault(family, score.guess)
        # The two lowest distinct losses lead too. Going from worst to best keeps the best of each loss.
        by_loss = {f"{score.loss:.4g}": score.guess for score in reversed(ranked[:12])}
        lowest = list(reversed(by_loss.values()))[:2]
        return list(dict.fromkeys(list(families.values())[:_LEADERS] + lowest))

    def _improve(self) -> None:
        """Vary the leaders in every way, round after round, until a round brings nothing new."""
        for _ in range(_MOST_ROUNDS):
            scored = len(self._scores)
            for move in (variants.edges, variants.details, variants.kernels, variants.coordinates):
                self._vary(move, self._leaders())
            if self._is_hopeless():
                break
            if self._is_open():
                self._vary(variants.long_kernels, self._near_splines())
            for leader in self._leaders()[:2] if self._is_open() else ():
                self._fit_numbers(leader)
            if len(self._scores) == scored:
                break

    def _near_splines(self) -> list[Pipeline]:
        """Give two leaders, the best spline, and the best blur, which a spline after a blur may lie near."""
        guesses = [score.guess for score in self._ranked()]
        blurred = [guess for guess in guesses[:16] if guess.convention.antialias == "gaussian"]
        splines = [guess for guess in guesses[:32] if guess.convention.kernel == "spline"]
        return self._leaders()[:2] + ([] if self._best().fits else splines[:1] + blurred[:1])

    def _fit_numbers(self, leader: Pipeline) -> None:
        """Fit whichever numbers a leader leaves open."""
        self._fit_fills([leader])
        self._vary(with_cubic_a, [leader])
        if not (leader.factors and self._is_new(factors.polished, leader)):
            return
        self._try([factors.polished(self._scorer, leader)])
        if self._best().fits or leader.convention.picks:
            return
        self._try([factors.polished(self._scorer, leader, closest=True)])
        # A wrong rule with a wrong factor can come near, so the other rules get their own fit.
        for rule in variants.rules_with_factors(self._setup):
            other = leader.varied(coordinates=rule)
            if other != leader and self._is_new("other rule", other.with_factors()):
                self._try([factors.polished(self._scorer, other)])

    def _try_readings(self, as_flow: bool) -> None:
        """With most of a grid outside, the right reading of it looks poor until it has its edge rule."""
        if not self._best().fits:
            self._try(variants.seeds(self._scorer, as_flow))
            self._vary(variants.edges, variants.grid_readings(self._setup, as_flow))
            self._improve()

    def _try_factors(self) -> None:
        """Find scale factors with a linear kernel under each rule, and hand them to the other kernels."""
        scorer, leader = self._scorer, self._best().guess
        kernel, antialias = leader.convention.kernel, leader.convention.antialias
        if kernel not in ("nearest", "pooled", "box") and antialias in ("", "widened"):
            self._try([factors.polished(scorer, leader)])
        # On noise a blur lies near any misplaced result, so a blurring leader proves nothing.
        may_widen = self._setup.shrinks and (antialias or leader.convention.is_area)
        for rule, widens in product(variants.rules_with_factors(self._setup), (False, True)):
            if may_widen or not widens:
                linear = Convention("linear", rule, antialias="widened" if widens else "")
                rough = factors.scanned(scorer, variants.plain(self._setup, linear))
                self._tick()
                if rough.factors:
                    self._try(variants.kernels(scorer, factors.polished(scorer, rough)))

    def _try_nearest_factors(self) -> None:
        """Fit factors for the nearest rules, if one of them already gives some voxels to the bit."""
        scorer = self._scorer
        nearest = next(score.guess for score in self._ranked() if score.guess.convention.picks)
        if (scorer.errors(scorer.expected(nearest)) == 0).mean() <= 0.01:
            return
        for rule, rounding in product(variants.rules_with_factors(self._setup), _ROUNDINGS):
            start = variants.plain(self._setup, Convention("nearest", rule, rounding=rounding))
            fitted = factors.polished(scorer, start)
            self._try([fitted, *variants.details(scorer, fitted)])
