"""Call a kernel on cases, and sort out what it passed, failed and refused."""

import traceback
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._diagnose.faults.calls import Call, make_call
from napari_interp._diagnose.faults.examination import passes
from napari_interp._diagnose.faults.functions import FUNCTIONS, bound
from napari_interp._diagnose.faults.untried import is_less_exact
from napari_interp._diagnose.given import as_array
from napari_interp.testing._cases import Choices, HardCase
from napari_interp.testing._support import Kernel
from napari_interp.testing._variations import with_rare_options, with_strides

WRONG, STRIDES, REFUSED = "wrong values", "strides", "refused"


@dataclass(frozen=True, eq=False)
class Attempt:
    """A case, and how the kernel did on it. `kind` is the kind of failure, and is empty for a pass."""

    case: HardCase
    kind: str = ""
    problem: str = ""
    output: Array | None = None
    has_raised: bool = False


@dataclass(frozen=True, eq=False)
class Checker:
    """A kernel, the name of the function that it should equal, and the values to try."""

    kernel: Kernel
    name: str
    choices: Choices
    rare: Choices

    def call(self, case: HardCase) -> Call:
        function = FUNCTIONS[self.name]
        return make_call(function, bound(function, case.arrays.values(), case.options), ())

    def rarities(self, case: HardCase) -> tuple[str, ...]:
        """Name what a case has that a kernel may refuse."""
        rarities = []
        for name, value in case.options.items():
            if value in self.rare.get(name, ()):
                rarities.append(f"{name}={value!r}")
        return (*rarities, *(f"a strided {name}" for name in case.layouts))

    def attempt(self, case: HardCase) -> Attempt:
        call = self.call(case)
        arrays, options = self.kernel.arguments(self.name, case)
        try:
            result = self.kernel.result(arrays, options)
        except NotImplementedError:
            return Attempt(case, REFUSED, has_raised=True)
        except Exception as error:
            # Even a ValueError is a crash of the user's code, so its type and its place are always given.
            place = traceback.extract_tb(error.__traceback__)[-1]
            kind, where = type(error).__name__, f"{place.filename}:{place.lineno}, in {place.name}"
            return Attempt(case, kind, f"It raised {kind}: {error}\n  at {where}", has_raised=True)
        try:
            output = as_array("its result", result)
        except (TypeError, ValueError):
            problem = f"It returned a {type(result).__name__}, and not an array of numbers."
            return Attempt(case, "no array", problem)
        for (name, array), given in zip(case.arrays.items(), [*arrays, options.get("bias")]):
            if array is not None and not np.array_equal(array, as_array(name, given)):
                return Attempt(case, "changed", f"It changed its {name}.")
        if is_less_exact(output.dtype, call):
            return Attempt(case, "type", f"It returned {output.dtype}, where {call.dtype} is due.")
        if passes(output, call):
            return Attempt(case, output=output)
        if case.layouts and not self.attempt(replace(case, layouts={})).kind:
            ((name, layout),) = case.layouts.items()
            problem = f"It is right with a contiguous {name}, and wrong if that is stored {layout}."
            return Attempt(case, STRIDES, problem, output)
        return Attempt(case, WRONG, output=output)

    def attempts_if_valid(self, cases: Iterable[HardCase]) -> list[Attempt]:
        """Attempt the cases, but skip any that the function refuses, such as an antialiased "nearest"."""
        attempts = []
        for case in cases:
            if not case.is_disputed:
                with suppress(ValueError):
                    attempts.append(self.attempt(case))
        return attempts

    def run(self, cases: list[HardCase], is_strided: bool) -> list[Attempt]:
        """Attempt the cases, and then variations of those of the first type that passed."""
        attempts = [self.attempt(case) for case in cases if not case.is_disputed]
        passed = [attempt.case for attempt in attempts if not attempt.kind]
        passed = [case for case in passed if case.input.dtype == passed[0].input.dtype]
        attempts += self.attempts_if_valid(with_rare_options(passed, self.rare))
        if is_strided:
            attempts += map(self.attempt, with_strides(passed))
        return self._with_refusals(attempts)

    def _with_refusals(self, attempts: list[Attempt]) -> list[Attempt]:
        """Take an error for a refusal if the kernel raised on every case with that mode and rare value."""

        def family(case: HardCase) -> tuple[object, ...]:
            return case.options.get("mode"), self.rarities(case), *case.layouts.values()

        accepted = {family(attempt.case) for attempt in attempts if not attempt.has_raised}
        for place, attempt in enumerate(attempts):
            if self.rarities(attempt.case) and family(attempt.case) not in accepted:
                attempts[place] = replace(attempt, kind=REFUSED)
        return attempts
