"""A generated CT of a torso, from the lung apices to the lower poles of the kidneys.

Every position is in mm towards the patient's (Left, Posterior, Superior), from the middle of the volume.
"""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from napari_interp._core.arrays import Array, Shape
from napari_interp._io.contents import LPS_TO_RAS, XYZ_TO_ZYX
from napari_interp._spatial.geometry import per_axis
from napari_interp._spatial.volume import Volume

LABELS = (
    "background",
    "right lung",
    "left lung",
    "heart",
    "liver",
    "stomach",
    "spleen",
    "right kidney",
    "left kidney",
    "aorta",
    "spine",
    "ribs",
)
"""The name of each value of the mask."""
_COLOURS = (
    *("#e8a5a0", "#f0bcb0", "#c9404f", "#b5603f", "#e6b567", "#9467bd"),
    *("#d9794f", "#e8966a", "#ff4136", "#efe4c4", "#f7f0dc"),
)
"""The colour of each label after the background."""

_EXTENT_MM = np.array([384.0, 320.0, 384.0])
_AIR, _LUNG, _FAT, _MUSCLE, _BLOOD, _MARROW, _CORTEX = -1000, -840, -100, 50, 190, 260, 850
_VERTEBRA_MM = 28.0

Point = Sequence[float] | Array


def _length(first: Array, second: Array) -> Array:
    """Return `np.hypot(first, second)`, but several times as fast."""
    return np.sqrt(first * first + second * second)


class _Canvas:
    """A CT and its mask while they are being painted, with the position of each voxel as `x`, `y` and `z`.

    A shape is an array of depths: roughly the mm to its surface, positive inside.
    """

    def __init__(self, shape: Shape) -> None:
        self.steps = _EXTENT_MM / shape
        centred = [np.arange(n, dtype=np.float32) - (n - 1) / 2 for n in shape]
        z, y, x = (indices * np.float32(step) for indices, step in zip(centred, self.steps))
        self.z, self.y, self.x = np.meshgrid(-z, y, x, indexing="ij", sparse=True)
        self.hu = np.full(shape, _AIR, np.float32)
        self.labels = np.zeros(shape, np.uint8)

    def paint(self, depth: Array, hu: float, label: str = "background") -> None:
        """Paint a shape over what is there. Its edge is blended over one voxel, as by partial volume."""
        edge = float(self.steps[2]) * 1.25
        depth = np.broadcast_to(depth, self.hu.shape)
        for z in np.flatnonzero(depth.max(axis=(1, 2)) > -edge / 2):
            self.hu[z] += np.clip(depth[z] / edge + 0.5, 0, 1) * (hu - self.hu[z])
            self.labels[z][depth[z] > 0] = LABELS.index(label)

    def blob(self, centre: Point, radii: Point, *, turn: float = 0, lean: float = 0) -> Array:
        """Return an ellipsoid, turned by degrees about the body's long axis, its top leaning to the left."""
        x, y, z = (axis - float(at) for axis, at in zip((self.x, self.y, self.z), centre))
        cos = float(np.cos(np.radians(turn)))
        sin = float(np.sin(np.radians(turn)))
        x = x - lean * z
        x, y = x * cos + y * sin, y * cos - x * sin
        square = (x / radii[0]) ** 2 + (y / radii[1]) ** 2 + (z / radii[2]) ** 2
        return (1 - np.sqrt(square)) * float(min(radii))

    def column(self, x: Array | float, y: Array | float, radius: Array | float, flat: float = 1) -> Array:
        """Return a cylinder along the body, which `flat` squeezes from front to back."""
        return radius - _length(self.x - x, (self.y - y) * flat)

    def profile(self, heights: Point, values: Point) -> Array:
        """Return a smooth function of height that passes near the given values."""
        spread = [np.interp(self.z + shift, heights, values) for shift in np.linspace(-18, 18, 7)]
        return np.mean(spread, axis=0).astype(np.float32)

    def tube(self, start: Array, end: Array, radius: float, hu: float, inside: Array) -> None:
        """Paint a short vessel where `inside` is true. Only its own box is visited, as there are hundreds."""
        axes = [axis.ravel() for axis in (self.x, self.y, self.z)]
        middle = (start + end) / 2
        reach = np.abs(start - end) / 2 + radius + 4
        near = [np.flatnonzero(np.abs(axis - at) < far) for axis, at, far in zip(axes, middle, reach)]
        box = np.ix_(*near[::-1])
        offsets = np.stack(np.broadcast_arrays(*(a[i] for a, i in zip(axes, box[::-1]))), axis=-1) - start
        along = np.clip(offsets @ (end - start) / ((end - start) @ (end - start)), 0, 1)
        # Slices are thick, so they see a vessel from farther away along the body.
        away = np.linalg.norm((offsets - along[..., None] * (end - start)) * (1, 1, 0.55), axis=-1)
        cover = np.clip((radius - away) / 2.5 + 0.5, 0, 1) * inside[box]
        self.hu[box] += cover * (hu - self.hu[box])


def _common(*shapes: Array) -> Array:
    """Return the part that lies inside all the shapes, with sharp corners."""
    return reduce(np.minimum, shapes)


def _merged(first: Array, second: Array, *, rounding: float = 14) -> Array:
    """Return the union of two shapes, with the crease between them filled."""
    overlap = np.maximum(rounding - np.abs(first - second), 0)
    return np.maximum(first, second) + overlap**2 / (4 * rounding)


def _cut(shape: Array, *limits: Array) -> Array:
    """Return the part of a shape that lies inside all the limits, with rounded corners."""
    for limit in limits:
        shape = -_merged(-shape, -limit, rounding=10)
    return shape


def _oval(canvas: _Canvas, half_width: Array, front: Array, back: Array) -> Array:
    """Return a cross-section of the trunk, which is a little squarer than an ellipse."""
    half_depth = (back - front) / 2
    across = (
        np.abs(canvas.x / half_width) ** 2.5 + np.abs((canvas.y - (front + back) / 2) / half_depth) ** 2.5
    )
    return (1 - across**0.4) * (half_depth + half_width) / 2


def _wall(canvas: _Canvas, spine_y: Array) -> tuple[Array, Array]:
    """Paint the table, skin, fat and muscle, and return the depths inside the rib cage and the cavity."""
    table = np.minimum(7 - np.abs(canvas.y - 134 + canvas.x**2 / 1500), 182 - np.abs(canvas.x))
    canvas.paint(table, 250)
    canvas.paint(table - 3, -900)
    heights = (-192, -120, -30, 60, 130, 192)
    front = canvas.profile(heights, (-108, -110, -116, -112, -94, -62))
    back = canvas.profile(heights, (112, 116, 120, 121, 119, 108))
    skin = _oval(canvas, canvas.profile(heights, (146, 150, 160, 164, 170, 178)), front, back)
    canvas.paint(skin, 20)
    canvas.paint(skin - 2.5, _FAT)
    canvas.paint(skin - canvas.profile(heights, (17, 15, 12, 11, 10, 10)), _MUSCLE)
    cage = _oval(canvas, canvas.profile(heights, (120, 127, 136, 131, 110, 58)), front + 25, back - 26)
    canvas.paint(np.minimum(2 - np.abs(cage + 11), skin - 16), -60)
    cavity = _cut(cage - 5, -canvas.column(0, spine_y + 34, 34, flat=0.9))
    canvas.paint(cavity, _FAT)
    return cage, cavity


def _branches(
    canvas: _Canvas, root: Point, heading: Point, size: float, hu: float, inside: Array, seed: int
) -> None:
    """Paint a tree of vessels that forks four times."""
    random = np.random.default_rng(seed)
    tips = [(np.array(root, float), np.array(heading, float))]
    for level in range(5):
        forks = []
        for start, direction in tips:
            unit = direction / np.linalg.norm(direction)
            end = start + unit * size * 0.82**level
            canvas.tube(start, end, 4.6 * 0.7**level, hu, inside)
            aside = np.cross(unit, random.normal(size=3))
            forks += [(end, unit + sign * 0.7 * aside / np.linalg.norm(aside)) for sign in (-1, 1)]
        tips = forks


def _chest(canvas: _Canvas, cavity: Array, diaphragm: Array, aorta: Array) -> None:
    """Paint the lungs with their vessels, the heart and the airway."""
    x, y, z = canvas.x, canvas.y, canvas.z
    ventricles = canvas.blob((24, -36, 12), (62, 44, 44), turn=-35, lean=-0.25)
    heart = _cut(_merged(ventricles, canvas.blob((0, -14, 46), (36, 34, 40))), diaphragm + 2, cavity - 2)
    half_gap = canvas.profile((0, 70, 110, 192), (14, 24, 22, 20)) * np.clip(1.1 + y / 90, 0.2, 1)
    apex = canvas.blob((0, 20, 0), (260, 240, 192))
    lungs = _cut(cavity, diaphragm, -heart - 3, -aorta - 2, np.abs(x - 3) - half_gap, apex)
    headings = [(0.6, 0, 1), (1, -0.9, 0), (1, 0.5, 0.2), (0.6, 0.6, -0.9), (1, 0, -0.6), (0.3, 1, -0.3)]
    for side, name in ((-1, "right lung"), (1, "left lung")):
        lung = np.minimum(lungs, side * x)
        canvas.paint(lung, _LUNG, name)
        hilum, inside = (side * 32, 14, 56), lung > 0
        for seed, heading in enumerate(headings, side + 1):
            _branches(canvas, hilum, np.multiply(heading, (side, 1, 1)), 32, 40, inside, seed)
    canvas.paint(heart, 70, "heart")
    chamber_centres = [(44, -34, 8), (12, -58, 8), (8, 2, 42), (-18, -24, 20)]
    chamber_radii = [(30, 18, 22), (30, 13, 22), (24, 14, 17), (15, 19, 24)]
    for centre, radii in zip(chamber_centres, chamber_radii):
        canvas.paint(np.minimum(canvas.blob(centre, radii, turn=-35), heart - 3), _BLOOD, "heart")
    fork = np.clip(98 - z, 0, 40) * 0.9
    canvas.paint(np.minimum(8 - fork / 12 - _length(np.abs(x + 2) - fork, y - 12), z - 68), _AIR)


def _abdomen(canvas: _Canvas, room: Array, spine_y: Array) -> None:
    """Paint the organs below the diaphragm, within the shape `room`."""
    blob = canvas.blob
    right_lobe = blob((-72, 2, -46), (72, 92, 84), lean=0.15)
    liver = _merged(right_lobe, blob((-4, -48, -38), (76, 38, 38), turn=-10), rounding=24)
    kidneys = [
        blob((side * 66, 46, z), (25, 31, 54), turn=side * 35, lean=-side * 0.18)
        for side, z in ((-1, -126), (1, -110))
    ]
    stomach = _merged(blob((62, -8, -54), (36, 42, 42)), blob((36, -52, -96), (44, 22, 28), lean=0.7))
    liver = _cut(liver, room, -kidneys[0] - 5, -stomach - 4, -canvas.column(6, spine_y - 22, 34))
    canvas.paint(liver, 105, "liver")
    for seed, heading in enumerate([(-1, 0.5, 0.5), (-1, -0.5, 0.2), (0.5, -0.7, 0.6)]):
        _branches(canvas, (-34, -12, -64), heading, 26, 175, liver > 4, seed)
    spleen = _cut(blob((100, 48, -58), (46, 26, 50), turn=-48), room, -stomach - 4, -kidneys[1] - 4)
    canvas.paint(spleen, 120, "spleen")
    stomach = _cut(stomach, room)
    canvas.paint(stomach, 75, "stomach")
    canvas.paint(stomach - 5, 15, "stomach")
    # The patient lies on their back, so gas floats to the front.
    canvas.paint(_common(stomach - 5, -24 - canvas.y, canvas.z + 76), _AIR, "stomach")
    psoas_radius = canvas.profile((-192, -90, -60), (17, 6, -8))
    for side, z, kidney, name in zip((-1, 1), (-126, -110), kidneys, ("right kidney", "left kidney")):
        canvas.paint(kidney, 185, name)
        canvas.paint(kidney - 7, 115, name)
        canvas.paint(np.minimum(blob((side * 54, 36, z), (17, 9, 22), turn=side * 40), kidney + 2), -60)
        canvas.paint(canvas.column(side * 33, spine_y + 2, psoas_radius), _MUSCLE)
    canvas.paint(np.minimum(canvas.column(-20, spine_y - 32, 11, flat=1.25), -60 - canvas.z), 130)
    _bowel(canvas, (room > 4) & (reduce(np.maximum, [*kidneys, liver, stomach]) < -3))


def _bowel(canvas: _Canvas, inside: Array) -> None:
    random = np.random.default_rng(3)
    for z in (-128, -156, -184):
        for x in range(-90, 100, 30):
            start = np.array([x, -52 + x**2 / 260, z]) + random.normal(0, (4, 12, 5))
            end = start + random.normal(0, (11, 11, 6))
            canvas.tube(start, end, 11, 80, inside)
            canvas.tube(start, end, 6.5, _AIR if random.random() < 0.2 else 20, inside)


def _aorta(canvas: _Canvas, spine_y: Array) -> Array:
    """Return the aorta, which rises from the heart, arches to the left and descends before the spine."""
    x, y, z = canvas.x, canvas.y, canvas.z
    down_x = canvas.profile((-192, -40, 98), (8, 12, 26))
    down_y = spine_y - canvas.profile((-192, -40, 98), (31, 29, 14))
    front = np.array([-8.0, -26.0])
    back = np.array([26.0, float(np.interp(98, z.ravel()[::-1], down_y.ravel()[::-1]))])
    radius = float(np.linalg.norm(back - front)) / 2
    cos, sin = ((back - front) / (2 * radius)).tolist()
    middle_x, middle_y = ((front + back) / 2).tolist()
    along = (x - middle_x) * cos + (y - middle_y) * sin
    across = (y - middle_y) * cos - (x - middle_x) * sin
    arch = 13 - _length(_length(along, np.maximum(z - 98, 0) * 1.1) - radius, across)
    rising = np.minimum(canvas.column(-8, -26, 14), z - 44)
    descending = canvas.column(down_x, down_y, canvas.profile((-192, 98), (9, 13)))
    return np.where(z > 98, arch, np.maximum(rising, descending))


def _bone(canvas: _Canvas, depth: Array, label: str) -> None:
    canvas.paint(depth, _CORTEX, label)
    canvas.paint(depth - 2.5, _MARROW, label)


def _skeleton(canvas: _Canvas, cage: Array, spine_y: Array) -> None:
    """Paint the spine, the ribs, the sternum and the shoulder blades."""

    def repeated(height: Array, half: float) -> Array:
        """Return a slab, `2 * half` mm thick, at the level of each vertebra."""
        return half - np.abs(height % _VERTEBRA_MM - _VERTEBRA_MM / 2)

    x, y, z = canvas.x, canvas.y, canvas.z
    radius = canvas.profile((-192, 192), (22, 13))
    body = canvas.column(0, spine_y, radius, flat=1.15)
    canal = canvas.column(0, spine_y + radius + 6, 8)
    canvas.paint(body, 85)
    behind = y - spine_y - radius
    spinous = _common(3.5 - np.abs(x), 15 - np.abs(behind - 27), repeated(z + behind / 2, 8))
    wings = _common(4 - np.abs(behind - 9 - np.abs(x) / 4), 30 - np.abs(x), repeated(z, 6))
    arch = np.maximum(np.minimum(canal + 5.5, repeated(z, 11)), np.maximum(spinous, wings))
    _bone(canvas, np.maximum(np.minimum(body, repeated(z, 11.5) * 2), np.minimum(arch, -canal)), "spine")
    canvas.paint(canal, 25)
    # A rib falls as it runs forward, and the lower ones stop short of the front.
    level = z + (spine_y + 30 - y) * 0.42
    ribs = 4.5 - _length(cage, repeated(level, 0) * 0.75)
    reach = np.minimum(np.abs(x) - 24, y + canvas.profile((-150, -110, -40, 192), (-60, 10, 74, 90)))
    _bone(canvas, _common(ribs, reach, level + 112, 196 - level), "ribs")
    sternum = _common(5.5 - np.abs(cage + 1), 15 - np.abs(x), -y, 80 - np.abs(z - 85))
    _bone(canvas, sternum, "ribs")
    blades = _common(3 - np.abs(cage + 17), y - 48, 1 - np.abs(np.abs(x) - 92) + (z - 50) / 3, 168 - z)
    canvas.paint(blades, 600)


def phantom(shape: Shape = (64, 160, 192)) -> tuple[Volume, Volume]:
    """Return a contrast CT in HU (int16) and its mask (uint8, see `LABELS`). They are the same every time.

    The axes grow Inferior, Posterior, Left. Any `shape` covers the same 384 x 320 x 384 mm.
    """
    canvas = _Canvas(shape)
    spine_y = canvas.profile((-192, -120, 0, 90, 192), (36, 44, 57, 60, 44))
    cage, cavity = _wall(canvas, spine_y)
    x, y, z = canvas.x, canvas.y, canvas.z
    domes = [top - ((x - at) / 11.5) ** 2 - ((y + 12) / 12.5) ** 2 for at, top in ((-58, 8), (58, -10))]
    diaphragm = (z - _merged(*domes, rounding=30)) * 0.6
    aorta = _aorta(canvas, spine_y)
    canvas.paint(np.minimum(2 - np.abs(diaphragm + 1), cavity), _MUSCLE)
    _abdomen(canvas, np.minimum(cavity - 1, -diaphragm - 2), spine_y)
    _chest(canvas, cavity, diaphragm, aorta)
    canvas.paint(aorta, _BLOOD + 30, "aorta")
    _skeleton(canvas, cage, spine_y)
    noise = np.random.default_rng(0).standard_normal(shape, dtype=np.float32)
    hu = np.rint(canvas.hu + noise * np.where(canvas.hu > -990, 9, 0)).clip(-1024).astype(np.int16)
    lps = per_axis(canvas.steps[::-1] * (1, 1, -1), (x.min(), y.min(), z.max()))
    affine = (LPS_TO_RAS @ lps)[:, XYZ_TO_ZYX]
    organs = [
        {"value": value, "name": name, "colour": colour}
        for value, (name, colour) in enumerate(zip(LABELS[1:], _COLOURS, strict=True), 1)
    ]
    mask = Volume(canvas.labels, affine, "labels", description={"labels": organs})
    return Volume(hu, affine, description={"unit": "HU"}), mask
