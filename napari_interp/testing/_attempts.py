"""Call a kernel on cases, and sort out what it passed, failed and refused."""

import traceback
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._diagnose.faults.calls import Call, make_call
from napari_interp._diagnose.faults.examination import passes
from napari_interp._diagnose.faults.functions import FUNCTIONS, bound, forward_of
from napari_interp._diagnose.faults.gradients.calls import gradient_call
from napari_interp._diagnose.faults.gradients.reporting import each_gradient
from napari_interp._diagnose.faults.untried import is_less_exact
from napari_interp._diagnose.given import as_array
from napari_interp.testing._cases import Choices, HardCase
from napari_interp.testing._support import Kernel, arrays_for
from napari_interp.testing._tensors import by_autograd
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
    gradients: tuple[str, ...] = ()
    """The arrays whose gradients a backward pass got right."""


@dataclass(frozen=True, eq=False)
class Checker:
    """A kernel, the name of the function that it should equal, and the values to try."""

    kernel: Kernel
    name: str
    choices: Choices
    rare: Choices
    seed: int = 0
    differentiated: tuple[str, ...] = ()
    """The arrays whose gradients are taken by autograd and judged, in place of the kernel's result."""

    @property
    def is_backward(self) -> bool:
        return bool(self.differentiated) or self.name != forward_of(self.name)

    def arrays(self, case: HardCase) -> dict[str, Array]:
        """Give those of a case's arrays that the kernel or its autograd gets."""
        grad_output = case.arrays.get("grad_output")
        return arrays_for(self.name, case) | ({} if grad_output is None else {"grad_output": grad_output})

    def call(self, case: HardCase) -> Call:
        """Give the call that the kernel's output should equal, which may be that of one gradient."""
        forward = self._forward(case)
        return self._gradient(case, forward, case.gradient) if case.gradient else forward

    def _forward(self, case: HardCase) -> Call:
        name = forward_of(self.name)
        return make_call(
            FUNCTIONS[name], bound(FUNCTIONS[name], (), arrays_for(name, case) | case.options), ()
        )

    def _gradient(self, case: HardCase, forward: Call, name: str) -> Call:
        grad_output = case.arrays["grad_output"]
        assert grad_output is not None
        return gradient_call(forward, grad_output, name, forward.text)

    def with_grad_output(self, case: HardCase, forward: Call | None = None) -> HardCase:
        """Give the case of a backward pass a random grad_output, whose shape follows from the rest."""
        if not self.is_backward:
            return case
        shape = (forward or self._forward(case)).expected.shape
        noise = np.random.default_rng([self.seed, *shape]).standard_normal(shape).round(3)
        return replace(case, arrays=case.arrays | {"grad_output": noise.astype(case.input.dtype)})

    def rarities(self, case: HardCase) -> tuple[str, ...]:
        """Name what a case has that a kernel may refuse."""
        rarities = []
        for name, value in case.options.items():
            if value in self.rare.get(name, ()):
                rarities.append(f"{name}={value!r}")
        return (*rarities, *(f"a strided {name}" for name in case.layouts))

    def result(self, case: HardCase) -> tuple[Any, list[Any]]:
        """Run the kernel or its autograd. Give the result, and the arrays as they were handed over."""
        if self.differentiated:
            return by_autograd(self.kernel, self.name, case, self.differentiated)
        arrays, options = self.kernel.arguments(self.name, case)
        # A bias is given by keyword.
        return self.kernel.result(arrays, options), [*arrays, options.get("bias")]

    def attempt(self, case: HardCase) -> Attempt:
        forward = self._forward(case)
        case = self.with_grad_output(case, forward)
        try:
            result, handed = self.result(case)
        except NotImplementedError:
            return Attempt(case, REFUSED, has_raised=True)
        except Exception as error:
            # Even a ValueError is a crash of the user's code, so its type and its place are always given.
            place = traceback.extract_tb(error.__traceback__)[-1]
            kind, where = type(error).__name__, f"{place.filename}:{place.lineno}, in {place.name}"
            return Attempt(case, kind, f"It raised {kind}: {error}\n  at {where}", has_raised=True)
        try:
            outputs = self.outputs(case, result)
        except (TypeError, ValueError) as error:
            due = f"the gradients: {error}" if self.is_backward else "an array of numbers"
            return Attempt(case, "no array", f"It returned a {type(result).__name__}, and not {due}.")
        for (name, array), given in zip(self.arrays(case).items(), handed):
            if not np.array_equal(array, as_array(name, given)):
                return Attempt(case, "changed", f"It changed its {name}.")
        for name, output in outputs.items():
            if case.gradient in ("", name):
                call = self._gradient(case, forward, name) if name else forward
                if failed := self._failed(replace(case, gradient=name), call, output):
                    return failed
        return Attempt(case, output=outputs.get(case.gradient), gradients=tuple(filter(None, outputs)))

    def outputs(self, case: HardCase, result: Any) -> dict[str, Array]:
        """Give a backward pass's gradients by the names of their arrays, or else the result by no name."""
        if not self.is_backward:
            return {"": as_array("its result", result)}
        shapes = {name: array.shape for name, array in arrays_for(forward_of(self.name), case).items()}
        if "weight" in shapes:
            shapes.setdefault("bias", shapes["weight"][:1])
        return each_gradient(result, shapes)

    def _failed(self, case: HardCase, call: Call, output: Array) -> Attempt | None:
        if is_less_exact(output.dtype, call):
            return Attempt(case, "type", f"It returned {output.dtype}, where {call.dtype} is due.")
        if passes(output, call):
            return None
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
            attempts += map(self.attempt, with_strides(passed, self.arrays))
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
