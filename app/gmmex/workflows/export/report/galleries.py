"""The report's pictures, as data URIs."""

import base64
import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from PIL import Image

from gmmex.records import ImageInfo
from gmmex.store.project import Project
from gmmex.wording import counted
from gmmex.workflows.dataset.pixels import crop_of, grey_levels, pixels
from gmmex.workflows.evaluate.detection_scores import DetectionResult
from gmmex.workflows.evaluate.model_scores import EvaluationResult, PartResult, ReconstructionResult
from gmmex.workflows.models.drawing import draw_weights, weight_views
from gmmex_core.geometry.boxes import Box
from gmmex_core.model import Model
from gmmex_core.runtime.parallel import thread_map

_MAX_PARTS = 500
_EXAMPLES = 12
_SIDE = 128


@dataclass(frozen=True)
class Card:
    """A few pictures with one caption."""

    title: str
    detail: str
    pictures: dict[str, str]  # by what each shows


@dataclass(frozen=True)
class ReportGallery:
    """A titled grid of cards in the report."""

    title: str
    note: str
    cards: list[Card]


def _uri(picture: Image.Image) -> str:
    """Shrink a picture in place, and return it as a JPEG data URI."""
    picture.thumbnail((_SIDE, _SIDE))
    picture.save(file := io.BytesIO(), "JPEG", quality=80)
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"


def _drawn(values: np.ndarray) -> str:
    return _uri(Image.fromarray(grey_levels(values)))


def _weights(features: str, weights: np.ndarray) -> dict[str, str]:
    """Draw a filter's weights in both views, as data URIs by title."""
    pairs = zip(weight_views(features), draw_weights(features, weights, _SIDE), strict=True)
    return {view.title.lower(): _uri(Image.fromarray(picture)) for view, picture in pairs}


def _legend(features: str) -> str:
    """Say what the two pictures of a filter's weights mean."""
    return " ".join(f"{view.title}: {view.meaning.lower()}." for view in weight_views(features))


class GalleryMaker:
    """Makes the report's galleries. `images` are those whose crops may be shown, by id."""

    def __init__(self, project: Project, images: dict[int, ImageInfo]) -> None:
        self._images = images
        self._decoded = lru_cache(2)(lambda image: Image.fromarray(pixels(project, image)))

    def _crop(self, what: str, image: int, box: Box) -> dict[str, str]:
        """Return a crop as a data URI under the title `what`, or nothing if its image may not be shown."""
        return {what: _uri(crop_of(self._decoded(self._images[image]), box))} if image in self._images else {}

    def of(self, model: Model, numbers: Sequence[int], results: Sequence[EvaluationResult]) -> Iterator[ReportGallery]:
        """Yield a model's galleries: its mistakes, reconstructions, templates and parts."""
        for result in results if self._images else ():
            if isinstance(result, DetectionResult):
                yield from self._mistakes(result)
            elif isinstance(result, ReconstructionResult):
                yield self._reconstructions(result)
        if model.detector:
            bank = model.detector.candidate_generator.templates
            features, templates = bank.feature_map.key, enumerate(bank.weights[:_MAX_PARTS])
            cards = [Card(f"Template {number}", "", _weights(features, weights)) for number, weights in templates]
            yield ReportGallery("The detector's templates", _legend(features), cards)
        yield self._parts(model, numbers, next((result for result in results if isinstance(result, PartResult)), None))

    def _mistakes(self, result: DetectionResult) -> Iterator[ReportGallery]:
        """Yield galleries of a detector's worst false positives and misses."""
        for title, order, found in (
            ("False positives", "surest", result.false_positives()),
            ("Misses", "largest", result.misses()),
        ):
            cards = [
                Card(mistake.cause, "", self._crop(title, mistake.image.id, mistake.box))
                for mistake in found[:_EXAMPLES]
            ]
            if cards:
                yield ReportGallery(f"{title} ({len(found):,})", f"At the default threshold, the {order} first.", cards)

    def _reconstructions(self, result: ReconstructionResult) -> ReportGallery:
        """Make a gallery of reconstructions, evenly spaced from the best to the worst."""
        order = np.argsort(-result.correlations)
        data = result.scored_on.data
        cards = []
        for index in order[np.unique(np.linspace(0, len(order) - 1, _EXAMPLES).astype(int))]:
            crop = self._crop("object", data.images[data.instances[index].image].id, data.instances[index].box)
            rebuilt = {"reconstruction": _drawn(result.pictures[index])}
            cards.append(Card("correlation", f"{result.correlations[index]:.2f}", crop | rebuilt))
        return ReportGallery(
            "Reconstructions", "Objects rebuilt from the parts' pictures, from the best to the worst.", cards
        )

    def _parts(self, model: Model, numbers: Sequence[int], scored: PartResult | None) -> ReportGallery:
        """Make a gallery of a model's parts, the best first if they were scored."""
        ap = scored.scores.ap if scored else np.full(len(numbers), np.nan)

        def card(index: int) -> Card:
            part = model.parts[index]
            exemplar = self._crop("exemplar", part.exemplar.image, part.exemplar.box) if part.exemplar else {}
            facts = (
                part.anchor and part.anchor.keypoint,
                f"γ {part.margin:.2f}",
                not np.isnan(ap[index]) and f"AP {ap[index]:.1f}",
                part.failed_to_converge and part.status,
            )
            pictures = exemplar | {"filter's picture": _drawn(part.picture)} | _weights(part.features, part.weights)
            return Card(f"Part {numbers[index]}", " · ".join(fact for fact in facts if isinstance(fact, str)), pictures)

        cards = list(thread_map(card, np.argsort(-ap, kind="stable")[:_MAX_PARTS].tolist()))
        note = f"Each part's {', '.join(cards[0].pictures)}. {_legend(model.parts[0].features)}"
        if scored:
            note += " The best come first."
        if len(cards) < len(numbers):
            note += f" Left out: {counted(len(numbers) - len(cards), 'part')}."
        return ReportGallery("Parts", note, cards)
