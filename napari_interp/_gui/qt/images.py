"""Between arrays of (height, width, 4) bytes and Qt's images. Both ways copy the pixels."""

from typing import Any

import numpy as np
from qtpy.QtGui import QImage

from napari_interp._core.arrays import Array


def as_image(picture: Array) -> Any:
    """Copy an array into an image. The fourth byte of each pixel is not used."""
    height, width = picture.shape[:2]
    image = QImage(picture.data, width, height, 4 * width, QImage.Format.Format_RGBX8888)
    # The conversion makes the copy. The first image only borrows the pixels.
    return image.convertToFormat(QImage.Format.Format_RGB32)


def as_pixels(image: Any) -> Array:
    """Copy an image into an array of red, green, blue and alpha."""
    image = image.convertToFormat(QImage.Format.Format_RGBA8888)
    bits = image.constBits()
    if hasattr(bits, "setsize"):  # PyQt gives a bare pointer, and PySide a buffer.
        bits.setsize(image.sizeInBytes())
    return np.frombuffer(bits, np.uint8).reshape(image.height(), image.width(), 4).copy()
