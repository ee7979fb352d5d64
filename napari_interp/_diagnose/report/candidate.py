"""The candidates that a user gets back, which can be run again on another input."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from numpy.typing import ArrayLike

from napari_interp._core.arrays import Array
from napari_interp._diagnose.code.running import checked_code
from napari_interp._diagnose.report.description import describe
from napari_interp._diagnose.report.replay import Replay
from napari_interp._diagnose.report.settings import settings_of


@dataclass(frozen=True, eq=False, repr=False)
class Candidate:
    """One way in which an output may have been made.

    Attributes
    ----------
    words : str
        What was done.
    settings : dict
        The same as plain values, such as "kernel", "coordinates", "padding_mode" and "matrix".
    code : dict of str
        For "napari-interp" and each installed tool that can do the same, Python that makes `y` from `x`.
        It is run on random values when it is first asked for, and kept only if it reproduces `apply`.
    description : str
        The words, and after a colon all of that code on one line.
    max_error : float
        The largest difference from the output. On a large output, only the first candidate's is sure to
        cover every voxel.
    matches : bool
        Whether every difference is small enough to be rounding.
    """

    max_error: float
    matches: bool
    replay: Replay
    doubt: str = ""

    @property
    def words(self) -> str:
        return describe(self.replay.shapes, self.replay.guess, self.replay.precision) + self.doubt

    @property
    def settings(self) -> dict[str, Any]:
        return settings_of(self.replay)

    @cached_property
    def code(self) -> dict[str, str]:
        return checked_code(self.replay)

    @property
    def description(self) -> str:
        calls = []
        for tool, code in self.code.items():
            lines = [line for line in code.splitlines() if "import " not in line]
            calls.append(f"{tool} {'; '.join(lines)}")
        return f"{self.words}: {' | '.join(calls)}"

    def __repr__(self) -> str:
        return f"<Candidate matches={self.matches}, max_error={self.max_error:.3g}: {self.words}>"

    def apply(self, input: ArrayLike, grid: ArrayLike | None = None) -> Array:
        """Do to `input` what the tool did, giving the dtype of the tool's output.

        On an input of another shape, a resize keeps its scale factors if they were found, and else its output
        size. A candidate with further steps, such as a crop, takes only the shape that was diagnosed.

        Parameters
        ----------
        input : (N, C, D, H, W), (N, C, H, W) or (N, C, W) array, or Volume
            It must have as many axes as the input that was diagnosed. Their lengths may differ.
        grid : (N, Do, Ho, Wo, 3), (N, Ho, Wo, 2) or (N, Wo, 1) array, optional
            The positions, in the units and order of the grid that was diagnosed. Give one if the diagnosis
            had one, and not otherwise.

        Returns
        -------
        (N, C, Do, Ho, Wo), (N, C, Ho, Wo) or (N, C, Wo) array
            A new array, rounded as the tool's output was.

        Examples
        --------
        >>> from napari_interp import diagnose
        >>> best = diagnose([[[0.0, 8, 4, 20]]], [[[0.0, 4, 8, 6, 4, 12, 20, 20]]])[0]
        >>> best.apply([[[0.0, 2, 4, 6]]])
        array([[[0., 1., 2., 3., 4., 5., 6., 6.]]])
        """
        return self.replay.run(input, grid)
