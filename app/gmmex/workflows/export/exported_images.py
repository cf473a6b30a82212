"""The names and bytes that a project's images have in an export."""

from collections.abc import Sequence
from pathlib import PurePosixPath

from gmmex.formats import images as image_files
from gmmex.formats.image_encoding import portable_bytes, portable_suffix, suffix_by_signature
from gmmex.formats.writing import safe_name
from gmmex.records import ImageInfo
from gmmex.store.image_signatures import image_signature
from gmmex.store.project import Project
from gmmex.workflows.dataset.pixels import source_of

_SPELLINGS = {".jpg": (".jpg", ".jpeg"), ".png": (".png",)}  # that every format's tools look for


def file_names(project: Project, chosen: Sequence[ImageInfo], forbidden: str = "") -> list[str]:
    """Return file names that any system accepts, with no stem twice, whatever its case.

    A name has none of the characters in `forbidden`, and its suffix matches `exported_bytes`.
    """
    replacements = str.maketrans(dict.fromkeys(forbidden, "_"))
    names = []
    taken = {"classes"}  # which YOLO's tools would take for the list of classes
    for image in chosen:
        path = PurePosixPath(image.name.rpartition(" (")[0] if image.name.endswith(")") else image.name)
        known = path.suffix.lower() in image_files.SUFFIXES
        stem = first = safe_name(str(path.with_suffix("")) if known else image.name).translate(replacements)
        while stem.casefold() in taken:
            stem = f"{first}-{len(taken)}" if stem == first else f"{stem}-"
        taken.add(stem.casefold())
        suffix = _exported_suffix(project, image)
        names.append(stem + (path.suffix if path.suffix.lower() in _SPELLINGS[suffix] else suffix))
    return names


def exported_bytes(project: Project, image: ImageInfo) -> bytes:
    """Return an image as a JPEG or PNG file that other programs read as gmmex shows it."""
    return portable_bytes(source_of(project, image).read())


def _exported_suffix(project: Project, image: ImageInfo) -> str:
    """Return the suffix that an image has in an export. A JPEG or a PNG need not be read whole for that."""
    with project.reading() as db:
        signature = image_signature(db, image.digest)
    return suffix_by_signature(signature) or portable_suffix(source_of(project, image).read())
