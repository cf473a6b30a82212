"""The names and bytes that a project's images have in an export."""

from collections.abc import Sequence
from pathlib import PurePosixPath

from gmmex.formats import images as image_files
from gmmex.formats.writing import safe_name
from gmmex.records import ImageInfo
from gmmex.store.project import Project
from gmmex.workflows.pixels import source_of


def file_names(project: Project, chosen: Sequence[ImageInfo]) -> list[str]:
    """Names that any system accepts, with no stem twice, whatever its case."""
    names, taken = [], {"classes"}  # which YOLO's tools would take for the list of classes
    for image in chosen:
        path = PurePosixPath(image.name.rpartition(" (")[0] if image.name.endswith(")") else image.name)
        known = path.suffix.lower() in image_files.SUFFIXES
        stem = first = safe_name(str(path.with_suffix("")) if known else image.name)
        while stem.casefold() in taken:
            stem = f"{first}-{len(taken)}" if stem == first else f"{stem}-"
        taken.add(stem.casefold())
        names.append(stem + (path.suffix if known else ".png"))
    return names


def exported_bytes(project: Project, image: ImageInfo) -> bytes:
    return image_files.upright_bytes(source_of(project, image).read())
