"""What a run would do, in lines for a person to check."""

from collections.abc import Iterator
from pathlib import Path

from napari_interp._core.errors import EXPECTED, error_text
from napari_interp._io.contents import no_progress
from napari_interp._io.quiet import no_warnings
from napari_interp._recipes.datasets.cases import Case, Member
from napari_interp._recipes.datasets.planning import RunRequest, planned
from napari_interp._recipes.datasets.sidecars import carried
from napari_interp._recipes.preparing import FEW_FILES, Preparation
from napari_interp._recipes.saved import SavedRecipe

_WOULD_FAIL = "  It would fail:"


def plan_lines(request: RunRequest, out: Path | None) -> Iterator[str]:
    plan = planned(request)
    failing = 0
    for number, case in enumerate(plan.cases, 1):
        lines = list(_lines_of(case, plan.recipe, out))
        failing += lines[-1].startswith(_WOULD_FAIL)
        yield from (f"Case {number}", *lines)
    texts, notes = carried(plan.sidecars, plan.cases)
    yield from (f"{name} goes with the results." for name in texts)
    yield from plan.notes + notes
    count = len(plan.cases)
    ending = f", of which {failing} would fail" if failing else ""
    yield f"{'1 case' if count == 1 else f'{count} cases'}{ending}. Nothing was written."


def _lines_of(case: Case, recipe: SavedRecipe, out: Path | None) -> Iterator[str]:
    """Yield a line for each file, with its role and its result, and one if the case would fail."""
    roles: dict[Member, tuple[str, str]] = {member: (member.role, member.why) for member in case.members}
    error = case.error
    if case.origin:
        roles[case.members[0]] = "mask", f"it is the prediction for {case.origin.members[0].source_name}"
    elif not error:
        try:
            with no_warnings():
                roles |= _as_opened(case, recipe)
        except EXPECTED as raised:
            error = error_text(raised)
    for member, (role, why) in roles.items():
        yield f"  {role} {member.source_name} -> {((out or Path('OUT')) / member.name).as_posix()} ({why})"
    if case.first_visit:
        yield f"  It is registered onto its first visit, {case.first_visit.members[0].source_name}."
    if case.flag:
        yield f"  {case.flag}"
    if error:
        yield f"{_WOULD_FAIL} {error.rstrip('.')}."


def _as_opened(case: Case, recipe: SavedRecipe) -> dict[Member, tuple[str, str]]:
    """Return the role that the voxels give each file. Where there are many masks, their names are trusted."""
    sources = {member: member.source() for member in case.members}
    preparation = Preparation(recipe, {}, list(sources.values()), no_progress)
    roles: dict[Member, tuple[str, str]] = {}
    for member, source in sources.items():
        if member.role == "scan" or len(sources) <= FEW_FILES:
            one = preparation.opened(source)
            roles[member] = one.role, one.why or member.why
    if len(case.with_role("scan")) > 1:
        lead = next(member for member, source in sources.items() if source is preparation.lead.source)
        role, why = roles.get(lead, (lead.role, lead.why))
        roles[lead] = role, f"{why}; the case takes its grid"
    return roles
