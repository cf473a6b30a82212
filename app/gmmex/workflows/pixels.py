"""A project's images as pixels."""

import numpy as np

from gmmex.formats.images import decode
from gmmex.records import ImageInfo
from gmmex.store import images
from gmmex.store.project import Project


def pixels(project: Project, image: ImageInfo) -> np.ndarray:
    with project.reading() as db:
        data = images.image_bytes(db, image.digest)
    return decode(data)
