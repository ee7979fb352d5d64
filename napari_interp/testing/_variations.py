"""Change one thing in cases that a kernel passed, so that a new failure has only one possible reason."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import cycle, product

from napari_interp._core.arrays import Array
from napari_interp.testing._cases import Choices, HardCase
from napari_interp.testing._devices import LAYOUTS, laid_out

_SMALL_BATCHES = ("shrinking, in a batch", "positions outside", "unequal sides", "a kernel of one tap")
"""The kinds of case that are laid out in other ways, since they have several items and channels."""


def with_rare_options(cases: list[HardCase], rare: Choices) -> Iterator[HardCase]:
    """Give each case a rare value of each option. The rare modes have cases of their own."""
    for option, values in rare.items():
        if option == "mode":
            continue
        # An edge rule shows only where a convolution is padded.
        suited = (case for case in cases if case.options.get("padding") != 0)
        # "same" is among the usual cases, which give it the stride of 1 that it needs.
        for case, value in zip(suited, cycle(value for value in values if value != "same")):
            if case.options.get(option) != value:
                yield replace(case, options=case.options | {option: value})


def with_strides(cases: list[HardCase], arrays: Callable[[HardCase], dict[str, Array]]) -> Iterator[HardCase]:
    """Lay out each of the `arrays` of some cases in each way that is not contiguous."""
    for case in cases:
        if case.hardness in _SMALL_BATCHES:
            for (name, array), layout in product(arrays(case).items(), LAYOUTS):
                if not laid_out(array, layout).flags.c_contiguous:
                    yield replace(case, layouts={name: layout})
