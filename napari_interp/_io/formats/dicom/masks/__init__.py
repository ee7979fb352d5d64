"""Masks in DICOM: segmentation objects (SEG) and RT structure sets (RTSTRUCT).

`reference` finds the series that a mask was drawn on, and `slices` places planes on it. `segmentation` and
`structures` turn a file into segments, and `packing` makes those one array. `frames` places the frames of a
SEG. `contours` parses a structure set, `rt_utils` allows for one writer of those, and `filling` fills their
outlines. `record` keeps the values of the labels that we write.
"""
