"""The fixed scan that Warp offers for a registration's result."""

from typing import Any

from napari_interp._gui.forms.form import Form
from napari_interp._gui.layers.pairing import lineage, scan_for
from napari_interp._gui.layers.volumes import is_image, is_scalar_volume
from napari_interp._gui.session import LayerId, id_of, layer_with


class FixedScan:
    """Chooses the only other scan that is open, in the modes that register, until the user chooses."""

    def __init__(self, viewer: Any, form: Form) -> None:
        self._viewer, self._form = viewer, form
        self._offered: LayerId = ""

    def offer(self, source: Any) -> None:
        choice = self._form.controls.get("like")
        offered = layer_with(self._offered)
        if choice is not None and choice.value is (offered if offered in choice.choices else None):
            choice.value = self._other_scan(source) if self._form.mode.registers else None
            self._offered = id_of(choice.value)

    def _other_scan(self, source: Any) -> Any:
        """Return the one scan that is no result, and that neither the source nor its scan was made from."""
        own = [*lineage(source), *lineage(scan_for(self._viewer, source))]
        scans = [one for one in self._viewer.layers if is_image(one) and is_scalar_volume(one)]
        others = [scan for scan in scans if scan not in own and len(lineage(scan)) == 1]
        return others[0] if len(others) == 1 else None
