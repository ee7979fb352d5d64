"""What a file says of its voxels survives an operation and any other format, or a warning says otherwise."""

import itertools
import warnings

import numpy as np
import pytest

import napari_interp as ni
from napari_interp._io.files import save
from tests.io.scans import assert_same, tilted

FORMATS = [".nii.gz", ".nii", ".nrrd", ".nhdr", ".mha", ".mhd", ".ome.tif", ".ome.zarr", ".npy"]
NAMES = ["liver", "肝 é", 'a "b" <c> & \\n :=', "two\nlines", " padded ", "bell\a", "]]>", "", "x" * 600]
AXES = [
    ({"kind": "time", "step": 2.5}, 2),
    ({"kind": "time", "step": 0.72}, 1),
    ({"kind": "time"}, 3),
    ({"kind": "channel"}, 2),
    ({"kind": "channel"}, 1),
    ({"kind": "other"}, 3),
    *(({"kind": "vector", "vectors": vectors}, 3) for vectors in ("itk", "ras", "positions")),
]
KEEPING = [
    lambda volume: ni.resample(volume, spacing=(2, 1, 1.1), interpolation="nearest"),
    lambda volume: ni.crop(volume, size=(3, 7, 4)),
    lambda volume: ni.warp(volume, ni.make_transform(volume, rotate=(0, 0, 9)), interpolation="nearest"),
    lambda volume: ni.reorient(volume, "LAI"),
]


def pick(random, choices):
    return choices[random.integers(len(choices))]


def random_volume(random):
    axes = [pick(random, AXES) for _ in range(random.integers(3))]
    shape = (*(length for _, length in axes), 4, 5, 6)
    description = {
        "axes": [axis for axis, _ in axes],
        "space": pick(random, ["scanner", "aligned", "talairach", "mni", "template"]),
    }
    data = random.integers(0, 5, shape).astype("int16")
    if random.random() < 0.5:
        description |= {"unit": pick(random, [None, "HU", "Bq/ml", "µm²/s"])}
        description |= {"padding": pick(random, [None, -3024, (-2000, -1500.5)])}
        return ni.Volume(data, tilted(), description=description)
    overlap = bool(axes) and random.random() < 0.5
    description["labels"] = [
        {
            "value": value,
            "name": pick(random, NAMES),
            "colour": pick(random, [None, f"#{random.integers(2**24):06x}"]),
            "layer": int(random.integers(shape[-4])) if overlap else None,
        }
        for value in range(1, random.integers(1, 6))
    ]
    return ni.Volume(data, tilted(), "labels", description=description)


def through(volume, path):
    """The volume as it comes back from a file, and all that was said on the way."""
    notes = save(volume, path)
    with warnings.catch_warnings(record=True, action="always") as caught:
        found = ni.read(path, kind=volume.kind)
    return found, [*notes, *(str(warning.message) for warning in caught)]


@pytest.mark.filterwarnings("ignore:The field's vectors are moved")
@pytest.mark.parametrize(("seed", "pair"), [*enumerate(itertools.product(FORMATS, repeat=2))], ids=str)
def test_read_operate_write_and_read_keeps_the_description_or_warns(tmp_path, seed, pair):
    if ".ome.zarr" in pair:
        pytest.importorskip("yaozarrs")
    random = np.random.default_rng(seed)
    for _ in range(4):
        volume = random_volume(random)
        for step, suffix in enumerate(pair):
            found, said = through(volume, tmp_path / f"{step}{suffix}")
            if suffix == ".npy":
                lost = found.description != volume.description
                assert lost == any("to keep that" in note for note in said)
            else:
                assert found.description == volume.description, said
                assert_same(found, volume)
            volume = pick(random, KEEPING)(found)
            assert volume.description == found.description
