"""Transforms from elastix, FSL and FreeSurfer, against transformix's answers and against nitransforms."""

import json
from pathlib import Path

import nibabel as nib
import nrrd
import numpy as np
import pytest
from nitransforms.io.lta import FSLinearTransformArray

import napari_interp as ni
from tests.io.elastix_files import CHAINS, POINTS_LPS, text_of, write_chain
from tests.io.flirt_files import PULL, flirt_matrix
from tests.kernels.inputs import close, noise, tilted

FLIP = np.array([-1, -1, 1])
TRANSFORMIX = {
    "translation": [[4.0, -2.0, 9.0], [-5.0, 11.0, -1.0]],
    "euler": [[3.5185, -2.3668, 8.953], [-3.6103, 12.1614, -0.4339]],
    "euler zyx": [[3.3617, -2.5094, 8.9146], [-4.5412, 11.4991, -0.6406]],
    "similarity": [[2.8543, -1.8852, 8.7504], [-4.6178, 15.2817, -3.6377]],
    "affine": [[4.9, -5.25, 14.9], [-1.7, 4.5, 1.6]],
    "spline": [[4.2873, -4.0569, 12.449], [-5.3332, 9.4572, 2.3784]],
    "recursive spline": [[4.2873, -4.0569, 12.449], [-5.3332, 9.4572, 2.3784]],
    "quadratic spline": [[4.5552, -4.3602, 12.7426], [-5.1509, 9.8275, 2.472]],
    "three composed": [[7.4152, -4.0662, 11.3753], [2.2839, 7.2106, -1.4007]],
    "affine added": [[5.4185, -3.6168, 11.853], [0.6897, 7.6614, -0.8339]],
    "spline added": [[4.8058, -2.4236, 9.402], [-2.9435, 12.6186, -0.0555]],
}
"""Where the transformix of itk-elastix 0.25.4 sent `POINTS_LPS`."""


def assert_as_transformix(path, name):
    close(ni.read_transform(path)(POINTS_LPS * FLIP) * FLIP, TRANSFORMIX[name], 1e-4)


@pytest.mark.parametrize("name", CHAINS)
def test_elastix_files_move_points_as_transformix_does(name, tmp_path):
    assert_as_transformix(write_chain(tmp_path, CHAINS[name]), name)


@pytest.mark.parametrize("link", ["./", "out/", "/gone/out/", "C:\\My data (new)\\out\\", "//server/out/"])
def test_a_chain_is_followed_after_its_folder_has_moved(link, tmp_path):
    assert_as_transformix(write_chain(tmp_path, CHAINS["three composed"], link), "three composed")


RIGID, SPLINE = CHAINS["spline added"]
DECOY = CHAINS["translation"][0]


def lay_out(files):
    """Each file, by its name with T for TransformParameters, has its parameters and its initial transform."""
    for name, (parameters, *initial) in files.items():
        (path := Path(name.replace("T.", "TransformParameters."))).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text_of(parameters, *(one.replace("T.", "TransformParameters.") for one in initial)))
    return path.absolute()


@pytest.mark.parametrize("working_in", [".", "run", "empty"])
@pytest.mark.parametrize(
    "files",
    [
        {"run/rigid/T.0.txt": [RIGID], "run/bspline/T.0.txt": [SPLINE, "rigid/T.0.txt"]},
        {"run/a/rigid/T.0.txt": [RIGID], "run/a/bspline/T.0.txt": [SPLINE, ".\\a\\rigid\\T.0.txt"]},
        {"run/T.0.txt": [RIGID], "run/out/T.0.txt": [SPLINE, "T.0.txt"]},
        {"run/rigid/T.0.txt": [RIGID], "run/b/T.0.txt": [DECOY], "run/b/T.1.txt": [SPLINE, "rigid/T.0.txt"]},
        {"out/T.0.txt": [DECOY], "run/out/T.0.txt": [RIGID], "run/out/T.1.txt": [SPLINE, "out/T.0.txt"]},
        {
            **{"run/out/T.0.txt": [DECOY], "run/out/T.1.txt": [DECOY, "out/T.0.txt"]},
            **{"run/kept/T.0.txt": [RIGID], "run/kept/T.1.txt": [SPLINE, "out/T.0.txt"]},
        },
    ],
    ids=[
        "two folders",
        "from Windows",
        "its own name",
        "a decoy beside",
        "a decoy above",
        "renamed, and run again",
    ],
)
def test_an_initial_transform_is_found_from_where_elastix_ran(files, working_in, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    last = lay_out(files)
    Path("empty").mkdir()
    monkeypatch.chdir(working_in)
    assert_as_transformix(last, "spline added")


def test_an_initial_transform_is_never_picked_on_a_guess(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    last = lay_out({"a/b/T.1.txt": [DECOY], "a/b/T.0.txt": [SPLINE, "rigid/T.1.txt"]})
    with pytest.raises(ValueError, match="is missing"):
        ni.read_transform(last)
    lay_out({"work/rigid/T.1.txt": [RIGID]})
    monkeypatch.chdir("work")
    assert_as_transformix(last, "spline added")
    lay_out({"../a/rigid/T.1.txt": [DECOY]})
    with pytest.raises(ValueError, match=r"could be .* or .*work"):
        ni.read_transform(last)


def test_an_old_file_saved_on_windows_and_a_toml_file_read_alike(tmp_path):
    first, second = CHAINS["affine added"]
    (tmp_path / "a.toml").write_text(
        "\n".join(f"{key} = {json.dumps(value)}" for key, value in first.items())
    )
    text = text_of(second, "a.toml", "InitialTransformParametersFileName").replace(")\n", ")  // é\n")
    (tmp_path / "b.txt").write_text(text, "utf-8-sig", newline="\r\n")
    assert_as_transformix(tmp_path / "b.txt", "affine added")


@pytest.mark.parametrize(
    ("links", "cause"),
    [
        ({"a": "a.txt"}, "a.txt is missing"),
        ({"a": "b.txt", "b": "c.txt", "c": "./b.txt"}, "loops back to b.txt"),
        ({"a": "b.txt", "b": "gone.txt"}, "b.txt: its initial transform gone.txt is missing"),
        ({"a": "/first run/a.txt"}, "/first run/a.txt is missing"),
        ({"a": "0.txt"} | {str(n): f"{n + 1}.txt" for n in range(120)}, "over 100 files"),
    ],
)
def test_a_broken_chain_is_refused(links, cause, tmp_path):
    for name, initial in links.items():
        (tmp_path / f"{name}.txt").write_text(text_of(CHAINS["euler"][0], initial))
    with pytest.raises(ValueError, match=cause):
        ni.read_transform(tmp_path / "a.txt")


@pytest.mark.parametrize(
    ("changed", "cause"),
    [
        ({"Transform": "SplineKernelTransform"}, "SplineKernelTransform, which is not read"),
        ({"UseDirectionCosines": "false"}, "UseDirectionCosines is false"),
        ({"FixedImageDimension": 2}, "FixedImageDimension is 2"),
        ({"TransformParameters": [1, 2]}, "has 2 parameters and needs 6"),
        ({"CenterOfRotationPoint": [1, 2]}, "CenterOfRotationPoint has 2 numbers"),
        ({"HowToCombineTransforms": "Mix"}, "give Compose or Add"),
    ],
)
def test_an_elastix_file_that_means_something_else_is_refused(changed, cause, tmp_path):
    with pytest.raises(ValueError, match=cause):
        ni.read_transform(write_chain(tmp_path, [CHAINS["euler"][0] | changed]))


def test_a_cut_file_and_a_file_of_settings_are_refused(tmp_path):
    (tmp_path / "cut.txt").write_text(text_of(CHAINS["euler"][0])[:-5])
    (tmp_path / "settings.txt").write_text('(Transform "EulerTransform")\n(NumberOfResolutions 4)\n')
    for name, cause in {"cut": "cut short", "settings": "has no TransformParameters"}.items():
        with pytest.raises(ValueError, match=cause):
            ni.read_transform(tmp_path / f"{name}.txt")


@pytest.fixture(params=[(0, 2), (0, 1), (1, 2), (1, 3)], ids=str)
def images(request, tmp_path):
    """A moving and a fixed file, in each pairing of right-handed and left-handed axes."""
    paths = {"moving": tmp_path / "moving.nii", "fixed": tmp_path / "fixed.nii"}
    for path, shape, seed in zip(paths.values(), [(5, 8, 11), (9, 6, 7)], request.param):
        nib.save(nib.Nifti1Image(noise(*shape), tilted(seed)), path)
    return paths


def test_a_flirt_matrix_is_read_as_nitransforms_wrote_it(images, tmp_path):
    path = flirt_matrix(images, tmp_path / "a.mat")
    close(ni.read_transform(path, **images).matrix, PULL.matrix, 1e-4)
    rows = ["  ".join(map(float.hex, row)) for row in np.loadtxt(path).tolist()]
    path.write_text("\n".join(rows), "utf-8-sig", newline="\r\n")
    volumes = {role: ni.read(file) for role, file in images.items()}
    close(ni.read_transform(path, **volumes).matrix, PULL.matrix, 1e-4)
    with pytest.raises(ValueError, match=r"FLIRT.*give them as moving"):
        ni.read_transform(path, convention="fsl", moving=volumes["moving"])


def fnirt_field(images, path, matrix, is_relative, intent=2006):
    """The field of a FLIRT matrix, by FSL's own description of its coordinates."""
    fixed = nib.load(images["fixed"])
    index = np.moveaxis(np.indices(fixed.shape), 0, -1).astype(float)
    if np.linalg.det(fixed.affine) > 0:
        index[..., 0] = fixed.shape[0] - 1 - index[..., 0]
    own = index * fixed.header.get_zooms()
    read = nib.affines.apply_affine(np.linalg.inv(matrix), own)
    field = nib.Nifti1Image(np.float32(read - own if is_relative else read), fixed.affine)
    field.header["intent_code"] = intent
    nib.save(field, path)
    return path


@pytest.mark.parametrize("kind", ["relative", "absolute"])
def test_a_fnirt_field_is_told_to_be_relative_or_absolute(images, kind, tmp_path):
    matrix = np.loadtxt(flirt_matrix(images, tmp_path / "a.mat"))
    points = nib.affines.apply_affine(nib.load(images["fixed"]).affine, [[1.5, 2, 3.2], [8, 5, 0]])
    marked = fnirt_field(images, tmp_path / "a.nii.gz", matrix, kind == "relative")
    close(ni.read_transform(marked, **images)(points), PULL(points), 1e-4)
    unmarked = fnirt_field(images, tmp_path / "b.nii.gz", matrix, kind == "relative", intent=0)
    close(ni.read_transform(unmarked, convention=f"fsl_{kind}", **images)(points), PULL(points), 1e-4)
    with pytest.raises(ValueError, match="does not say what its vectors are"):
        ni.read_transform(unmarked, **images)


def test_a_doubtful_fnirt_field_and_swapped_images_are_refused(images, tmp_path):
    # Positions that shrink by 0.62 look like shifts that enlarge by 1.62.
    path = fnirt_field(images, tmp_path / "a.nii", np.diag([1.618, 1.618, 1.618, 1]), False)
    with pytest.raises(ValueError, match="could hold shifts or positions"):
        ni.read_transform(path, **images)
    with pytest.raises(ValueError, match="is not that of fixed"):
        ni.read_transform(path, moving=images["fixed"], fixed=images["moving"])


def scan_with_pixdim(path, shape, sform, pixdim=(2, 2, 2)):
    """The qform has the other handedness and another place, and yields to the sform."""
    image = (nib.Nifti1Pair if path.suffix == ".img" else nib.Nifti1Image)(noise(*shape), None)
    image.set_qform(np.diag([*np.multiply(pixdim, -np.sign(np.linalg.det(sform))), 1]), "scanner")
    image.set_sform(sform, "aligned")
    nib.save(image, path)
    return path


@pytest.mark.parametrize("suffix", [".nii.gz", ".img"])
def test_fsl_counts_in_pixdim_and_not_in_the_sforms_scale(suffix, tmp_path):
    np.savetxt(path := tmp_path / "identity.mat", np.eye(4))
    moving = scan_with_pixdim(tmp_path / f"in{suffix}", (4, 5, 6), np.diag([-2.2, 2.2, 2.2, 1]))
    fixed = scan_with_pixdim(tmp_path / f"ref{suffix}", (4, 5, 6), np.diag([-2, 2, 2, 1]))
    close(ni.read_transform(path, moving=moving, fixed=fixed)([[-40, 40, 40]]), [[-44, 44, 44]], 1e-4)
    with pytest.warns(UserWarning, match="sform and qform differ"):
        volumes = {"moving": ni.read(moving), "fixed": ni.read(fixed)}
    close(ni.read_transform(path, **volumes)([[-40, 40, 40]]), [[-44, 44, 44]], 1e-4)


@pytest.mark.parametrize("seeds", [(0, 2), (0, 1), (1, 2), (1, 3)], ids=str)
def test_both_of_fsls_images_count_in_pixdim(seeds, tmp_path):
    shapes, pixdims = [(5, 8, 11), (9, 6, 7)], [(1.5, 2, 3), (0.8, 1.1, 2.5)]
    images, to_fsl = {}, {}
    for role, shape, pixdim, seed in zip(("moving", "fixed"), shapes, pixdims, seeds):
        images[role] = scan_with_pixdim(tmp_path / f"{role}.nii", shape, tilted(seed), pixdim)
        to_fsl[role] = np.diag([*pixdim, 1])
        if np.linalg.det(tilted(seed)) > 0:
            to_fsl[role][0] = -pixdim[0], 0, 0, (shape[0] - 1) * pixdim[0]
    index = np.array([[1.5, 2, 3.2], [8, 5, 0]])
    points, inv = nib.affines.apply_affine(tilted(seeds[1]), index), np.linalg.inv
    ends = tilted(seeds[0]) @ inv(to_fsl["moving"]) @ inv(PULL.matrix) @ to_fsl["fixed"]
    np.savetxt(tmp_path / "a.mat", PULL.matrix)
    for path in (tmp_path / "a.mat", fnirt_field(images, tmp_path / "a.nii", PULL.matrix, True)):
        close(ni.read_transform(path, **images)(points), nib.affines.apply_affine(ends, index), 1e-3)


def test_a_bare_matrix_is_read_in_the_convention_that_is_given(images, tmp_path):
    (path := tmp_path / "a.txt").write_text("# made by hand\n0 -1 0 5\n1 0 0 6\n0.5 0 2 7\n0 0 0 1\n")
    with pytest.raises(ValueError, match=r'give the convention: "ras" .* "fsl" .* "itk"'):
        ni.read_transform(path)
    assert ni.read_transform(path, convention="ras", **images)([[1, 2, 3]]).tolist() == [[3, 7, 13.5]]
    assert ni.read_transform(path, convention="itk")([[1, 2, 3]]).tolist() == [[-7, -5, 12.5]]
    with pytest.raises(ValueError, match="'voxel' does not fit"):
        ni.read_transform(path, convention="voxel", **images)
    path.write_text(path.read_text().replace(".", ","))
    with pytest.raises(ValueError, match="'0,5' is no number"):
        ni.read_transform(path, convention="ras")


def slicer_field(path, kind, vectors=(0, 0, 5)):
    header = {
        "space": "left-posterior-superior",
        "space directions": [[np.nan] * 3, [0, 2, 0], [-3, 0, 0], [0, 0, 4]],
        "kinds": ["vector", "domain", "domain", "domain"],
        "displacement field type": kind,
        "intent_code": "1006",
    }
    nrrd.write(str(path), np.moveaxis(np.zeros((6, 7, 8, 3)) + vectors, -1, 0), header)
    return path


@pytest.mark.parametrize(("kind", "shift"), [("resampling", 5), ("modeling", -5)])
def test_slicers_modeling_field_is_inverted(kind, shift, tmp_path):
    points = np.array([[9, -5, 14], [1, -1, 1], [17, -9, 27]])
    found = ni.read_transform(slicer_field(tmp_path / "a.nrrd", kind))(points)
    close(found - points, [[0, 0, shift]] * 3, 1e-3)


def test_a_modeling_field_that_stretches_is_solved_and_not_just_negated(tmp_path):
    stretch = np.outer(np.arange(8) * 4, (0, 0, 0.25))
    found = ni.read_transform(slicer_field(tmp_path / "a.nrrd", "modeling", stretch))
    close(found([[9, -5, 20]]), [[9, -5, 16]], 1e-2)
    with pytest.raises(ValueError, match="resampling or modeling"):
        ni.read_transform(slicer_field(tmp_path / "b.nrrd", "other"))


@pytest.mark.parametrize("suffix", [".nrrd", ".nii", ".mha"])
def test_a_modeling_field_cannot_be_converted_into_one_that_runs_the_wrong_way(suffix, tmp_path):
    path = slicer_field(tmp_path / "a.nrrd", "modeling")
    with pytest.warns(UserWarning, match="modeling field"):
        volume = ni.read(path)
    ni.write(volume, copy := tmp_path / f"b{suffix}")
    with pytest.raises(ValueError, match="give the convention"):
        ni.read_transform(copy)


def test_our_nrrd_fields_are_marked_as_slicer_needs(tmp_path):
    ni.write_transform(PULL, tmp_path / "a.nrrd", like=ni.Volume(noise(4, 5, 6), tilted(1)))
    ni.write(ni.read(tmp_path / "a.nrrd"), tmp_path / "b.nrrd")
    ni.write(ni.Volume(noise(3, 4, 5, 6), tilted(1)), tmp_path / "c.nrrd")
    headers = [nrrd.read_header(str(tmp_path / f"{name}.nrrd")) for name in "abc"]
    marks = [(header.get("intent_code"), header.get("displacement field type")) for header in headers]
    assert marks == [("1006", "resampling"), ("1006", "resampling"), (None, None)]


def test_a_convention_that_contradicts_a_file_is_named(tmp_path):
    ni.write_transform(PULL, affine := tmp_path / "a.tfm")
    with pytest.warns(UserWarning, match="the convention 'ras' is not used"):
        close(ni.read_transform(affine, convention="ras").matrix, PULL.matrix)
    field = slicer_field(tmp_path / "a.nrrd", "resampling", (1, 0, 0))
    assert ni.read_transform(field, convention="itk")([[9, -5, 14]]).tolist() == [[8, -5, 14]]
    with pytest.warns(UserWarning, match="read as 'ras', although its header says 'itk'"):
        assert ni.read_transform(field, convention="ras")([[9, -5, 14]]).tolist() == [[10, -5, 14]]


def volume_info(title, shape, affine):
    spacing = np.linalg.norm(affine[:3, :3], axis=0)
    lines = {"volume": shape, "voxelsize": spacing, "cras": (affine @ [*np.divide(shape, 2), 1])[:3]}
    lines |= {f"{axis}ras": column for axis, column in zip("xyz", (affine[:3, :3] / spacing).T)}
    lines = {key: lines[key] for key in ("volume", "voxelsize", "xras", "yras", "zras", "cras")}
    listed = "".join(f"{key} = {' '.join(map(str, numbers))}\n" for key, numbers in lines.items())
    return f"{title} volume info\nvalid = 1  # volume info valid\nfilename = a.mgz\n{listed}"


def lta_text(kind):
    push = np.linalg.inv(PULL.matrix)
    matrix = push if kind else np.linalg.inv(tilted(2)) @ push @ tilted(1)
    rows = "".join(" ".join(map(str, row)) + " \n" for row in matrix)
    infos = volume_info("src", (5, 8, 11), tilted(1)) + volume_info("dst", (9, 6, 7), tilted(2))
    head = f"# a test\ntype = {kind} # kind\nnxforms = 1\nmean = 0 0 0\nsigma = 1\n1 4 4\n"
    return f"{head}{rows}{infos}subject x\n"


@pytest.mark.parametrize("kind", [0, 1])
def test_an_lta_in_voxels_or_in_ras_is_read_as_by_nitransforms(kind, tmp_path):
    (tmp_path / "a.lta").write_text(lta_text(kind), newline="\r\n")
    found = ni.read_transform(tmp_path / "a.lta").matrix
    close(found, PULL.matrix)
    close(found, np.squeeze(FSLinearTransformArray.from_string(lta_text(kind)).to_ras()), 1e-4)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (lta_text(21), "its type is 21"),
        (lta_text(0).replace("valid = 1", "valid = 0"), "does not say where they lie"),
        (lta_text(1).replace("nxforms = 1", "nxforms = 2"), "2 separate transforms"),
        (lta_text(1)[:150], "cut short"),
        (lta_text(0).partition("dst")[0], "cut short"),
    ],
    ids=range(5),
)
def test_an_lta_that_cannot_be_placed_is_refused(text, cause, tmp_path):
    (tmp_path / "a.lta").write_text(text)
    with pytest.raises(ValueError, match=cause):
        ni.read_transform(tmp_path / "a.lta")
