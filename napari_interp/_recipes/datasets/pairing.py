"""Pair masks with their scans, and name their results."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from napari_interp._io.recognition import format_by_name, stem_of
from napari_interp._recipes.datasets import naming
from napari_interp._recipes.datasets.finding import Found
from napari_interp._recipes.datasets.series import drawn_on, first_header

_USUAL_SUFFIX = ".nii.gz"
_NAMED_CLASHES = 3


@dataclass(frozen=True)
class Member:
    """A scan or a mask, with the name of its result within the results' folder."""

    path: Path
    top: Path
    """The folder from which the report names it."""
    output: Path

    @property
    def name(self) -> str:
        return self.output.as_posix()

    @property
    def source_name(self) -> str:
        return self.path.relative_to(self.top).as_posix()


@dataclass(frozen=True)
class Case:
    """A scan with its mask, if it has one, or a mask for which no scan was found."""

    scan: Member | None
    mask: Member | None = None

    @property
    def members(self) -> list[Member]:
        return [member for member in (self.scan, self.mask) if member]

    @property
    def name(self) -> str:
        return self.members[0].name


class _Scans:
    """The scans of a run, to be looked up for a mask by name or by folder."""

    def __init__(self, scans: list[Found]) -> None:
        self._by_key: dict[tuple[int, naming.Key], list[Found]] = defaultdict(list)
        self._by_folder: dict[Path, list[Found]] = defaultdict(list)
        self._header_of = cache(first_header)
        for scan in scans:
            for level, key in enumerate(naming.KEYS):
                self._by_key[level, key(scan)].append(scan)
            self._by_folder[scan.path.parent].append(scan)
            if scan.path.is_dir():
                self._by_folder[scan.path].append(scan)

    def fitting(self, mask: Found) -> list[Found]:
        return self._by_name(mask) or self._by_place(mask)

    def _by_name(self, mask: Found) -> list[Found]:
        """Return the scans that match a mask's name, by the strictest comparison that finds any."""
        for level, key in enumerate(naming.KEYS):
            named = self._by_key[level, key(mask)]
            tops = {
                scan: naming.top_keys(scan, mask)
                for scan in named
                if not naming.names_another_modality(mask, scan)
            }
            fitting = [scan for scan, (of_scan, of_mask) in tops.items() if of_scan == of_mask]
            # A name such as seg.nii says nothing of its case, so its folder must. Any other only needs
            # folders that do not disagree, as siteA and siteB do.
            if not fitting and naming.plain_key(mask):
                fitting = [scan for scan, keys in tops.items() if mask.is_given_as_mask or not all(keys)]
            if fitting:
                return fitting
        return []

    def _by_place(self, mask: Found) -> list[Found]:
        """The series nearby that a DICOM mask refers to, or the scan whose own folder the mask lies in."""
        folder = mask.path.parent
        if not self._by_folder[folder] and (mask.is_dicom_mask or naming.is_folder_of_masks(folder.name)):
            folder = folder.parent
        scans = self._by_folder[folder]
        if mask.is_dicom_mask:
            referred = drawn_on(mask.path, {scan: self._header_of(scan.path) for scan in scans})
            if len(referred) == 1:
                return referred
        are_bare = all(map(naming.has_bare_name, scans))
        owners = [scan for scan in scans if scan.path == folder or are_bare]
        is_at_home = folder == mask.path.parent or naming.is_folder_of_masks(mask.path.parent.name)
        return [scan for scan in owners if is_at_home and not _disagree(mask, scan)]


def _disagree(mask: Found, scan: Found) -> bool:
    return naming.names_another_modality(mask, scan) or naming.names_another_case(mask, scan)


def _masks_of(scans: list[Found], masks: list[Found]) -> dict[Found, Found]:
    """Return each scan's mask. A pairing that could go two ways is refused."""
    if len(scans) == len(masks) == 1 and _are_given_together(scans[0], masks[0]):
        return {scans[0]: masks[0]}
    known, claims, doubts = _Scans(scans), defaultdict(list), []
    for mask in masks:
        fitting = known.fitting(mask)
        if len(fitting) > 1:
            doubts.append(f"the mask {mask.path} fits the scans {_listed(fitting)}")
        for scan in fitting[:1]:
            claims[scan].append(mask)
    doubts += [
        f"the scan {scan.path} fits the masks {_listed(own)}" for scan, own in claims.items() if len(own) > 1
    ]
    if doubts:
        more = f", and {len(doubts) - 1} more are like it" if len(doubts) > 1 else ""
        raise ValueError(
            f"the pairing is ambiguous: {doubts[0]}{more}; rename them, or give only the files to use"
        )
    return {scan: mask for scan, (mask,) in claims.items()}


def _are_given_together(scan: Found, mask: Found) -> bool:
    """Whether the user has said that a run's only mask is that of its only scan."""
    if mask.is_given_outright:
        return mask.is_given_as_mask or mask.is_dicom_mask
    is_one_nameless = not (naming.plain_key(scan) and naming.plain_key(mask))
    return mask.is_given_as_mask and is_one_nameless and not _disagree(mask, scan)


def _listed(found: list[Found]) -> str:
    return " and ".join(str(one.path) for one in found[:_NAMED_CLASHES])


def _output_name(found: Found, suffix: str | None) -> Path:
    """Name a volume's result. A DICOM series, and a format that is only read, become NIfTI."""
    if suffix is None and format_by_name(found.name):
        return found.name
    return found.name.with_name(stem_of(found.name) + (suffix or _USUAL_SUFFIX))


def _members(found: list[Found], suffix: str | None) -> dict[Found, Member]:
    """Name all results. If two would clash, each goes into a folder named as the one that it came from."""
    names = [_output_name(one, suffix) for one in found]
    if _clash(names):
        names = [one.top.name / name for one, name in zip(found, names)]
    if clash := _clash(names):
        clashing = [one for one, name in zip(found, names) if str(name).casefold() == clash]
        raise ValueError(
            f"the results of {_listed(clashing)} would have the same name; run them apart, or rename one"
        )
    return {one: Member(one.path, one.top, name) for one, name in zip(found, names)}


def _clash(names: list[Path]) -> str | None:
    """Return a name that occurs twice, ignoring upper and lower case as some disks do."""
    counts = Counter(str(name).casefold() for name in names)
    return next((name for name, count in counts.items() if count > 1), None)


def cases_of(found: list[Found], *, pairs: bool = True, suffix: str | None = None) -> list[Case]:
    """Make the cases. Without `pairs` each volume is one, and with no `suffix` each keeps its format."""
    # A file that is reached twice counts once, and as a mask if it was given as one.
    found = list({one.path: one for one in sorted(found, key=lambda one: one.is_given_as_mask)}.values())
    members = _members(found, suffix)
    masks = [one for one in found if pairs and naming.is_mask(one)]
    scans = [one for one in found if not (pairs and naming.is_mask(one))]
    paired = _masks_of(scans, masks)
    taken = set(paired.values())
    cases = [Case(members[scan], members[paired[scan]] if scan in paired else None) for scan in scans]
    return cases + [Case(None, members[mask]) for mask in masks if mask not in taken]
