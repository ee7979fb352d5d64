"""What OME-Zarr and TIFF say in their standard fields, which outrank our record."""

import json

import numpy as np
import pytest
import tifffile

import napari_interp as ni
from napari_interp._io.files import load, save
from napari_interp._spatial.description import Axis, Label
from tests.io.scans import assert_same, noise, position, tilted

zarr = pytest.importorskip("zarr")
yaozarrs = pytest.importorskip("yaozarrs")

TIME, CHANNEL = {"name": "t", "type": "time", "unit": "millisecond"}, {"name": "c", "type": "channel"}


def space(name, orientation=None, unit="millimeter"):
    turned = {"orientation": {"type": "anatomical", "value": orientation}} if orientation else {}
    return {"name": name, "type": "space", "unit": unit, **turned}


ZYX = [space(name) for name in "zyx"]


def multiscale(axes, level="0"):
    scale = [250.0 if axis is TIME else 1.0 for axis in axes[:-3]] + [4.0, 2.0, 1.0]
    shift = [0.0] * (len(axes) - 3) + [10.0, 20.0, 30.0]
    steps = [{"type": "scale", "scale": scale}, {"type": "translation", "translation": shift}]
    return {"axes": axes, "datasets": [{"path": level, "coordinateTransformations": steps}]}


def by_zarr(path, axes=ZYX, **more):
    group = zarr.create_group(path)
    group.create_array("0", data=noise((2, 3, 5, 6, 7)[-len(axes) :]).data)
    group.attrs["ome"] = {"version": "0.5", "multiscales": [multiscale(axes)], **more}
    return path


def ome_of(path):
    return json.loads((path / "zarr.json").read_text())["attributes"]["ome"]


def edit(path, change):
    ome = ome_of(path)
    change(ome["multiscales"][0])
    zarr.open_group(path).attrs["ome"] = ome


@pytest.mark.parametrize("leading", [[CHANNEL], [TIME], [TIME, CHANNEL]])
def test_leading_axes_are_written_as_they_were_read(tmp_path, leading):
    ni.write(
        ni.resize(ni.read(by_zarr(tmp_path / "a.zarr", leading + ZYX)), scale=2), out := tmp_path / "b.zarr"
    )
    yaozarrs.validate_zarr_store(out)
    (image,) = ome_of(out)["multiscales"]
    assert [axis["name"] for axis in image["axes"]] == [axis["name"] for axis in leading + ZYX]
    step = image["axes"][0].get("unit"), image["datasets"][0]["coordinateTransformations"][0]["scale"][0]
    assert step == (("second", 0.25) if TIME in leading else (None, 1))


@pytest.mark.parametrize(
    ("axes", "expected"),
    [
        (ZYX, (-33, -24, -14)),
        ([space(name) for name in "xyz"], (-14, -24, -33)),
        ([space("z", "inferior-to-superior"), *ZYX[1:]], (-33, -24, 14)),
        ([space("z", "left-to-right"), *ZYX[1:]], (14, -24, -33)),
        ([ZYX[0], space("y", "posterior-to-anterior"), space("x", "left-to-right")], (33, 24, -14)),
    ],
)
def test_axes_are_placed_by_orientation_and_else_by_name(tmp_path, axes, expected):
    np.testing.assert_allclose(position(ni.read(by_zarr(tmp_path / "a.zarr", axes)), (1, 2, 3)), expected)


def test_an_orientation_or_a_unit_that_cannot_be_applied_is_named(tmp_path):
    axes = [space("z", "rostral-to-caudal"), space("y", unit="cubit"), ZYX[2]]
    notes = " ".join(load(by_zarr(tmp_path / "a.zarr", axes)).notes)
    assert "rostral-to-caudal" in notes and "'cubit'" in notes
    with pytest.raises(ValueError, match="repeat a direction"):
        ni.read(by_zarr(tmp_path / "b.zarr", [space(name, "left-to-right") for name in "zyx"]))


@pytest.mark.parametrize("shear", [0, 0.6])
def test_a_translation_that_another_program_adds_moves_our_volume(tmp_path, shear):
    def move(image):
        image["datasets"][0]["coordinateTransformations"][1]["translation"][1] += 100

    save(volume := noise(affine=tilted(shear)), path := tmp_path / "a.zarr")
    np.testing.assert_array_equal(ni.read(path).affine, volume.affine)
    edit(path, move)
    np.testing.assert_allclose(position(ni.read(path), (0, 0, 0)), position(volume, (0, 100 / 0.8, 0)))


def test_an_orientation_and_an_axis_that_another_program_sets_outrank_our_record(tmp_path):
    def restate(image):
        image["axes"][:2] = CHANNEL, space("z", "inferior-to-superior")

    save(noise((2, 5, 6, 7)), path := tmp_path / "a.zarr")
    edit(path, restate)
    volume = ni.read(path)
    np.testing.assert_allclose(volume.affine[:3, 0], (0, 0, 2.5))
    assert volume.description.axes == (Axis("channel"),)


@pytest.mark.parametrize("labels", [(), (Label(3, "liver", "#ff8000"), Label(7, "spleen"))])
def test_labels_are_marked_for_other_programs(tmp_path, labels):
    save(
        ni.Volume(noise().data, tilted(), "labels", description={"labels": labels}),
        path := tmp_path / "a.zarr",
    )
    table = yaozarrs.v05.LabelImage.model_validate(ome_of(path)).image_label
    if labels:
        assert [(one.label_value, list(one.rgba)) for one in table.colors] == [(3, [255, 128, 0, 255])]
        assert ome_of(path)["image-label"]["properties"][1] == {"label-value": 7, "name": "spleen"}


def test_other_images_and_labels_are_offered(tmp_path):
    path = by_zarr(tmp_path / "a.zarr", multiscales=[multiscale(ZYX), multiscale(ZYX, "other")])
    zarr.create_array(path / "other", data=noise((2, 3, 4)).data)
    zarr.create_group(path / "labels")
    by_zarr(
        path / "labels" / "organs", **{"image-label": {"properties": [{"label-value": 2, "name": "liver"}]}}
    )
    with pytest.warns(UserWarning, match="also holds #2, labels/organs"):
        assert ni.read(path).shape == (5, 6, 7)
    assert ni.read(path, series="#2").shape == (2, 3, 4)
    organs = load(path, series="labels/organs")
    assert (organs.name, organs.volume.kind, organs.notes) == ("organs", "labels", ())
    assert organs.volume.description.labels == (Label(2, "liver"),)
    assert_same(ni.read(path / "labels"), organs.volume)
    for wrong in ("labels", "../a.zarr", "nothing", 4):
        with pytest.raises(ValueError, match=r"choose one of: \., #2, labels/organs"):
            ni.read(path, series=wrong)


def test_a_group_of_images_asks_for_one_and_bioformats2raw_offers_the_rest(tmp_path):
    group = zarr.create_group(path := tmp_path / "a.zarr")
    by_zarr(path / "0")
    by_zarr(path / "1", [CHANNEL, *ZYX])
    with pytest.raises(ValueError, match="choose one as the series: 0, 1"):
        ni.read(path)
    group.attrs["ome"] = {"version": "0.5", "bioformats2raw.layout": 3}
    assert load(path).others == ("1",)
    assert ni.read(path, series=1).shape == (3, 5, 6, 7)


def test_a_tiff_keeps_time_and_channels_in_the_fields_of_ome(tmp_path):
    data = noise((2, 4, 3, 5, 6), "u2").data
    metadata = {"axes": "TZCYX", "unit": "mm", "spacing": 3, "finterval": 1.5, "tunit": "min", "vunit": "HU"}
    tifffile.imwrite(tmp_path / "a.tif", data, imagej=True, resolution=(4, 2), metadata=metadata)
    volume = ni.read(tmp_path / "a.tif")
    assert (volume.description.axes, volume.description.unit) == ((Axis("time", 90), Axis("channel")), "HU")
    ni.write(volume, tmp_path / "b.ome.tif")
    pixels = tifffile.xml2dict(tifffile.tiffcomment(tmp_path / "b.ome.tif"))["OME"]["Image"]["Pixels"]
    assert [pixels[name] for name in ("SizeT", "SizeC", "TimeIncrement", "TimeIncrementUnit")] == [
        2,
        3,
        90,
        "s",
    ]
    channels = ni.Volume(volume.data[0], volume.affine, description={"axes": [{"kind": "channel"}]})
    ni.write(channels, tmp_path / "c.ome.tif")
    with tifffile.TiffFile(tmp_path / "c.ome.tif") as file:
        assert file.series[0].axes == "CZYX"


@pytest.mark.parametrize(
    ("options", "note"),
    [
        ({"imagej": True, "metadata": {"axes": "ZYX", "unit": "furlong"}}, "'furlong'"),
        ({"imagej": True, "metadata": {"axes": "ZYX", "xorigin": 12}}, "origin"),
        ({"ome": True, "metadata": {"axes": "ZYX", "Plane": {"PositionZ": [3.0] * 5}}}, "stage position"),
        ({"extratags": [(274, "H", 1, 4, False)]}, "Orientation tag is 4"),
    ],
)
def test_what_a_tiff_says_and_is_not_applied_is_named(tmp_path, options, note):
    tifffile.imwrite(tmp_path / "a.tif", noise(dtype="u2").data, **options)
    assert any(note in said for said in load(tmp_path / "a.tif").notes)


@pytest.mark.parametrize(
    ("times", "step", "is_noted"), [([0, 500, 1000], 0.5, False), ([0, 500, 3000], None, True)]
)
def test_the_times_of_a_tiffs_planes_give_its_step(tmp_path, times, step, is_noted):
    planes = {"DeltaT": [time + z for time in times for z in range(5)], "DeltaTUnit": ["ms"] * 15}
    metadata = {"axes": "TZYX", "Plane": planes}
    tifffile.imwrite(tmp_path / "a.ome.tif", noise((3, 5, 6, 7), "u2").data, metadata=metadata)
    scan = load(tmp_path / "a.ome.tif")
    assert scan.volume.description.axes == (Axis("time", step),)
    assert any("uneven" in note for note in scan.notes) == is_noted


@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize("placed_by", ["record", "orientation"])
def test_a_mask_that_another_program_adds_lies_on_its_image(tmp_path, placed_by, stride):
    path = tmp_path / "a.zarr"
    if placed_by == "record":
        sheared = tilted() @ (np.eye(4) + np.diag([0.3, 0, 0], k=1))
        save(ni.Volume(noise().data, sheared, description={"space": "mni"}), path)
    else:
        by_zarr(path, [space("z", "inferior-to-superior"), space("y"), space("x", "left-to-right")])
    image, levels = ni.read(path), ome_of(path)["multiscales"][0]["datasets"][:1]
    scale = levels[0]["coordinateTransformations"][0]
    scale["scale"] = [stride * step for step in scale["scale"]]
    zarr.create_group(path / "labels")
    group = zarr.create_group(path / "labels" / "bone")
    group.create_array(levels[0]["path"], data=np.ones((2, 3, 3), "u1"))
    group.attrs["ome"] = {"version": "0.5", "multiscales": [{"axes": ZYX, "datasets": levels}]}
    for mask in (ni.read(path, series="labels/bone"), ni.read(path / "labels" / "bone")):
        np.testing.assert_allclose(mask.affine, image.affine * (stride, stride, stride, 1), atol=1e-9)
        assert mask.description.space == image.description.space
