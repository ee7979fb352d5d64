"""The organs' masks of the two scans, and the way from them to Measure's table of changes."""

from dataclasses import replace
from functools import partial
from typing import Any

from napari_interp._align.alignment import Alignment
from napari_interp._gui.aligning.settings import snapshots_of
from napari_interp._gui.docks import show_widget
from napari_interp._gui.forms.carried import CarriedMask
from napari_interp._gui.layers.pairing import scan_for
from napari_interp._gui.layers.volumes import is_voxels
from napari_interp._gui.preview.results import Result
from napari_interp._gui.qt.layout import Column
from napari_interp._gui.session import id_of
from napari_interp._recipes.naming import other_layer, result_name
from napari_interp._spatial.transforms import Affine

_TIP = (
    "Open Measure, with each organ's change in volume and mean from one visit to the other.\n"
    "If only one scan has a mask, a deformable registration carries it onto the other's own voxels."
)


class Visits(Column):
    """The lists of each scan's own mask, in the widget `align`."""

    def __init__(self, align: Any) -> None:
        self._align = align
        self.fixed = CarriedMask(align, shaping=[], is_sampled=False, label="mask of fixed")
        self.moving = CarriedMask(align, shaping=[], is_sampled=True, label="mask of moving")
        self.fixed.choice.tooltip = "The fixed scan's own mask, for the change of each organ."
        self.moving.choice.tooltip = "The moving scan's own mask. Apply carries it along."
        self.choices = [self.fixed.choice, self.moving.choice]
        self.button = align.action("Change of each organ", _TIP, self.measure)
        super().__init__(self.fixed, self.moving)
        self.fixed.choice.native.activated.connect(lambda: self.fixed.remember(align.scans.fixed.value))
        self.moving.choice.native.activated.connect(lambda: self.moving.remember(align.scans.moving.value))

    @property
    def masks(self) -> list[Any]:
        return [choice.value for choice in self.choices]

    def offer(self) -> None:
        for carried, scan in zip((self.fixed, self.moving), self._align.scans.layers):
            carried.follow(scan)
        self._give_shared_mask_to_one()

    def layer_added(self, layer: Any) -> None:
        for carried, scan in zip((self.fixed, self.moving), self._align.scans.layers):
            carried.layer_added(scan, layer)
        self._give_shared_mask_to_one()

    def _give_shared_mask_to_one(self) -> None:
        """Two visits can share a grid. A mask that came before the second scan is then the first one's."""
        viewer, scans, (mask, other) = self._align.viewer, self._align.scans, self.masks
        if mask is not None and mask is other and scans.are_chosen:
            first, second = sorted(scans.layers, key=viewer.layers.index)
            if scan_for(viewer, mask) is first:
                self.choices[scans.layers.index(second)].value = None

    def measure(self) -> None:
        """Compare each visit's own mask. A visit without one gets the other's, on its own grid."""
        align = self._align
        align.check_at_rest()
        (fixed, moving), (fixed_mask, moving_mask) = align.scans.layers, self.masks
        if fixed_mask is None and moving_mask is None:
            raise ValueError(
                "neither scan has a mask; open one, and choose it as 'mask of fixed' or 'mask of moving'"
            )
        if fixed_mask is moving_mask:
            raise ValueError(
                f"'{fixed_mask.name}' is chosen for both scans; set 'mask of fixed' or 'mask of moving' "
                "to none"
            )
        if fixed_mask is not None and moving_mask is not None:
            self._show_table(fixed, fixed_mask, moving, moving_mask)
        elif isinstance(align.alignment.transform, Affine):
            # A matrix changes every organ's volume alike, so the table would show none of their changes.
            align.registration.kind.value = "deformable"
            align.registration.register(then=self.measure)
        elif fixed_mask is None:
            self._carry(moving, moving_mask, fixed, align.alignment)
        else:
            way_back = partial(align.alignment.swapped, align.scans.grids[1])
            align.run(way_back, partial(self._carry, fixed, fixed_mask, moving), (fixed, moving, fixed_mask))

    def _carry(self, earlier: Any, mask: Any, later: Any, onto_later: Alignment) -> None:
        align, edges = self._align, self.moving.interpolation.value
        _, snapshot = snapshots_of(align.viewer, onto_later, later, earlier, mask, edges=edges)
        name = result_name(mask.name, f"carried to {other_layer(later)}")

        def done(result: Result) -> None:
            with align.changing_layers():
                carried = result.add_to(align.viewer)
            align.say_with_notes(f"Made '{carried.name}'.", result.notes, lasts=True)
            self._show_table(earlier, mask, later, carried)

        align.run(replace(snapshot, look=snapshot.look | {"name": name}).apply, done, (earlier, later, mask))

    def _show_table(self, earlier: Any, earlier_mask: Any, later: Any, later_mask: Any) -> None:
        """Leave only the later visit in the panes, since the rows of the table lead to its organs."""
        align = self._align
        align.session.record(later_mask).visits = tuple(map(id_of, (earlier, earlier_mask, later)))
        for layer in filter(is_voxels, align.viewer.layers):
            layer.visible = layer in (later, later_mask)
        show_widget(align.viewer, "Measure").show_change(later_mask)
