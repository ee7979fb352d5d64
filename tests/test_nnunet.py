"""The manual's two nnU-Net functions against nnU-Net itself, called with the options of its default plans."""

import warnings

import numpy as np
import pytest
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

import napari_interp as ni
from tests.kernels.inputs import noise, same
from tests.test_docs import DOCS, blocks

SHAPE = (11, 17, 23)
SPACINGS = [
    pytest.param((2, 0.8, 0.8), (1, 1.1, 0.6), id="even"),
    pytest.param((5, 0.8, 0.7), (2.4, 1, 1), id="thick slices"),
    pytest.param((1, 1, 1.5), (0.7, 0.8, 3.1), id="to thick slices on the last axis"),
    pytest.param((0.8, 4, 0.8), (1, 4, 0.5), id="thick slices that stay"),
    pytest.param((0.24, 1.25, 1.25), (0.5, 1, 1), id="two thick axes"),
]


@pytest.fixture(scope="module")
def nnunet():
    with warnings.catch_warnings(action="ignore"):
        return pytest.importorskip("nnunetv2.preprocessing.resampling.default_resampling")


@pytest.fixture(scope="module")
def manual():
    (code,) = (text for _, text in blocks(DOCS / "how-to/nnunet.md") if "def thick_axis" in text)
    scope = {}
    exec(code, scope)
    return scope


def theirs(nnunet, data, shape, old, new, order, is_seg=False):
    return nnunet.resample_data_or_seg_to_shape(data, shape, old, new, is_seg, order, 0, None)


def volume(data, spacing, kind="image"):
    return ni.Volume(data, np.diag([*spacing, 1]), kind)


@pytest.mark.usefixtures("each_backend")
@pytest.mark.parametrize(("old", "new"), SPACINGS)
def test_the_image_is_nnunets(nnunet, manual, old, new):
    # Noise overshoots nearly everywhere, so the clipping is tried too.
    data = np.tanh(3 * noise(2, *SHAPE)) * np.float32([1, 1000]).reshape(2, 1, 1, 1)
    expected = theirs(nnunet, data, nnunet.compute_new_shape(SHAPE, old, new), old, new, order=3)
    found = manual["resample_image"](volume(data, old), new).data
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    assert (np.abs(found - expected).max((1, 2, 3)) < 1e-6 * np.ptp(data, (1, 2, 3))).all()


@pytest.mark.usefixtures("each_backend")
@pytest.mark.parametrize(("old", "new"), SPACINGS)
def test_the_exported_labels_are_nnunets(nnunet, manual, old, new):
    logits = noise(7, *nnunet.compute_new_shape(SHAPE, old, new))
    expected = theirs(nnunet, logits, SHAPE, new, old, order=1).argmax(0)
    same(manual["export_labels"](logits, new, volume(noise(*SHAPE), old)).data, expected.astype(np.uint8))


@pytest.mark.parametrize(("old", "new"), SPACINGS)
def test_a_vote_is_nnunets_mask_wherever_one_label_leads(nnunet, manual, old, new):
    labels, shape = noise(*SHAPE, dtype=np.uint8) % 4, nnunet.compute_new_shape(SHAPE, old, new)
    names = manual["except_along"](manual["thick_axis"](old, new), "vote")
    found = ni.resize(volume(labels, old, "labels"), size=shape, interpolation=names).data
    one_hot = (labels == np.arange(4).reshape(4, 1, 1, 1)).astype(float)
    *_, second, first = np.sort(theirs(nnunet, one_hot, shape, old, new, order=1), axis=0)
    leads = first - second > 1e-9
    assert leads.mean() > 0.9
    same(found[leads], theirs(nnunet, labels[None], shape, old, new, order=1, is_seg=True)[0][leads])


def test_a_slice_halfway_between_two_is_the_stated_difference(nnunet, manual):
    """Output 24 of 49 lies exactly between the two slices, and 2 / 49 * 24.5 falls short of 1."""
    data, old, new = np.float32([0, 1]).reshape(1, 2, 1, 1), (49, 1, 1), (2, 1, 1)
    expected = theirs(nnunet, data, (49, 1, 1), old, new, order=3)
    found = manual["resample_image"](volume(data, old), new).data
    assert np.flatnonzero(found != expected).tolist() == [24]
    assert found[0, 24, 0, 0] == 1


@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd", ".mha"])
@pytest.mark.parametrize("old", [(2.4, 0.8, 0.8), (3, 1, 1), (2.05078125, 0.68359375, 0.68359375)])
def test_slices_three_times_as_thick_take_nnunets_branch_in_each_format(
    nnunet, manual, old, suffix, tmp_path
):
    from nnunetv2.imageio.simpleitk_reader_writer import SimpleITKIO

    path, new, scan = tmp_path / f"scan{suffix}", (1.5, 1, 1), sitk.GetImageFromArray(noise(6, 7, 9))
    scan.SetSpacing(old[::-1])
    for turn in (Rotation.identity(), *Rotation.random(3, rng=0)):
        scan.SetDirection(turn.as_matrix().ravel())
        sitk.WriteImage(scan, path)
        data, header = SimpleITKIO().read_images([str(path)])
        shape = nnunet.compute_new_shape(data.shape[1:], header["spacing"], new)
        image, stored = ni.read(path), manual["stored_spacing"](path)
        expected = theirs(nnunet, data, shape, header["spacing"], new, order=3)[0]
        np.testing.assert_allclose(manual["resample_image"](image, new, stored).data, expected, atol=1e-5)
        logits = noise(3, *shape)
        expected = theirs(nnunet, logits, data.shape[1:], new, header["spacing"], order=1).argmax(0)
        same(manual["export_labels"](logits, new, image, stored).data, expected.astype(np.uint8))
