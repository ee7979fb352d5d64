"""Find what of a case each volume behind a layer stands for, or why no recipe would give that layer."""

from pathlib import Path

from napari_interp._recipes.steps import FromFile, FromLayer, Recipe, Step
from napari_interp._recipes.stored_settings import CASE_INPUT, CASE_MASK, INPUT_MASK, fsl_images
from napari_interp._spatial.interpolations import rules_per_axis


def with_roles(result: Recipe) -> list[tuple[Step, dict[str, str | None]]]:
    """Return the steps that lead to a result, each with the roles that `saved_step` takes."""
    first, steps = traced(result)
    # A case has one mask. Where the cases are masks, each is its own.
    input_mask = first if first.kind == "labels" else None
    found = []
    for step in steps:
        _check_read_as_it_is(step.source)
        if step.followed:
            raise ValueError("it follows the registration of a scan; choose that scan's result")
        roles = {name: _fsl_role(step.settings[name], first) for name in fsl_images(step.settings)}
        for name, reference in step.references.items():
            if name in ("fixed", "fixed_mask"):
                _check_is_atlas(reference)
                roles[name] = None
            elif step.operation.options[name].is_mask:
                input_mask = input_mask or traced(reference)[0]
                roles[name] = _mask_role(reference, input_mask, step)
            else:
                roles[name] = _grid_role(reference, first, step)
        found.append((step, roles))
    return found


def traced(recipe: Recipe) -> tuple[FromFile | FromLayer, list[Step]]:
    """Return the first file or layer, and the steps from there."""
    steps: list[Step] = []
    while isinstance(recipe, Step):
        steps.insert(0, recipe)
        recipe = recipe.source
    return recipe, steps


def _check_read_as_it_is(source: Recipe) -> None:
    if isinstance(source, FromFile) and source.options.get("spacing"):
        raise ValueError(
            f"{source.path.name} was opened with another spacing than its own, and a recipe reads each file "
            "as it is; save that layer, open its file, and apply the steps to that"
        )


def _check_is_atlas(fixed: Recipe) -> None:
    if not isinstance(fixed, FromFile):
        raise ValueError(
            "it is registered onto a layer that no file holds, which a recipe cannot name; save the fixed "
            "scan and its mask, open those files, and register onto them"
        )
    _check_read_as_it_is(fixed)


def _is_same(one: Recipe, other: Recipe) -> bool:
    if isinstance(one, FromFile) and isinstance(other, FromFile):
        is_same_series = one.options.get("series") == other.options.get("series")
        return is_same_series and one.path.resolve() == other.path.resolve()
    if isinstance(one, FromLayer) and isinstance(other, FromLayer):
        return (one.name, one.affine) == (other.name, other.affine)
    return False


def _fsl_role(path: Path, first: Recipe) -> str | None:
    return CASE_INPUT if isinstance(first, FromFile) and path.resolve() == first.path.resolve() else None


def _grid_role(like: Recipe, first: FromFile | FromLayer, step: Step) -> str | None:
    """Return CASE_INPUT for the first layer's grid, or None for a file that all cases are to share."""
    if _is_same(like, first):
        return CASE_INPUT
    if not isinstance(like, FromFile):
        raise ValueError(
            f"its {step.operation.name} takes the grid of a layer that no file holds, which a recipe cannot "
            "name; choose the first layer, which stands for each case's own, or a file that all cases share"
        )
    if like.kind == "labels" and first.kind != "labels":
        raise ValueError(
            f"its {step.operation.name} takes the grid of a mask, which may belong to this one case; choose "
            "the first layer, which stands for each case's own, or an image that all cases share"
        )
    _check_read_as_it_is(like)
    return None


def _mask_role(mask: Recipe, input_mask: Recipe, step: Step) -> str:
    """Return which of a case's masks this one stands for."""
    start, steps = traced(mask)
    _check_read_as_it_is(start)
    if _is_same(start, input_mask):
        if _went_along(mask, step.source):
            return CASE_MASK
        if not steps and not any(earlier.operation.moves for earlier in traced(step.source)[1]):
            return INPUT_MASK
    raise ValueError(
        f"its {step.operation.name} uses a second mask, or one that has been edited or has taken other steps "
        "than the scan; use one mask, and take it along through every step"
    )


def _went_along(mask: Recipe, scan: Recipe) -> bool:
    """Say whether a mask has been through just those steps that a recipe would take it through."""
    if mask is scan or not isinstance(mask, Step):
        return mask is scan or not any(step.operation.takes_labels for step in traced(scan)[1])
    if isinstance(scan, Step) and not scan.operation.takes_labels and _went_along(mask, scan.source):
        return True
    if isinstance(scan, Step) and _samples_alike(mask, scan) and _went_along(mask.source, scan.source):
        return True
    # A mask on another grid is first put on its scan's.
    like = mask.settings["like"] if mask.settings.keys() == {"like"} else None
    return like is not None and _is_alike(like, scan) and _went_along(mask.source, scan)


def _is_alike(one: Recipe, other: Recipe) -> bool:
    """Say whether two recipes start from one input and take as many steps. Tracing makes copies of steps."""
    start, steps = traced(one)
    other_start, other_steps = traced(other)
    return _is_same(start, other_start) and len(steps) == len(other_steps)


def _samples_alike(mask: Step, scan: Step) -> bool:
    if mask.operation is not scan.operation:
        return False
    if mask.followed and not _is_alike(mask.followed, scan.source):
        return False
    ours, theirs = (step.operation.stated(step.settings) for step in (mask, scan))
    replayed = scan.operation.mask_settings(theirs, scan.mask_interpolation)
    as_done, as_replayed = (
        rules_per_axis(one.get("interpolation", "auto"), "labels") for one in (ours, replayed)
    )
    if traced(scan)[0].kind != "labels" and as_done != as_replayed:
        return False
    options = scan.operation.options
    for name in (ours.keys() | theirs.keys()) - {"interpolation"}:
        if name in mask.references and name in scan.references:
            if not _is_alike(ours[name], theirs[name]):
                return False
        elif not options[name].image_only and ours.get(name) != theirs.get(name):
            return False
    return True
