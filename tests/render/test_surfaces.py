"""Surfaces of labels and of tissues, and their files, which are parsed here by hand."""

import json
import struct

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from napari_interp._render.surfaces.meshes import label_meshes
from napari_interp._render.surfaces.tissues import tissue_meshes
from napari_interp._render.surfaces.writing import write_surfaces
from napari_interp._spatial.volume import Volume

each = pytest.mark.parametrize


def affine_of(spacing, degrees=(0, 0, 0)):
    affine = np.eye(4)
    affine[:3, :3] = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix() * spacing
    affine[:3, 3] = 40, -70, 110
    return affine


AFFINES = [
    affine_of((3, 3, 3)),
    affine_of((5, -0.7, 0.8), (20, -35, 50)),
    affine_of((-1, -2, 1.5), (0, 90, 10)),
]
TILTED = AFFINES[1]


def awkward_mask():
    mask = np.zeros((14, 22, 27), np.int64)
    mask[2, 3, 4] = 1
    mask[4, 2:12, 3:15] = -2  # A plate
    mask[np.arange(6, 12), np.arange(2, 8), 2] = 3  # A rib, whose voxels share only edges
    mask[7:, 12:, 16:] = 2**40  # A block in the corner, with a cavity and a far island
    mask[9:11, 15:18, 19:23] = 0
    mask[0, 20, 0] = 2**40
    mask[7:, 12:, 6:16] = 5  # It shares a flat face with the block
    return mask


def solid(triangles):
    """Return the volume and the centroid of (n, 3, 3) triangles, which must be closed and wound alike."""
    ids = np.unique(triangles.reshape(-1, 3), axis=0, return_inverse=True)[1].reshape(-1, 3)
    edges = list(zip(ids.ravel().tolist(), np.roll(ids, 1, axis=1).ravel().tolist()))
    assert len(set(edges)) == len(edges) and set(edges) == {(b, a) for a, b in edges}
    volumes = np.linalg.det(triangles.astype(float)) / 6
    return volumes.sum(), volumes @ triangles.sum(axis=1, dtype=float) / 4 / volumes.sum()


def check_encloses(triangles, is_inside, affine, within_voxels=0.25):
    volume, centroid = solid(triangles)
    assert volume == pytest.approx(is_inside.sum() * abs(np.linalg.det(affine)), rel=0.02)
    index = np.linalg.solve(affine, [*centroid, 1])[:3]
    assert index == pytest.approx(np.argwhere(is_inside).mean(axis=0), abs=within_voxels)


def radii_of(shape, affine):
    """Return each voxel's distance from the middle of the grid in mm, and that middle."""
    points = np.moveaxis(np.indices(shape), 0, -1) @ affine[:3, :3].T + affine[:3, 3]
    middle = points.mean(axis=(0, 1, 2)) + 0.3
    return np.linalg.norm(points - middle, axis=-1), middle


def degrees_from_radial(mesh, middle):
    outward = mesh.vertices - middle
    cosines = (mesh.normals * outward).sum(axis=1) / np.linalg.norm(outward, axis=1)
    return np.degrees(np.arccos(cosines.clip(max=1)))


@each("affine", AFFINES)
def test_each_label_is_closed_and_keeps_its_volume_and_place(affine):
    mask = awkward_mask().transpose(2, 0, 1)[::-1]
    meshes = label_meshes(Volume(mask, affine, "labels"))
    assert list(meshes) == [-2, 1, 3, 5, 2**40]
    for value, mesh in meshes.items():
        check_encloses(mesh.vertices[mesh.faces], mask == value, affine)
        assert np.linalg.norm(mesh.normals, axis=1) == pytest.approx(1, abs=1e-5)
    rib = meshes[3]
    assert len(rib.vertices) - len(rib.faces) / 2 == 2, "Euler's number is that of one piece"


@each("share", [0.1, 0.5, 0.9, 1])
@each("shape", [(9, 10, 11), (1, 12, 13)])
def test_noise_is_closed_too(share, shape):
    mask = np.random.default_rng(0).random(shape) < share
    (mesh,) = label_meshes(Volume(mask, TILTED, "labels")).values()
    check_encloses(mesh.vertices[mesh.faces], mask, TILTED, within_voxels=0.5)


@each(("affine", "shape", "degrees"), [(AFFINES[0], (24, 25, 26), 4), (TILTED, (15, 90, 80), 8)])
def test_a_ball_has_no_terraces(affine, shape, degrees):
    radii, middle = radii_of(shape, affine)
    (mesh,) = label_meshes(Volume(radii < 30, affine, "labels")).values()
    assert degrees_from_radial(mesh, middle).mean() < degrees
    assert np.linalg.norm(mesh.vertices - middle, axis=1) == pytest.approx(30, abs=2.5)


def test_a_budget_coarsens_the_large_and_keeps_the_small():
    affine = affine_of((1, -0.8, 0.7), (10, 20, 30))
    mask = (radii_of((70, 80, 90), affine)[0] < 28).astype(np.uint8)
    mask[1, 2, 3], mask[68, 5:75, 5:85] = 2, 3
    volume = Volume(mask, affine, "labels")
    meshes = label_meshes(volume, most_triangles=8000)
    assert list(meshes) == [1, 2, 3] and 4000 < sum(len(mesh.faces) for mesh in meshes.values()) < 10_000
    for value, mesh in meshes.items():
        check_encloses(mesh.vertices[mesh.faces], mask == value, affine, within_voxels=0.5)
    alone = label_meshes(volume, values=[3, 9], most_triangles=8000)
    assert list(alone) == [3] and np.array_equal(alone[3].vertices, meshes[3].vertices)


def test_progress_cancels_and_an_empty_mask_has_no_surface():
    with pytest.raises(ZeroDivisionError):
        label_meshes(Volume(awkward_mask(), TILTED, "labels"), progress=lambda share: 1 / 0)
    assert label_meshes(Volume(np.zeros((3, 4, 5), bool), TILTED, "labels"), most_triangles=10) == {}


@each("most_triangles", [None, 6000])
def test_a_ct_gives_skin_without_gas_or_table_and_bone_without_specks(most_triangles):
    affine = affine_of((2, -2, 2.5))
    radii, middle = radii_of((50, 56, 40), affine)
    scan = np.interp(radii, [14, 16, 38, 42], [700, 0, 0, -1000])
    scan[34:38, 26:30, 18:22], scan[14, 28, 20], scan[:, 53] = -1000, 200, 300
    scan[0], scan[1] = np.nan, 3000
    volume = Volume(scan, affine, description={"padding": 3000})
    meshes = tissue_meshes(volume, is_ct=True, most_triangles=most_triangles)
    for name, radius in {"skin": 40, "bone": 15.5}.items():
        assert np.linalg.norm(meshes[name].vertices - middle, axis=1) == pytest.approx(radius, abs=1)
    assert degrees_from_radial(meshes["skin"], middle).mean() < 2


def test_another_image_gives_its_outline_and_a_blank_one_nothing():
    radii, middle = radii_of((30, 31, 32), AFFINES[0])
    meshes = tissue_meshes(Volume(np.interp(radii, [28, 32], [0.8, 0]), AFFINES[0]), is_ct=False)
    assert list(meshes) == ["skin"]
    assert np.linalg.norm(meshes["skin"].vertices - middle, axis=1) == pytest.approx(31, abs=1.5)
    for blank in (0, np.nan):
        assert tissue_meshes(Volume(np.full((4, 5, 6), blank), TILTED), is_ct=True) == {}


def read_stl(path):
    """Return the triangles in RAS mm."""
    raw = path.read_bytes()
    facets = np.frombuffer(raw, [("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("", "<u2")], offset=84)
    assert b"SPACE=LPS" in raw[:80] and struct.unpack_from("<I", raw, 80) == (len(facets),)
    return facets["corners"] * (-1, -1, 1)


def read_glb(path):
    """Return each node's name, linear colour and triangles in RAS mm."""
    raw = path.read_bytes()
    (length,) = struct.unpack_from("<I", raw, 12)
    tree = json.loads(raw[20 : 20 + length])

    def triples(place, dtype):
        view = tree["bufferViews"][tree["accessors"][place]["bufferView"]]
        start = 28 + length + view["byteOffset"]
        return np.frombuffer(raw[start : start + view["byteLength"]], dtype).reshape(-1, 3)

    nodes = []
    for node in (node for node in tree["nodes"] if "mesh" in node):
        (part,) = tree["meshes"][node["mesh"]]["primitives"]
        left, up, front = 1000 * triples(part["attributes"]["POSITION"], "<f4").T
        colour = tree["materials"][part["material"]]["pbrMetallicRoughness"]["baseColorFactor"]
        triangles = np.column_stack([-left, front, up])[triples(part["indices"], "<u4")]
        nodes.append((node["name"], colour, triangles))
    return nodes


@each("affine", AFFINES)
def test_files_hold_each_label_in_its_place(affine, tmp_path):
    mask = awkward_mask()
    named = [{"value": 1, "name": "world", "colour": "#ff8000"}, {"value": 3, "name": "world"}]
    volume = Volume(mask, affine, "labels", description={"labels": named})
    write_surfaces(volume, tmp_path / "all.stl")
    check_encloses(read_stl(tmp_path / "all.stl"), mask != 0, affine)
    write_surfaces(volume, tmp_path / "some.STL", only=["world", -2])
    check_encloses(read_stl(tmp_path / "some.STL"), np.isin(mask, [1, 3, -2]), affine)
    write_surfaces(volume, tmp_path / "all.glb")
    names, colours, surfaces = zip(*read_glb(tmp_path / "all.glb"))
    assert names == ("label -2", "world", "world", "label 5", f"label {2**40}")
    assert colours[1] == pytest.approx([1, 0.2159, 0, 1], abs=1e-4) and len(set(map(tuple, colours))) == 5
    for value, triangles in zip([-2, 1, 3, 5, 2**40], surfaces):
        check_encloses(triangles, mask == value, affine)


def test_overlapping_labels_are_all_written(tmp_path):
    mask = np.zeros((2, 6, 7, 8), np.uint8)
    mask[0, 1:5, 1:6, 1:7] = mask[1, 2:4, 2:4, 2:7] = 1
    named = [{"value": 1, "name": name, "layer": layer} for layer, name in enumerate(["liver", "tumour"])]
    write_surfaces(Volume(mask, TILTED, "labels", description={"labels": named}), tmp_path / "both.glb")
    names, colours, surfaces = zip(*read_glb(tmp_path / "both.glb"))
    assert names == ("liver", "tumour") and colours[0] != colours[1]
    for triangles, is_inside in zip(surfaces, mask):
        check_encloses(triangles, is_inside, TILTED)


ONES = np.ones((2, 3, 4, 5), np.uint8)


@each(
    ("volume", "name", "only", "message"),
    [
        (Volume(ONES[0], TILTED), "a.stl", None, "labels is an image"),
        (Volume(0 * ONES[0], TILTED, "labels"), "a.stl", None, "the mask is empty"),
        (Volume(ONES[0], TILTED, "labels"), "a.obj", None, r"end the name in \.stl or \.glb"),
        (Volume(ONES[0], TILTED, "labels"), "a.glb", [1, "liver"], "no voxel of the label 'liver'"),
        (Volume(ONES[0], TILTED, "labels"), "a.glb", "liver", r"such as \['liver'\]"),
        (
            Volume(ONES, TILTED, "labels", description={"axes": [{"kind": "time"}]}),
            "a.glb",
            None,
            "time series",
        ),
    ],
)
def test_a_refused_write_leaves_the_old_file(volume, name, only, message, tmp_path):
    (path := tmp_path / name).write_text("old")
    with pytest.raises((ValueError, TypeError), match=message):
        write_surfaces(volume, path, only=only)
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "old"
