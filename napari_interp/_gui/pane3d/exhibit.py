"""What the 3-D pane draws of the volumes in sight. It is worked out off the GUI thread."""

from dataclasses import dataclass, replace

from napari_interp._core.threads import Progress
from napari_interp._gui.pane3d.modes import MODES, SKIN, WITHOUT_A_MASK, PaneMode, Rendering
from napari_interp._gui.pane3d.sampling import Wires, sampling_of
from napari_interp._gui.pane3d.slices import Slices
from napari_interp._gui.pane3d.volumes import InSight
from napari_interp._render.planes.painting import ImageLook
from napari_interp._render.surfaces.assembly import ShownMesh
from napari_interp._spatial.volume import Volume


@dataclass(frozen=True, eq=False)
class Exhibit:
    """The surfaces, lines and volume to draw, all in RAS mm."""

    anatomy: tuple[ShownMesh, ...] = ()
    regions: tuple[ShownMesh, ...] = ()
    """The surfaces that explain a step, such as its folds."""
    lines: tuple[Wires, ...] = ()
    rendered: tuple[Volume, Rendering, tuple[float, float]] | None = None
    """A volume for napari to render, with its preset and its window."""
    slices: Slices | None = None

    @property
    def parts(self) -> tuple[ShownMesh, ...]:
        return (*self.anatomy, *self.regions)

    @property
    def explained(self) -> list[tuple[str, tuple[float, ...]]]:
        """The names and colours of all that is not anatomy."""
        named: tuple[Wires | ShownMesh, ...] = (*self.lines, *self.regions)
        return [(one.name, one.rgba) for one in named]


def exhibit_of(volumes: list[InSight], mode: PaneMode, progress: Progress) -> Exhibit:
    scans = [one for one in volumes if not one.is_mask]
    masks = [one for one in volumes if one.is_mask and not one.see_through]
    regions = tuple(part for one in volumes if one.see_through for part in one.organs(progress))
    organs = tuple(part for one in masks if mode.organs for part in one.organs(progress))
    exhibit = Exhibit(organs, regions)
    if previews := [one for one in (*scans, *masks) if one.is_preview]:
        exhibit = _with_sampling(exhibit, previews[0], progress)
    if scans:
        if mode.organs and not masks:
            # See-through skin would only cloud the regions or the slices.
            mode = MODES["bone"] if exhibit.regions or mode.slices else WITHOUT_A_MASK
        exhibit = _with_scan(exhibit, scans[0], mode, progress)
    return exhibit


def _with_sampling(exhibit: Exhibit, preview: InSight, progress: Progress) -> Exhibit:
    if (plan := preview.cache.plan) is None:
        return exhibit
    lines, folds = preview.once("sampling", lambda: sampling_of(plan, preview.is_warp, progress))
    return replace(exhibit, lines=tuple(lines), regions=exhibit.regions or tuple(folds))


def _with_scan(exhibit: Exhibit, scan: InSight, mode: PaneMode, progress: Progress) -> Exhibit:
    if mode.rendering and isinstance(look := scan.shown.look, ImageLook):
        window = mode.rendering.window_hu if scan.is_ct else look.window
        return replace(exhibit, rendered=(scan.for_rendering(progress), mode.rendering, window))
    if not mode.tissues:
        return exhibit
    meshes = scan.tissues(progress)
    # Only a CT tells bone from the rest.
    colours = {"skin": SKIN} if "bone" in mode.tissues and "bone" not in meshes else mode.tissues
    tissues = (ShownMesh(name, meshes[name], rgba) for name, rgba in colours.items() if name in meshes)
    return replace(exhibit, anatomy=(*exhibit.anatomy, *tissues))
