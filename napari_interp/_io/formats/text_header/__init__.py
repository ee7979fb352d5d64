"""What NRRD and MetaImage share: a text header, with the voxels after it or in files beside it."""
