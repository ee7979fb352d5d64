"""Say what the failing cases of a check share, what the kernel refused, and what no case had."""

import math
from collections.abc import Iterator

import numpy as np

from napari_interp._core.sizes import format_shape
from napari_interp._diagnose.faults.functions import forward_of
from napari_interp._kernels.edges import SECOND_NAMES
from napari_interp.testing._attempts import Attempt, Checker
from napari_interp.testing._cases import FREE, HardCase
from napari_interp.testing._support import arrays_for, rare_values, usual_values

_FLOAT_TYPES = ("float16", "bfloat16", "float32", "float64")
_TARGETS = {"size": "a size", "scale_factor": "a scale factor"}
_NEVER_TRIED = "NaN and infinity; empty arrays; other values of the options"


def _traits(case: HardCase) -> list[str]:
    """List what a case has, in the words of the report."""
    traits = [case.hardness, str(case.input.dtype), *(f"a strided {name}" for name in case.layouts)]
    traits += [_TARGETS.get(name, f"{name}={value!r}") for name, value in case.options.items()]
    if "bias" in case.arrays:
        traits.append("no bias" if case.arrays["bias"] is None else "a bias")
    return traits


def _common_traits(attempts: list[Attempt]) -> set[str]:
    return set.intersection(*(set(_traits(attempt.case)) for attempt in attempts))


def shared_note(failed: list[Attempt], ran: list[Attempt]) -> Iterator[str]:
    """Say what every failing case has, and not every case."""
    if failed and (shared := _common_traits(failed) - _common_traits(ran)):
        yield f"Every failing case has {', '.join(sorted(shared))}."


def _possible_traits(checker: Checker, axes: int, attempts: list[Attempt]) -> Iterator[str]:
    """List all that a case of this function could have had, whatever the kernel takes."""
    name = forward_of(checker.name)
    for table in (usual_values(name, axes), rare_values(name, axes)):
        for option, values in table.items():
            if option == "bias":
                yield from ("a bias", "no bias")
            else:
                yield from (f"{option}={value!r}" for value in values)
    if name == "interpolate":
        yield from _TARGETS.values()
    for attempt in attempts:
        yield from _traits(attempt.case)
        yield from (f"a strided {key}" for key in checker.arrays(attempt.case))
    yield from _FLOAT_TYPES


def _names_of_edge(case: HardCase) -> tuple[str, ...]:
    """Give both names of a case's edge rule, if it has two. To try one is to try the other."""
    for names in SECOND_NAMES.items():
        if case.options.get("padding_mode") in names:
            return names
    return ()


def lacking_gradients(checker: Checker, ran: list[Attempt]) -> list[str]:
    """Name the arrays whose gradients a backward pass gave in no case, if it passed any."""
    given = {name for attempt in ran for name in attempt.gradients}
    judged = given | {attempt.case.gradient for attempt in ran}
    names = dict.fromkeys(
        name for attempt in ran for name in arrays_for(forward_of(checker.name), attempt.case)
    )
    return [name for name in names if name not in judged] if given else []


def untried_note(checker: Checker, axes: int, attempts: list[Attempt], ran: list[Attempt]) -> str:
    """Say what none of the cases that ran had. `attempts` also holds those that the kernel refused."""
    tried = {trait for attempt in ran for trait in _traits(attempt.case)}
    tried.update(f"padding_mode={name!r}" for attempt in ran for name in _names_of_edge(attempt.case))
    untried = [trait for trait in _possible_traits(checker, axes, attempts) if trait not in tried]
    untried[:0] = (f"grad_{name}, which it did not give" for name in lacking_gradients(checker, ran))
    # A kernel may take a rare value under one mode, and refuse it under another.
    pairs = {pair for attempt in ran for pair in _pairs(checker, attempt.case)}
    for attempt in attempts:
        for pair in _pairs(checker, attempt.case):
            if pair not in pairs and tried.issuperset(pair):
                untried.append(" with ".join(pair))
    for size in ("batch", "channels", "kernel_size"):
        if checker.choices.get(size, [FREE]) != [FREE]:
            untried.append(f"other values of {size}")
    if "antialias=True" in tried:
        untried.append("antialiasing to a width of 1")
    if any(attempt.case.has_limited_padding for attempt in ran):
        untried.append("reflecting or wrapping by a whole axis or more")
    if "bias" not in checker.choices:
        untried.append(f"other values of axes than {axes}")
    untried += _larger_than([attempt.case for attempt in ran]) if ran else ()
    return f"Not tried: {'; '.join([*dict.fromkeys(untried), _NEVER_TRIED])}."


def _larger_than(cases: list[HardCase]) -> Iterator[str]:
    longest = np.max([case.input.shape for case in cases], axis=0)
    yield f"inputs that are longer than {format_shape(tuple(longest.tolist()))} on any axis"
    yield f"inputs of over {max(case.input.size for case in cases):,} values"
    for name, plural, sides in (("grid", "grids", slice(1, -1)), ("weight", "kernels", slice(2, None))):
        if shapes := [array.shape[sides] for case in cases if (array := case.arrays.get(name)) is not None]:
            yield f"{plural} larger than {format_shape(max(shapes, key=math.prod))}"


def _pairs(checker: Checker, case: HardCase) -> list[tuple[str, str]]:
    """Pair each rare value of a case with its mode."""
    if "mode" not in case.options:
        return []
    return [(rarity, f"mode={case.options['mode']!r}") for rarity in checker.rarities(case)]
