"""Gather the volumes of a run into the groups that each belong to one patient at one visit.

Scans join only if their names differ by a known kind of scan, or if they share a mask. Names decide that, and
voxels are read only where a file could be either a scan or another scan's mask.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from napari_interp._core.errors import first_few
from napari_interp._recipes.datasets.finding import Found
from napari_interp._recipes.datasets.named import Named, named
from napari_interp._recipes.datasets.owners import Group, Owners, kinds_named
from napari_interp._recipes.datasets.series import Headers
from napari_interp._recipes.datasets.words import is_number, scanner_of, words_of

Look = Callable[[Path, bool], str]
"""A function that is told whether a file is named as a mask, and gives the reason if it is something else."""
Item = TypeVar("Item")
CSV_REMEDY = (
    "list the cases in a CSV file, with the columns scan and mask, and give that in place of the folder"
)


def _gathered(items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def grouped(found: list[Found], look: Look) -> tuple[list[Group], list[Named]]:
    """Return the groups, and the masks that fit none. A mask that could go two ways is refused."""
    files, headers = named(found), Headers()
    masks = [one for one in files if one.why_mask]
    scans = [one for one in files if not one.why_mask]
    unnamed = _unnamed_masks(scans, look, headers)
    scans = [one for one in scans if one not in unnamed]
    masks += unnamed.values()
    groups, lone = _with_masks(scans, masks, headers)
    # What fits no scan may be one, as seg_input.nii.gz is. A mask by its voxels alone is a case of its own.
    strays = [one for one in lone if _is_stray(one, unnamed, look)]
    if strays:
        masks = [one for one in masks if one not in strays]
        groups, lone = _with_masks(scans + [replace(one, why_mask="") for one in strays], masks, headers)
    return groups, lone


def _is_stray(mask: Named, unnamed: dict[Named, Named], look: Look) -> bool:
    if mask.found.is_given_as_mask or mask.found.is_dicom_mask:
        return False
    return mask in unnamed.values() or bool(look(mask.found.path, True))


def _unnamed_masks(files: list[Named], look: Look, headers: Headers) -> dict[Named, Named]:
    """Look at the files whose names would fit another scan, and return each mask with the reason."""
    groups = _by_name(files, headers)
    owners = Owners(groups, are_scans=False)
    joined = {one for group in groups if len(group.scans) > 1 for one in group.scans}
    reasons: dict[Hashable, str] = {}
    masks = {}
    for one in files:
        is_odd_one = one in joined and not (one.name.scanners or one.has_channel)
        if (is_odd_one or owners.of(one)) and not headers[one.found.path]:
            # Each patient's liver.nii.gz is much the same, and is checked again when its case is run.
            kind = (
                tuple(word for word in words_of(str(one.found.name)) if not is_number(word)),
                one.name.channel,
            )
            if kind not in reasons:
                reasons[kind] = look(one.found.path, False)
            if reasons[kind]:
                masks[one] = replace(one, why_mask=reasons[kind])
    return masks


def _by_name(scans: list[Named], headers: Headers) -> list[Group]:
    """Join the scans that differ only by their kind. Two that nothing tells apart are two cases."""
    groups = []
    for alike in _gathered(scans, lambda one: (one.name.key, headers.study(one.found.path))):
        has_twins = max(Counter(one.name.channel for one in alike).values()) > 1
        groups += (
            [Group([one]) for one in alike] if has_twins and not alike[0].name.is_bids else [Group(alike)]
        )
    return groups


def _with_masks(scans: list[Named], masks: list[Named], headers: Headers) -> tuple[list[Group], list[Named]]:
    groups = _by_name(scans, headers)
    if len(groups) == 1 and masks and all(_are_given_together(groups[0], mask, len(masks)) for mask in masks):
        return [Group(scans, masks)], []
    owners, lone, shared = Owners(groups), list[Named](), []
    series = {scan.found.path: group for group in groups for scan in group.scans if headers[scan.found.path]}
    for mask in masks:
        drawn_on = headers.drawn_on(mask.found.path, series) if mask.found.is_dicom_mask else []
        fitting = _nearest(mask, list(dict.fromkeys(map(series.__getitem__, drawn_on))) or owners.of(mask))
        if len(fitting) > 1:
            _check_one_case(mask, fitting, owners)
            shared.append(fitting)
        (fitting[0].masks if fitting else lone).append(mask)
    shared += _sharing_a_mask(groups, owners) + _scanned_together(groups, headers)
    return [part for group in _joined(groups, shared) for part in _parted(group)], lone


def _are_given_together(group: Group, mask: Named, mask_count: int) -> bool:
    """Whether the user has said that a mask is of a run's only case."""
    found = mask.found
    if found.is_given_outright:
        return found.is_given_as_mask or found.is_dicom_mask
    is_nameless = not mask.own_name.key or not (group.scans[0].own_name.key or mask.own_name.identity)
    return found.is_given_as_mask and is_nameless and (mask_count == 1 or not group.scans[0].own_name.key)


def _nearest(mask: Named, fitting: list[Group]) -> list[Group]:
    beside = [group for group in fitting if group.scans[0].found.path.parent == mask.found.path.parent]
    are_twins = len({group.name.key for group in fitting}) == 1
    return beside if beside and are_twins else fitting


def _check_one_case(mask: Named, fitting: list[Group], owners: Owners) -> None:
    """Refuse a mask that fits several groups, unless those are kinds of scan of one person."""
    is_one_home = len({group.home for group in fitting}) == 1
    are_apart = len({group.tail for group in fitting}) == len(fitting)
    are_kinds = is_one_home and are_apart and all(map(owners.is_kind_of_scan, fitting))
    if not (are_kinds or all(owners.is_numbered_scan(group, mask) for group in fitting)):
        scans = first_few([str(group.scans[0].found.path) for group in fitting], 3)
        raise ValueError(
            f"the pairing is ambiguous: the mask {mask.found.path} fits the scans {scans}; {CSV_REMEDY}"
        )


def _sharing_a_mask(groups: list[Group], owners: Owners) -> list[list[Group]]:
    """Join p7_foo, which has no mask, to p7, which has."""
    families = _gathered(filter(owners.is_kind_of_scan, groups), lambda group: group.home)
    joined = []
    for family in families:
        plain = [group for group in family if not group.tail]
        if len(plain) == 1 and plain[0].masks and plain[0].home:
            joined.append(plain + [group for group in family if group.tail and not group.masks])
    return joined


def _scanned_together(groups: list[Group], headers: Headers) -> list[list[Group]]:
    """Join a DICOM study's one PET to its one CT or MR. Their folders are mostly named by UIDs."""

    def study_of(group: Group) -> Hashable:
        path = group.scans[0].found.path
        return path.parent, headers.sitting(path)

    studies = _gathered((group for group in groups if headers.sitting(group.scans[0].found.path)), study_of)
    modalities = [sorted(headers.modality(group.scans[0].found.path) for group in study) for study in studies]
    return [study for study, held in zip(studies, modalities) if held in (["CT", "PT"], ["MR", "PT"])]


def _joined(groups: list[Group], sets: list[list[Group]]) -> list[Group]:
    """Move the files of each set of groups into one of them."""
    moved: dict[Group, Group] = {}

    def place_of(group: Group) -> Group:
        return place_of(moved[group]) if group in moved else group

    for together in sets:
        first, *others = dict.fromkeys(map(place_of, together))
        for other in others:
            first.scans += other.scans
            first.masks += other.masks
            moved[other] = first
    return [group for group in groups if group not in moved]


def _kinds(one: Named) -> Hashable:
    return tuple(filter(scanner_of, one.name.channel))


def _parted(group: Group) -> list[Group]:
    """Part scans that may be of two people or visits, such as CT_01 and MR_01, if they share no mask."""
    of_scans, of_masks = (set(map(_kinds, files)) for files in (group.scans, group.masks))
    if not group.name.identity and of_scans == of_masks:
        # With no number in their names, T1 and T2 may be two animals, each with its own mask.
        return _parted_by(group, _kinds)
    if len(group.scans) == 1 or not all(kinds_named(mask, group) for mask in group.masks):
        return [group]
    scanners = [scan.name.scanners for scan in group.scans]
    leads = any(scan.name.channel_leads for scan in group.scans)
    if {"CT"} in scanners and {"MR"} in scanners and (leads or group.masks):
        return _parted_by(group, lambda one: "MR" in one.name.scanners)
    if leads and {mask.name.channel for mask in group.masks} == {scan.name.channel for scan in group.scans}:
        return _parted_by(group, lambda one: one.name.channel)
    return [group]


def _parted_by(group: Group, kind_of: Callable[[Named], Hashable]) -> list[Group]:
    return [
        Group(scans, [mask for mask in group.masks if kind_of(mask) == kind_of(scans[0])])
        for scans in _gathered(group.scans, kind_of)
    ]
