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

_SIDES = {"fixed": (1.0, 0.55, 1.0, 1.0), "moving": (0.5, 1.0, 0.5, 1.0)}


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
            mode = _without_a_mask(scans[0], is_crowded=bool(exhibit.regions) or mode.slices)
        exhibit = _with_scan(exhibit, scans[0], mode, progress)
    return exhibit


def _without_a_mask(scan: InSight, *, is_crowded: bool) -> PaneMode:
    if scan.cache.plan and not scan.cache.plan.keeps_intensity:
        # The result of a filter such as Sobel's has neither skin nor bone.
        return MODES["maximum intensity"]
    # See-through skin would only cloud the regions or the slices.
    return MODES["bone"] if is_crowded else WITHOUT_A_MASK


def exhibit_of_pair(scans: list[InSight], progress: Progress) -> Exhibit:
    """Return the bone or else the outline of Align's two scans, in the colours that the three planes use."""
    parts = []
    for scan, (side, rgba) in zip(scans, _SIDES.items()):
        meshes = scan.tissues(progress)
        if mesh := meshes.get("bone") or meshes.get("skin"):
            parts.append(ShownMesh(side, mesh, rgba))
    return Exhibit(regions=tuple(parts))


def _with_sampling(exhibit: Exhibit, preview: InSight, progress: Progress) -> Exhibit:
    if (plan := preview.cache.plan) is None:
        return exhibit
    lines, folds = preview.once("sampling", lambda: sampling_of(plan, preview.is_warp, progress))
    return replace(exhibit, lines=tuple(lines), regions=exhibit.regions or tuple(folds))


def _with_scan(exhibit: Exhibit, scan: InSight, mode: PaneMode, progress: Progress) -> Exhibit:
    if mode.rendering and isinstance(look := scan.shown.look, ImageLook):
        low, high = mode.rendering.window_hu if scan.is_ct else look.window
        # A derivative's window is centred on 0, which would fill the whole box with grey.
        window = (0.0 if low == -high else low), high
        return replace(exhibit, rendered=(scan.for_rendering(progress), mode.rendering, window))
    if not mode.tissues:
        return exhibit
    meshes = scan.tissues(progress)
    # Only a CT tells bone from the rest.
    colours = {"skin": SKIN} if "bone" in mode.tissues and "bone" not in meshes else mode.tissues
    tissues = (ShownMesh(name, meshes[name], rgba) for name, rgba in colours.items() if name in meshes)
    return replace(exhibit, anatomy=(*exhibit.anatomy, *tissues))
