"""A generated CT of a torso, from the lung apices to the lower poles of the kidneys.

Every position is in mm towards the patient's (Left, Posterior, Superior), from the middle of the volume.
"""

from collections.abc import Sequence

import numpy as np

from napari_interp._io.contents import LPS_TO_RAS, XYZ_TO_ZYX
from napari_interp._kernels.arrays import Array, Shape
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

_EXTENT_MM = np.array([384.0, 320.0, 384.0])
_AIR, _LUNG, _FAT, _MUSCLE, _BLOOD, _MARROW, _CORTEX = -1000, -840, -100, 50, 190, 260, 850
_VERTEBRA_MM = 28.0

Point = Sequence[float] | Array


def _length(first: Array, second: Array) -> Array:
    """Several times as fast as `np.hypot`."""
    return np.sqrt(first * first + second * second)


class _Canvas:
    """Paints shapes given as depth fields: about the mm to the surface, positive inside."""

    def __init__(self, shape: Shape) -> None:
        self.steps = _EXTENT_MM / shape
        axes = [
            (np.arange(n, dtype=np.float32) - (n - 1) / 2) * np.float32(d) for n, d in zip(shape, self.steps)
        ]
        self.z, self.y, self.x = np.meshgrid(-axes[0], axes[1], axes[2], indexing="ij", sparse=True)
        self.hu = np.full(shape, _AIR, np.float32)
        self.labels = np.zeros(shape, np.uint8)

    def paint(self, depth: Array, hu: float, label: str = "background") -> None:
        """Edges are blended over one voxel, as partial volume does."""
        edge = float(self.steps[2]) * 1.25
        depth = np.broadcast_to(depth, self.hu.shape)
        for z in np.flatnonzero(depth.max(axis=(1, 2)) > -edge / 2):
            self.hu[z] += np.clip(depth[z] / edge + 0.5, 0, 1) * (hu - self.hu[z])
            self.labels[z][depth[z] > 0] = LABELS.index(label)

    def blob(self, centre: Point, radii: Point, *, turn: float = 0, lean: float = 0) -> Array:
        """An ellipsoid, turned by degrees about the long axis of the body, its top leaning to the left."""
        x, y, z = (axis - float(at) for axis, at in zip((self.x, self.y, self.z), centre))
        cos, sin = float(np.cos(np.radians(turn))), float(np.sin(np.radians(turn)))
        x = x - lean * z
        square = (
            ((x * cos + y * sin) / radii[0]) ** 2
            + ((y * cos - x * sin) / radii[1]) ** 2
            + (z / radii[2]) ** 2
        )
        return (1 - np.sqrt(square)) * float(min(radii))

    def column(self, x: Array | float, y: Array | float, radius: Array | float, flat: float = 1) -> Array:
        return radius - _length(self.x - x, (self.y - y) * flat)

    def profile(self, heights: Point, values: Point) -> Array:
        """A smooth function of height."""
        spread = [np.interp(self.z + shift, heights, values) for shift in np.linspace(-18, 18, 7)]
        return np.mean(spread, axis=0).astype(np.float32)

    def tube(self, start: Array, end: Array, radius: float, hu: float, inside: Array) -> None:
        """Painted within its own box only, as there are hundreds."""
        axes = [axis.ravel() for axis in (self.x, self.y, self.z)]
        near = [
            np.flatnonzero(np.abs(a - (p + q) / 2) < abs(p - q) / 2 + radius + 4)
            for a, p, q in zip(axes, start, end)
        ]
        box = np.ix_(*near[::-1])
        offsets = np.stack(np.broadcast_arrays(*(a[i] for a, i in zip(axes, box[::-1]))), axis=-1) - start
        along = np.clip(offsets @ (end - start) / ((end - start) @ (end - start)), 0, 1)
        # Slices are thick, so they see a vessel from farther away along the body.
        away = np.linalg.norm((offsets - along[..., None] * (end - start)) * (1, 1, 0.55), axis=-1)
        cover = np.clip((radius - away) / 2.5 + 0.5, 0, 1) * inside[box]
        self.hu[box] += cover * (hu - self.hu[box])


def _merged(first: Array, second: Array, *, rounding: float = 14) -> Array:
    """The union of two shapes, with the crease between them filled."""
    overlap = np.maximum(rounding - np.abs(first - second), 0)
    return np.maximum(first, second) + overlap**2 / (4 * rounding)


def _cut(shape: Array, *limits: Array) -> Array:
    """The part of a shape inside all the limits, with rounded corners."""
    for limit in limits:
        shape = -_merged(-shape, -limit, rounding=10)
    return shape


def _oval(c: _Canvas, half_width: Array, front: Array, back: Array) -> Array:
    half_depth = (back - front) / 2
    across = np.abs(c.x / half_width) ** 2.5 + np.abs((c.y - (front + back) / 2) / half_depth) ** 2.5
    return (1 - across**0.4) * (half_depth + half_width) / 2


def _wall(c: _Canvas, spine_y: Array) -> tuple[Array, Array]:
    """Paint the table, skin, fat and muscle. Returns the depth inside the rib cage, and inside the cavity."""
    table = np.minimum(7 - np.abs(c.y - 134 + c.x**2 / 1500), 182 - np.abs(c.x))
    c.paint(table, 250)
    c.paint(table - 3, -900)
    heights = (-192, -120, -30, 60, 130, 192)
    front, back = (
        c.profile(heights, (-108, -110, -116, -112, -94, -62)),
        c.profile(heights, (112, 116, 120, 121, 119, 108)),
    )
    skin = _oval(c, c.profile(heights, (146, 150, 160, 164, 170, 178)), front, back)
    c.paint(skin, 20)
    c.paint(skin - 2.5, _FAT)
    c.paint(skin - c.profile(heights, (17, 15, 12, 11, 10, 10)), _MUSCLE)
    cage = _oval(c, c.profile(heights, (120, 127, 136, 131, 110, 58)), front + 25, back - 26)
    c.paint(np.minimum(2 - np.abs(cage + 11), skin - 16), -60)
    cavity = _cut(cage - 5, -c.column(0, spine_y + 34, 34, flat=0.9))
    c.paint(cavity, _FAT)
    return cage, cavity


def _branches(
    c: _Canvas, root: Point, heading: Point, size: float, hu: float, inside: Array, seed: int
) -> None:
    """A tree of vessels that forks four times."""
    random = np.random.default_rng(seed)
    tips = [(np.array(root, float), np.array(heading, float))]
    for level in range(5):
        forks = []
        for start, direction in tips:
            unit = direction / np.linalg.norm(direction)
            end = start + unit * size * 0.82**level
            c.tube(start, end, 4.6 * 0.7**level, hu, inside)
            aside = np.cross(unit, random.normal(size=3))
            forks += [(end, unit + sign * 0.7 * aside / np.linalg.norm(aside)) for sign in (-1, 1)]
        tips = forks


def _chest(c: _Canvas, cavity: Array, diaphragm: Array, aorta: Array) -> None:
    heart = _merged(
        c.blob((24, -36, 12), (62, 44, 44), turn=-35, lean=-0.25), c.blob((0, -14, 46), (36, 34, 40))
    )
    heart = _cut(heart, diaphragm + 2, cavity - 2)
    middle = np.abs(c.x - 3) - c.profile((0, 70, 110, 192), (14, 24, 22, 20)) * np.clip(
        1.1 + c.y / 90, 0.2, 1
    )
    lungs = _cut(cavity, diaphragm, -heart - 3, -aorta - 2, middle, c.blob((0, 20, 0), (260, 240, 192)))
    for side, name in ((-1, "right lung"), (1, "left lung")):
        lung = np.minimum(lungs, side * c.x)
        c.paint(lung, _LUNG, name)
        inside = lung > 0
        for seed, heading in enumerate(
            [(0.6, 0, 1), (1, -0.9, 0), (1, 0.5, 0.2), (0.6, 0.6, -0.9), (1, 0, -0.6), (0.3, 1, -0.3)]
        ):
            _branches(
                c, (side * 32, 14, 56), np.multiply(heading, (side, 1, 1)), 32, 40, inside, seed + side + 1
            )
    c.paint(heart, 70, "heart")
    chambers = [
        ((44, -34, 8), (30, 18, 22)),
        ((12, -58, 8), (30, 13, 22)),
        ((8, 2, 42), (24, 14, 17)),
        ((-18, -24, 20), (15, 19, 24)),
    ]
    for centre, radii in chambers:
        c.paint(np.minimum(c.blob(centre, radii, turn=-35), heart - 3), _BLOOD, "heart")
    fork = np.clip(98 - c.z, 0, 40) * 0.9
    c.paint(np.minimum(8 - fork / 12 - _length(np.abs(c.x + 2) - fork, c.y - 12), c.z - 68), _AIR)


def _abdomen(c: _Canvas, room: Array, spine_y: Array) -> None:
    liver = _merged(
        c.blob((-72, 2, -46), (72, 92, 84), lean=0.15),
        c.blob((-4, -48, -38), (76, 38, 38), turn=-10),
        rounding=24,
    )
    kidneys = [
        c.blob((side * 66, 46, z), (25, 31, 54), turn=side * 35, lean=-side * 0.18)
        for side, z in ((-1, -126), (1, -110))
    ]
    stomach = _merged(c.blob((62, -8, -54), (36, 42, 42)), c.blob((36, -52, -96), (44, 22, 28), lean=0.7))
    liver = _cut(liver, room, -kidneys[0] - 5, -stomach - 4, -c.column(6, spine_y - 22, 34))
    c.paint(liver, 105, "liver")
    for seed, heading in enumerate([(-1, 0.5, 0.5), (-1, -0.5, 0.2), (0.5, -0.7, 0.6)]):
        _branches(c, (-34, -12, -64), heading, 26, 175, liver > 4, seed)
    c.paint(
        _cut(c.blob((100, 48, -58), (46, 26, 50), turn=-48), room, -stomach - 4, -kidneys[1] - 4),
        120,
        "spleen",
    )
    stomach = _cut(stomach, room)
    c.paint(stomach, 75, "stomach")
    c.paint(stomach - 5, 15, "stomach")
    # The patient lies on their back, so gas floats to the front.
    c.paint(np.minimum(np.minimum(stomach - 5, -24 - c.y), c.z + 76), _AIR, "stomach")
    for side, z, kidney, name in zip((-1, 1), (-126, -110), kidneys, ("right kidney", "left kidney")):
        c.paint(kidney, 185, name)
        c.paint(kidney - 7, 115, name)
        c.paint(np.minimum(c.blob((side * 54, 36, z), (17, 9, 22), turn=side * 40), kidney + 2), -60)
        c.paint(c.column(side * 33, spine_y + 2, c.profile((-192, -90, -60), (17, 6, -8))), _MUSCLE)
    c.paint(np.minimum(c.column(-20, spine_y - 32, 11, flat=1.25), -60 - c.z), 130)
    _bowel(c, (room > 4) & (np.maximum(np.maximum(*kidneys), np.maximum(liver, stomach)) < -3))


def _bowel(c: _Canvas, inside: Array) -> None:
    random = np.random.default_rng(3)
    for z in (-128, -156, -184):
        for x in range(-90, 100, 30):
            start = np.array([x, -52 + x**2 / 260, z]) + random.normal(0, (4, 12, 5))
            end = start + random.normal(0, (11, 11, 6))
            c.tube(start, end, 11, 80, inside)
            c.tube(start, end, 6.5, _AIR if random.random() < 0.2 else 20, inside)


def _aorta(c: _Canvas, spine_y: Array) -> Array:
    """Up from the heart, over the arch to the left, and down in front of the spine."""
    above = np.maximum(c.z - 98, 0)
    down_x, down_y = (
        c.profile((-192, -40, 98), (8, 12, 26)),
        spine_y - c.profile((-192, -40, 98), (31, 29, 14)),
    )
    front, back = (
        np.array([-8.0, -26.0]),
        np.array([26.0, float(np.interp(98, c.z.ravel()[::-1], down_y.ravel()[::-1]))]),
    )
    half = float(np.linalg.norm(back - front)) / 2
    (ux, uy), (mx, my) = ((back - front) / (2 * half)).tolist(), ((front + back) / 2).tolist()
    along, across = (c.x - mx) * ux + (c.y - my) * uy, (c.y - my) * ux - (c.x - mx) * uy
    arch = 13 - _length(_length(along, above * 1.1) - half, across)
    rising = np.minimum(c.column(-8, -26, 14), c.z - 44)
    return np.where(
        c.z > 98, arch, np.maximum(rising, c.column(down_x, down_y, c.profile((-192, 98), (9, 13))))
    )


def _bone(c: _Canvas, depth: Array, label: str) -> None:
    c.paint(depth, _CORTEX, label)
    c.paint(depth - 2.5, _MARROW, label)


def _skeleton(c: _Canvas, cage: Array, spine_y: Array) -> None:
    def repeated(height: Array, half: float) -> Array:
        return half - np.abs(height % _VERTEBRA_MM - _VERTEBRA_MM / 2)

    radius = c.profile((-192, 192), (22, 13))
    body, canal = c.column(0, spine_y, radius, flat=1.15), c.column(0, spine_y + radius + 6, 8)
    c.paint(body, 85)
    behind = c.y - spine_y - radius
    spinous = np.minimum(
        np.minimum(3.5 - np.abs(c.x), 15 - np.abs(behind - 27)), repeated(c.z + behind / 2, 8)
    )
    wings = np.minimum(
        np.minimum(4 - np.abs(behind - 9 - np.abs(c.x) / 4), 30 - np.abs(c.x)), repeated(c.z, 6)
    )
    arch = np.maximum(np.minimum(canal + 5.5, repeated(c.z, 11)), np.maximum(spinous, wings))
    _bone(c, np.maximum(np.minimum(body, repeated(c.z, 11.5) * 2), np.minimum(arch, -canal)), "spine")
    c.paint(canal, 25)
    # A rib falls as it runs forward, and the lower ones stop short of the front.
    level = c.z + (spine_y + 30 - c.y) * 0.42
    ribs = 4.5 - _length(cage, repeated(level, 0) * 0.75)
    reach = np.minimum(np.abs(c.x) - 24, c.y + c.profile((-150, -110, -40, 192), (-60, 10, 74, 90)))
    _bone(c, np.minimum(np.minimum(ribs, reach), np.minimum(level + 112, 196 - level)), "ribs")
    sternum = np.minimum(
        np.minimum(5.5 - np.abs(cage + 1), 15 - np.abs(c.x)), np.minimum(-c.y, 80 - np.abs(c.z - 85))
    )
    _bone(c, sternum, "ribs")
    blades = np.minimum(
        np.minimum(3 - np.abs(cage + 17), c.y - 48), 1 - np.abs(np.abs(c.x) - 92) + (c.z - 50) / 3
    )
    c.paint(np.minimum(blades, 168 - c.z), 600)


def phantom(shape: Shape = (64, 160, 192)) -> tuple[Volume, Volume]:
    """A contrast CT in HU (int16) and its mask (uint8, see `LABELS`), the same every time.

    The axes grow Inferior, Posterior, Left. Any `shape` covers the same 384 x 320 x 384 mm.
    """
    c = _Canvas(shape)
    spine_y = c.profile((-192, -120, 0, 90, 192), (36, 44, 57, 60, 44))
    cage, cavity = _wall(c, spine_y)
    domes = [top - ((c.x - x) / 11.5) ** 2 - ((c.y + 12) / 12.5) ** 2 for x, top in ((-58, 8), (58, -10))]
    diaphragm = (c.z - _merged(*domes, rounding=30)) * 0.6
    aorta = _aorta(c, spine_y)
    c.paint(np.minimum(2 - np.abs(diaphragm + 1), cavity), _MUSCLE)
    _abdomen(c, np.minimum(cavity - 1, -diaphragm - 2), spine_y)
    _chest(c, cavity, diaphragm, aorta)
    c.paint(aorta, _BLOOD + 30, "aorta")
    _skeleton(c, cage, spine_y)
    noise = np.random.default_rng(0).standard_normal(shape, dtype=np.float32) * np.where(c.hu > -990, 9, 0)
    lps = per_axis(c.steps[::-1] * (1, 1, -1), (c.x.min(), c.y.min(), c.z.max()))
    affine = (LPS_TO_RAS @ lps)[:, XYZ_TO_ZYX]
    return Volume(np.rint(c.hu + noise).clip(-1024).astype(np.int16), affine), Volume(
        c.labels, affine, "labels"
    )
