"""A project's images as pixels."""

import numpy as np
from PIL import Image

from gmmex.formats.images import ImageSource
from gmmex.records import ImageInfo
from gmmex.store import images
from gmmex.store.project import Project
from gmmex_core.geometry.boxes import Box


def source_of(project: Project, image: ImageInfo) -> ImageSource:
    """Return a handle that reads an image's file from the project when it is needed."""

    def read() -> bytes:
        with project.reading() as db:
            return images.image_bytes(db, image.digest)

    return ImageSource(image.digest, read)


def pixels(project: Project, image: ImageInfo) -> np.ndarray:
    """Decode an image of the project."""
    return source_of(project, image)()


def crop_of(picture: Image.Image, box: Box) -> Image.Image:
    """Cut a box out of a picture, on whole pixels. The crop is never empty."""
    x0, y0, x1, y1 = map(round, box)
    return picture.crop((x0, y0, max(x1, x0 + 1), max(y1, y0 + 1)))


def grey_levels(values: np.ndarray) -> np.ndarray:
    """Turn values about zero, such as a filter's picture, into uint8 with mid-grey at zero."""
    scale = max(float(np.quantile(np.abs(values), 0.995)), 1e-9)
    return np.clip(127.5 + 127.5 * values.astype(np.float32) / scale, 0, 255).astype(np.uint8)
