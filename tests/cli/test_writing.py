"""A command writes all of its outputs or none, and replaces no work with an empty result or by a link."""

import os
from pathlib import Path

import numpy as np
import pytest

import napari_interp as ni
from napari_interp._cli import writing
from tests.cli.running import AFFINE, CT, MASK, load
from tests.kernels.inputs import same

FAR = AFFINE + 500 * np.eye(4, k=3)


@pytest.mark.parametrize("mask", ["far.nii", "far.nhdr", "far.ome.zarr"])
def test_a_mask_that_misses_the_scan_is_not_emptied_and_no_image_is_written(cli, mask):
    writing.save(ni.Volume(MASK, FAR, "labels"), mask)
    cli.refuses(
        f"resample ct.nii.gz new.nii --spacing 2 --mask {mask} {mask} --force", saying=[mask, "empty"]
    )


@pytest.mark.parametrize(
    "line",
    [
        "resample ct.nii.gz ct.nii.gz --like far.nii",
        "warp ct.nii.gz mask.nii.gz --shift 500 0 0 --fill nan",
        "warp far.nii far.nii --shift 500 0 0",
        "warp stack.nii stack.nii --shift 500 0 0",
        "clip ct.nii.gz ct.nii.gz --low 30000",
    ],
)
def test_no_file_is_replaced_by_an_empty_result(cli, line):
    ni.write(ni.Volume(MASK, FAR, "labels"), "far.nii")
    ni.write(
        ni.Volume(np.stack([CT, CT * 0 + 1]), AFFINE, description={"axes": [{"kind": "channel"}]}),
        "stack.nii",
    )
    cli.refuses(f"{line} --force", saying=["empty result"])


def test_an_empty_result_can_have_a_new_name_and_be_made_again(cli):
    for _ in range(2):
        assert not cli.result("warp", "--labels --shift 500 0 0", source="mask.nii.gz").data.any()


@pytest.mark.parametrize("names", [("a.nii", "b.nii"), ("ct.nii.gz", "mask.nii.gz"), ("a.nii", "b.nhdr")])
def test_the_first_output_is_taken_back_if_the_second_fails(cli, monkeypatch, names):
    save, saved = writing.save, []

    def fail_at_second(volume, path, progress, source):
        if saved:
            raise OSError("the disk is full")
        saved.append(path)
        return save(volume, path, progress)

    monkeypatch.setattr(writing, "save", fail_at_second)
    cli.refuses(f"crop ct.nii.gz {names[0]} --size 4 --mask mask.nii.gz {names[1]} --force", saying=["full"])
    assert len(saved) == 1


@pytest.mark.skipif(os.name != "posix", reason="needs links")
def test_a_link_is_written_through_only_with_force_and_never_to_an_input(cli):
    Path("link.nii").symlink_to("elsewhere.nii")
    Path("link.png").symlink_to("elsewhere.png")
    cli.refuses("convert ct.nii.gz link.nii", saying=["a link to elsewhere.nii", "--force"])
    cli.refuses("compare ct.nii.gz link.png", saying=["a link to elsewhere.png"])
    cli.refuses("clip ct.nii.gz a.nii --low 0 --recipe link.png", saying=["a link to elsewhere.png"])
    cli("convert ct.nii.gz link.nii --force")
    same(load("elsewhere.nii").data, CT)
    for inputs in ("elsewhere.nii link.nii --spacing 2", "ct.nii.gz link.nii --like elsewhere.nii"):
        cli.refuses(f"resample {inputs} --force", saying=["elsewhere.nii, to which it is a link"])


def test_a_result_replaces_no_input_but_its_own_source(cli):
    cli.refuses("crop ct.nii.gz mask.nii.gz --around mask.nii.gz --force", saying=["the input mask.nii.gz"])
