"""What a registration returns: an ordinary transform, with a report of how well it went."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from napari_interp._spatial.transforms import Affine, Chain
from napari_interp._spatial.volume import Volume

RegistrationKind = Literal["rigid", "affine", "deformable"]
Verdict = Literal["good", "doubtful", "failed"]


def _rounded(number: float, digits: int) -> str:
    return np.format_float_positional(round(number, 6), digits, fractional=False, trim="-")


@dataclass(frozen=True, eq=False, repr=False)
class RegistrationReport:
    """How well a registration went. It prints as a few sentences."""

    kind: RegistrationKind
    verdict: Verdict
    reasons: tuple[str, ...]
    """A sentence for each cause of a verdict other than "good"."""
    similarity_before: float
    similarity_after: float
    """How alike the two scans' detail is where they overlap: 0 for unrelated scans, and 1 for equal ones."""
    overlap: float
    """The share of the smaller scan that lies on the other one afterwards."""
    largest_move_mm: float
    folded_voxels: int
    inverse_consistency_mm: float
    """How far a position ends from its start, on average, after it has been sent there and back."""
    mismatch: Volume | None = None
    """For a deformation, where the scans still differ: from 0 to 1, on a coarse grid over the fixed scan."""
    similarity_if_deformed: float | None = None
    """For a matrix that leaves the scans unlike, the similarity after a quick deformation."""

    def __repr__(self) -> str:
        outcome = {"good": "succeeded", "doubtful": "is doubtful", "failed": "failed"}[self.verdict]
        folds = f"{self.folded_voxels} voxels fold" if self.folded_voxels else "Nothing folds"
        sentences = [
            f"The {self.kind} registration {outcome}.",
            *self.reasons,
            f"The similarity went from {self.similarity_before:.2f} to {self.similarity_after:.2f}, "
            f"and the scans overlap by {self.overlap:.0%}.",
            *self._if_deformed(),
            f"The largest move of any voxel is {_rounded(self.largest_move_mm, 3)} mm.",
            f"{folds}, and the inverse consistency is {_rounded(self.inverse_consistency_mm, 2)} mm.",
        ]
        return " ".join(sentences)

    def _if_deformed(self) -> list[str]:
        if self.similarity_if_deformed is None or self.verdict == "failed":
            return []
        return [f"A deformation would bring the similarity to about {self.similarity_if_deformed:.2f}."]


@dataclass(frozen=True, eq=False, init=False)
class RegisteredAffine(Affine):
    """The result of a rigid or an affine registration."""

    report: RegistrationReport

    def __init__(self, matrix: ArrayLike, report: RegistrationReport) -> None:
        super().__init__(matrix)
        object.__setattr__(self, "report", report)


@dataclass(frozen=True, eq=False)
class RegisteredChain(Chain):
    """The result of a deformable registration: a displacement field over the fixed scan, then a matrix."""

    report: RegistrationReport


Registered = RegisteredAffine | RegisteredChain
