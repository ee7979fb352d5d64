"""The scan and the mask on which real work is timed."""

import numpy as np

from napari_interp._bench.measuring import Scale
from napari_interp._core.arrays import Array, Shape, whole
from napari_interp._io.files import read
from napari_interp._samples.phantom import phantom
from napari_interp._spatial.filtering import gaussian
from napari_interp._spatial.resizing import resize
from napari_interp._spatial.transforms import DisplacementField
from napari_interp._spatial.volume import Volume, geometry_of

SCAN_SHAPE = (160, 384, 384)
SPACING = (2, 0.8, 0.8)


def given_scan(scale: Scale) -> tuple[Volume, Volume]:
    if scale.scan is None:
        return phantom(scale.shape(112, 101, 122))
    return read(scale.scan[0]), read(scale.scan[1], kind="labels")


def scan_and_mask(scale: Scale, shape: Shape = SCAN_SHAPE) -> tuple[Volume, Volume]:
    """Return an int16 scan and its mask, enlarged to the size of a clinical CT."""
    scan, mask = given_scan(scale)
    size = scale.shape(*shape)
    affine = np.diag([*SPACING, 1])
    image = resize(scan, size=size, dtype="int16")
    labels = resize(mask, size=size)
    return Volume(image.data, affine), Volume(labels.data, affine, "labels")


def many_labels(mask: Volume) -> Volume:
    """Cut each label into as many as six, by slanted slabs, so that the mask is like an atlas."""
    z, y, x = (part.astype(np.uint16) for part in np.ogrid[whole(mask.shape)])
    slab = (2 * z + y + x) // 16 % 6
    return Volume((6 * mask.data.astype(np.uint16) + slab) * (mask.data > 0), mask.affine, "labels")


def class_scores(scale: Scale) -> Volume:
    """Logits like a network's, from the mask: high inside each label, falling off smoothly, and noisy."""
    labels = given_scan(scale)[1].data
    inside = Volume(labels == np.unique(labels)[:, None, None, None], np.eye(4))
    scores: Array = gaussian(inside, sigma=1).data
    scores *= 20
    scores += np.random.default_rng(0).standard_normal(scores.shape, np.float32)
    return Volume(scores, np.eye(4))


def smooth_field(scale: Scale, scan: Volume) -> DisplacementField:
    """A field of 80 x 96 x 96 vectors that spans the scan. Each component is 3 mm RMS."""
    shape, grid = scale.shape(80, 96, 96), geometry_of(scan)
    noise = np.random.default_rng(0).standard_normal((3, *shape), np.float32)
    vectors: Array = gaussian(Volume(noise, np.eye(4)), sigma=6, padding_mode="circular").data
    return DisplacementField(vectors * (3 / vectors.std()), grid.spanning(shape))
