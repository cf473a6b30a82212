"""Exporting a project's models, and background statistics of its images, as files."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import gmmex_core
from gmmex.errors import UnknownModelFormat
from gmmex.records import ImageInfo, ModelInfo
from gmmex.store import images, models
from gmmex.store.project import Project
from gmmex.workflows.dataset.photos import photos_of
from gmmex.workflows.dataset.selection import training_images
from gmmex.workflows.export.exported_images import exported_bytes
from gmmex.workflows.models.loading import load_stored_model
from gmmex.workflows.output_files import check_output_paths
from gmmex_core.errors import GmmexError
from gmmex_core.features.choice import PRETRAINED, choose_features
from gmmex_core.features.hog.feature_map import HOG
from gmmex_core.model import Model
from gmmex_core.model_set import ModelSet
from gmmex_core.runtime.atomic_files import replacing
from gmmex_core.runtime.parallel import thread_map
from gmmex_core.runtime.progress import Progress
from gmmex_core.whitening.background import Background


def export_model(project: Project, name: str | None, path: Path, *, overwrite: bool) -> int:
    """Write a model or a set as .npz, or its parts as .onnx, without disabled parts. Returns how many were written."""
    if (suffix := path.suffix.lower()) not in (".npz", ".onnx"):
        raise UnknownModelFormat(path)
    check_output_paths([path], [project.path], overwrite)
    with project.reading() as db:
        every = images.list_images(db)
        listed = models.find_models(db, name)
        found = tuple(load_stored_model(db, info)[0] for info in listed)
    save = gmmex_core.save_model if suffix == ".npz" else gmmex_core.save_onnx
    if suffix == ".npz":
        known = _fingerprints(project, every, listed)
        found = tuple(replace(model, trained_on=own) for model, own in zip(found, known, strict=True))
    save(found[0] if len(found) == 1 else ModelSet(found), path)
    return sum(len(model.parts) for model in found)


def export_detector(
    project: Project, name: str | None, path: Path, progress: Progress, *, keypoints: bool, overwrite: bool
) -> tuple[Model, ...]:
    """Write the whole detector of a model or a set as .onnx, with the network if it needs that. Returns the models."""
    if path.suffix.lower() != ".onnx":
        raise GmmexError(f"A whole detector for onnxruntime is an .onnx file, and {path.name} is not one.")
    check_output_paths([path], [project.path], overwrite)
    with project.reading() as db:
        found = tuple(load_stored_model(db, info)[0] for info in models.find_models(db, name))
    if any(model.detector and model.needs_network for model in found):
        choose_features(PRETRAINED, progress)
    gmmex_core.save_onnx_detector(ModelSet(found), path, keypoints=keypoints)
    return found


def _fingerprints(
    project: Project, every: Sequence[ImageInfo], listed: Sequence[ModelInfo]
) -> Iterator[tuple[str, ...] | None]:
    """Yield for each model the short hashes of its training images, both as imported and as exported.

    Another project uses them to tell which of its images are held out.
    """

    @cache
    def of_image(image: ImageInfo) -> set[str]:
        return {image.digest[:16], hashlib.sha256(exported_bytes(project, image)).hexdigest()[:16]}

    for info in listed:
        if info.origin:
            yield None if info.origin.trained_on is None else tuple(info.origin.trained_on)
        else:
            ids = set(info.image_ids)
            found = thread_map(of_image, (image for image in every if image.id in ids), uses_blas=False)
            yield tuple(sorted({digest[:16] for digest in info.removed_digests}.union(*found)))


def export_background(project: Project, split: str | None, path: Path, progress: Progress, *, overwrite: bool) -> int:
    """Estimate background statistics from the training images, and write them. Returns the number of images."""
    check_output_paths([path], [project.path], overwrite)
    with project.reading() as db:
        chosen = training_images(images.list_images(db), split)
    statistics = Background.estimate(HOG, photos_of(project, chosen), 0, progress)
    with replacing(path) as draft, draft.open("wb") as file:
        statistics.save(file)
    return len(chosen)
