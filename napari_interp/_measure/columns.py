"""The one description of each table's columns, for the command, the dock and a run's report."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from napari_interp._measure.marks import LOWEST_DICE, MEAN_DEVIATIONS, MEAN_SHARE, VOLUME_PERCENT

IMAGE_UNIT = "the image's"
"""The unit of a column that holds the image's values."""


@dataclass(frozen=True)
class TableColumn:
    """One column of a table. In both titles, {unit} marks the place of its unit."""

    name: str
    """The column's name in the DataFrame and in a CSV file, on which programs rely."""
    title: str
    short_title: str
    """The title where room is short, on one line or two. The dock leaves out a column that has none."""
    meaning: str
    unit: str = ""
    is_signed: bool = False
    """Whether a positive figure gets a plus sign."""
    is_text: bool = False
    decimals: int | None = None
    """How many decimals the command prints, if that does not depend on the figures."""
    report_format: str = ".2f"
    """How a run's report writes a figure."""

    @property
    def sign(self) -> str:
        """The start of a format for its figures. It also keeps a tiny negative one from reading -0."""
        return "+z" if self.is_signed else "z"

    def heading(self, image_unit: str | None = None, *, short: bool = False) -> str:
        """Return a title with the unit in its place."""
        unit = image_unit if self.unit == IMAGE_UNIT else self.unit
        return (self.short_title if short else self.title).format(unit=unit or "").strip()


LABEL_COLUMNS = (
    TableColumn("label", "label", "", "The label's value."),
    TableColumn("name", "name", "name", "The label's name. Its value is in the tooltip.", is_text=True),
    TableColumn("voxels", "voxels", "", "The number of voxels, on the mask's own grid."),
    TableColumn("volume_ml", "volume {unit}", "{unit}", "The volume, on the mask's own grid.", "mL"),
    TableColumn("x", "R {unit}", "", "The centroid's place towards the right.", "mm"),
    TableColumn("y", "A {unit}", "", "The centroid's place towards the front.", "mm"),
    TableColumn("z", "S {unit}", "", "The centroid's place towards the head.", "mm"),
    TableColumn(
        "mean",
        "mean {unit}",
        "mean {unit}",
        "Of the image's own voxels, each by its overlap with the label.",
        IMAGE_UNIT,
    ),
    TableColumn("std", "SD {unit}", "SD", "The standard deviation.", IMAGE_UNIT),
    TableColumn("min", "min {unit}", "min", "The lowest value.", IMAGE_UNIT),
    TableColumn("max", "max {unit}", "max", "The highest value.", IMAGE_UNIT),
)
"""The columns of the label table, in the dock's order."""

CHANGE_COLUMNS = (
    TableColumn(
        "name",
        "name",
        "name",
        "Cut: part of it lies outside the result. Edge: its new voxels overhang the old grid.",
        is_text=True,
    ),
    TableColumn(
        "volume_percent",
        "volume change {unit}",
        "Δ vol.\n{unit}",
        f"The change in volume. Amber beyond {VOLUME_PERCENT:g}%.",
        "%",
        is_signed=True,
        decimals=1,
        report_format=".1f",
    ),
    TableColumn(
        "mean_change",
        "mean change {unit}",
        "Δ mean\n{unit}",
        "The mean after, less the mean before. "
        f"Amber beyond {MEAN_SHARE:.0%} of the mean and {MEAN_DEVIATIONS:g} SD.",
        IMAGE_UNIT,
        is_signed=True,
        report_format=".3g",
    ),
    TableColumn(
        "dice",
        "Dice",
        "Dice",
        f"The overlap of before and after, from 0 to 1. Amber below {LOWEST_DICE:g}.",
        decimals=2,
        report_format=".3f",
    ),
    TableColumn("shift_mm", "shift {unit}", "shift\n{unit}", "How far the centroid moved.", "mm"),
    TableColumn("volume_before_ml", "{unit} before", "{unit}\nbefore", "The volume before.", "mL"),
    TableColumn("volume_after_ml", "{unit} after", "{unit}\nafter", "The volume after.", "mL"),
    TableColumn("mark", "mark", "", "Whether the label was lost, was cut or changed much.", is_text=True),
)
"""The columns of the table of changes, in the dock's order."""

SCORE_COLUMNS = (
    *LABEL_COLUMNS[:2],
    TableColumn(
        "dice", "Dice", "Dice", "The overlap of the two, from 0 to 1.", decimals=3, report_format=".3f"
    ),
    TableColumn(
        "hd95_mm",
        "HD95 {unit}",
        "HD95\n{unit}",
        "95% of each surface lies within this distance of the other.",
        "mm",
        decimals=2,
    ),
    TableColumn(
        "hd_mm",
        "Hausdorff {unit}",
        "HD\n{unit}",
        "The Hausdorff distance: the farthest that either surface lies from the other.",
        "mm",
        decimals=2,
    ),
    TableColumn(
        "assd_mm",
        "ASSD {unit}",
        "mean\n{unit}",
        "The mean surface distance: from each surface to the other, over the area of both.",
        "mm",
        decimals=2,
    ),
    TableColumn(
        "surface_dice",
        "surface Dice",
        "surf.\nDice",
        "The share of both surfaces that lies within the tolerance of the other.",
        decimals=3,
        report_format=".3f",
    ),
    TableColumn("truth_ml", "truth {unit}", "truth\n{unit}", "The volume in the truth.", "mL"),
    TableColumn("prediction_ml", "prediction {unit}", "pred.\n{unit}", "The volume in the prediction.", "mL"),
)
"""The columns of the table of scores, in the dock's order."""


def _over_cases(statistic: str, name: str) -> TableColumn:
    (column,) = (column for column in SCORE_COLUMNS if column.name == name)
    return replace(column, name=f"{statistic}_{name}", title=f"{statistic} {column.title}")


SUMMARY_COLUMNS = (
    TableColumn("cases", "cases", "", "The cases in which either mask has the label."),
    TableColumn(
        "unpaired", "in one mask only", "", "The cases in which only one mask has it, or which failed."
    ),
    *(_over_cases("mean", name) for name in ("dice", "surface_dice")),
    *(_over_cases("median", name) for name in ("hd95_mm", "assd_mm")),
    _over_cases("worst", "hd_mm"),
)
"""The columns that sum up a label's scores over the cases of a folder."""

_BY_NAME = {
    column.name: column for column in (*SUMMARY_COLUMNS, *SCORE_COLUMNS, *CHANGE_COLUMNS, *LABEL_COLUMNS)
}

REPORTED_COLUMNS = (
    replace(_BY_NAME["volume_before_ml"], name="volume_ml"),
    *(_BY_NAME[name] for name in ("volume_percent", "dice", "shift_mm", "mean_change")),
)
"""The figures that a run reports for each label, under the names by which its ledger stores them."""


def column_named(name: str, own: Sequence[TableColumn] = ()) -> TableColumn:
    """Return a column, from `own` if it is there. An unlisted name, such as "time", is a series' axis."""
    known = _BY_NAME | {column.name: column for column in own}
    return known.get(name) or TableColumn(name, name, name, "The place in the series, from 0.")
