"""A warp's transform files. One convention and one pair of FSL's images serve them all."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

from napari_interp._align import inverse
from napari_interp._core.errors import EXPECTED
from napari_interp._io.transforms import fsl
from napari_interp._io.transforms.reading import Form, form_of, is_from_fsl, read_transform
from napari_interp._recipes.operation import Do


def read_chain(
    do: Do,
    paths: Sequence[Path],
    like: Any,
    *,
    invert: Sequence[int] = (),
    convention: str | None = None,
    **images: Path,
) -> list[Any]:
    """Read each file, and invert on the grid of `like` those whose numbers are in `invert`."""
    if convention and not paths:
        raise ValueError("convention is given, but it is for transform files, and there are none")
    if len(set(invert)) < len(invert) or not all(1 <= number <= len(paths) for number in invert):
        raise ValueError(
            f"invert is {list(invert)}, and the number of transform files is {len(paths)}; give the number "
            "of each file to invert once, counted from 1"
        )
    is_inverted = [number in invert for number in range(1, len(paths) + 1)]
    keywords: list[dict[str, Any]] = [{"convention": convention, **images} for _ in paths]
    if len(paths) > 1 and (convention or images):
        keywords = _shared_out(paths, is_inverted, convention, images)
    chain = [
        do(read_transform, path, **{name: value for name, value in own.items() if value})
        for path, own in zip(paths, keywords)
    ]
    return [do(inverse.invert, one, like) if back else one for one, back in zip(chain, is_inverted)]


def _form(path: Path) -> Form:
    """Return the form of a transform's file. One that cannot be read is refused when the step is planned."""
    try:
        return form_of(path)
    except EXPECTED:
        return "complete"


def _forms_meant(forms: list[Form], convention: str | None, has_images: bool) -> set[Form]:
    """Return the forms of file that the convention is meant for: those that need it most.

    So the "ras" of greedy's matrix leaves alone greedy's field, whose header says that it is in LPS.
    """
    in_need: set[Form] = {"bare field"} if has_images else {"bare field", "bare matrix"}
    if convention in fsl.CONVENTIONS:
        in_need.add("FSL field")
    ranks: list[set[Form]] = [in_need, {"bare matrix"}, {"marked field", "FSL field"}]
    return next((rank for rank in ranks if not rank.isdisjoint(forms)), set(forms))


def _shared_out(
    paths: Sequence[Path], is_inverted: list[bool], convention: str | None, images: dict[str, Path]
) -> list[dict[str, Any]]:
    """Return the keywords of `read_transform` for each file."""
    forms, has_images = [_form(path) for path in paths], len(images) == 2
    meant = _forms_meant(forms, convention, has_images)
    keywords: list[dict[str, Any]] = [{"convention": convention if form in meant else None} for form in forms]
    from_fsl = [
        place
        for place, form in enumerate(forms)
        if is_from_fsl(form, keywords[place]["convention"], has_images)
    ]
    for place in from_fsl:
        keywords[place] |= images
    if not has_images:
        return keywords
    if len({is_inverted[place] for place in from_fsl}) > 1:
        raise ValueError(
            "some of FSL's files are inverted and some are not, so they share no -in and -ref; invert those "
            "with convert_xfm or invwarp"
        )
    # FSL's files follow each other in FSL's own coordinates, as applywarp's --premat does. The image between
    # two of them cancels out, so any will do, but a field must lie on the grid of its -ref.
    for first, second in pairwise(from_fsl):
        if second == first + 1:
            later, earlier = (second, first) if is_inverted[first] else (first, second)
            between = images["fixed"] if forms[earlier] == "bare matrix" else paths[earlier]
            keywords[later]["moving"] = keywords[earlier]["fixed"] = between
    return keywords
