"""DICOM series: `headers` finds the images, `stack` places them, `pixels` decodes them."""
