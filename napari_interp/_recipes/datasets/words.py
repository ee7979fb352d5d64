"""The words of file names that say what a file is, as against whose it is."""

import re
from functools import cache


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


MASK_WORDS = _set(
    "mask msk seg segm dseg probseg segmentation label lbl labelmap gt groundtruth truth annotation roi "
    "contour"
)
RATER_WORDS = _set("rater reader observer annotator expert consensus")
PREDICTION_WORDS = _set("pred predicted prediction output inference")
"""Only the pairing of predictions passes over these."""
_SCAN_WORDS = _set("image img imaging scan volume vol")
_FILLERS = _set("raw rawdata data derivative nifti nii dicom dcm anon anat ground")

CASE_WORDS = _set("case patient pat subject subj sub participant p id")
"""What comes before the number of one person."""
GROUP_WORDS = _set("site centre center hospital cohort group scanner vendor fold batch part dataset")
"""What comes before the number of many people."""
SPLIT_WORDS = _set("tr ts va val train training test testing valid validation")
VISIT_WORDS = _set("ses session visit study timepoint day week month year baseline followup")
COUNTER_WORDS = _set("frame phase echo channel ch modality mod")
"""What comes before the number of one among a person's scans."""

_SCANNERS = {
    "CT": r"ct|ctres|cta|ctp|ncct|cect|cbct",
    "PET": r"pet|pt|suv",
    "MR": r"mri?|t[12](w|c|ce|gd|n|f|star|post|pre|dual|spir|flair|map)?|flair|pdw?|dwi|adc|hbv|swi|dce|mra"
    r"|mp2?rage|inphase|outphase",
    "": r"[34]d|arterial|venous|portal|delayed",
}


def is_among(word: str, words: frozenset[str]) -> bool:
    return word in words or word.removesuffix("s") in words


@cache
def scanner_of(word: str) -> str | None:
    """Return "CT", "PET" or "MR" for a kind of scan, "" if any could make it, and None for other words."""
    return next((name for name, pattern in _SCANNERS.items() if re.fullmatch(pattern, word)), None)


def is_mask_word(word: str) -> bool:
    return is_among(word, MASK_WORDS)


def is_generic(word: str) -> bool:
    """Say whether a word, such as image or seg, tells neither the case nor the kind of scan."""
    return is_mask_word(word) or is_among(word, _SCAN_WORDS) or is_among(word, _FILLERS)


def is_number(word: str) -> bool:
    return word[0].isdecimal() and scanner_of(word) is None


def words_of(name: str) -> list[str]:
    """Part "labelsTr/Case07b_T1" into labels, tr, case, 07b and t1."""
    words = []
    for chunk in re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()):
        if scanner_of(chunk) is not None:
            words.append(chunk)
            continue
        for number, letters in re.findall(r"(\d*)(\D*)", chunk):
            # Letters after a number belong to it, since case 7a and case 7b may be two people.
            is_apart = is_generic(letters) or scanner_of(letters) is not None
            words += filter(None, [number, letters] if is_apart else [number + letters])
    return words
