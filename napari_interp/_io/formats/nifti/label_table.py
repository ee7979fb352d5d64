"""The table of label names and colours that Connectome Workbench and TotalSegmentator keep in a NIfTI."""

import itertools
from xml.etree import ElementTree

from napari_interp._spatial.description import Label, colour_from

_COLOUR_ATTRIBUTES = ("Red", "Green", "Blue")


def is_label_table(extension: bytes) -> bool:
    """Tell a label table by its text, because its writers give the extension different codes."""
    return b"<CaretExtension" in extension[:256]


def _label(entry: ElementTree.Element, layer: int | None) -> Label:
    rgb = [float(entry.attrib[name]) for name in _COLOUR_ATTRIBUTES if name in entry.attrib]
    return Label(int(entry.get("Key", "")), entry.text or "", colour_from(rgb) if rgb else None, layer)


def labels_in(extension: bytes) -> tuple[Label, ...] | None:
    """Return the labels, or None if the table is damaged. Each volume of a file can have its own."""
    try:
        volumes = ElementTree.fromstring(extension).findall("VolumeInformation")
        labels = (
            _label(entry, int(volume.get("Index", "")) if len(volumes) > 1 else None)
            for volume in volumes
            for entry in volume.iter("Label")
        )
        # Workbench always lists the background, under this name.
        return tuple(label for label in labels if label.name != "???")
    except (ElementTree.ParseError, ValueError, LookupError):
        return None


def label_table(labels: tuple[Label, ...]) -> bytes:
    root = ElementTree.Element("CaretExtension")
    for layer, members in itertools.groupby(labels, lambda label: label.layer or 0):
        volume = ElementTree.SubElement(root, "VolumeInformation", Index=str(layer))
        table = ElementTree.SubElement(volume, "LabelTable")
        for label in members:
            colour = dict(zip((*_COLOUR_ATTRIBUTES, "Alpha"), map(str, (*label.rgb, 1)))) if label.rgb else {}
            ElementTree.SubElement(table, "Label", {"Key": str(label.value), **colour}).text = label.name
        ElementTree.SubElement(volume, "VolumeType").text = "Label"
    return ElementTree.tostring(root, "UTF-8", xml_declaration=True)
