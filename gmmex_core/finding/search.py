"""Finding more of what one box holds."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from gmmex_core.finding.examples import Example
from gmmex_core.finding.exemplar_filter import ExemplarFilter
from gmmex_core.finding.hog_scanner import MIN_SCORE, HogScanner
from gmmex_core.geometry import boxes
from gmmex_core.geometry.boxes import Box
from gmmex_core.parts.part import Part, Status
from gmmex_core.parts.reconstruction.filter_picture import filter_picture
from gmmex_core.runtime.progress import Progress
from gmmex_core.scan.matches import MATCH, Matches
from gmmex_core.whitening.background import Background

MAX_MATCHES = 1_000_000
_GUESSES = 16
_LEAST_GUESS = 3.0  # standard deviations: a window that scores less is surely clutter
_FIRST_PASS_IMAGES = 400  # photographs in which guesses are sought
_ACCEPTED_FOR_ONE_PASS = 25  # accepted windows, from which guesses are not worth a second search


@dataclass(frozen=True)
class SearchRequest:
    """What is decided, and which windows are wanted."""

    accepted: Sequence[Example] = ()
    rejected: Sequence[Example] = ()
    hidden: Mapping[int, Sequence[Box]] = field(default_factory=dict)  # by image: no window on these is given
    top: int = 100
    min_score: float | None = None
    refine: bool = True  # the best of a first look are taken for weak positives, and the search is made again


def _lies_on(first: Example, second: Example) -> bool:
    """Whether two windows show much the same place, even at very different sizes."""
    common = boxes.area(boxes.intersection(first.box, second.box))
    return first.image == second.image and common > 0.5 * min(boxes.area(first.box), boxes.area(second.box))


class ExemplarSearch(ExemplarFilter):
    _refined: tuple[object, HogScanner] | None = (
        None  # the last, with its decisions: asking again gives the same scores
    )

    def stream(self, images: Sequence[int], request: SearchRequest, progress: Progress) -> Iterator[np.ndarray]:
        """The best windows so far as FOUND, in these images and in this order."""
        accepted, rejected, top, refine = request.accepted, request.rejected, request.top, request.refine
        masks = {image: np.array(found, float) for image, found in request.hidden.items() if len(found)}
        floor, decisions = max(MIN_SCORE, request.min_score or 0), (tuple(accepted), tuple(rejected))
        ready = last[1] if refine and (last := self._refined) and last[0] == decisions else None
        scanner = ready or self.make_scanner(accepted, rejected, [], progress)
        scouted = images[: _FIRST_PASS_IMAGES * (refine and not ready and len(accepted) < _ACCEPTED_FOR_ONE_PASS)]
        middle = len(scouted) / (len(scouted) + len(images))
        if scouted:
            photos, least = {image: self.photos[image] for image in scouted}, max(top, 4 * _GUESSES)
            for _, found in scanner.stream(photos, masks, min(least, 2000), MIN_SCORE, progress.span(0, middle)):
                yield found[found["score"] >= floor][:top]
            known = [self.exemplar, *accepted, *rejected]
            guessed = (Example.of(window) for window in found[: 4 * _GUESSES] if window["score"] >= _LEAST_GUESS)
            fresh = [guess for guess in guessed if not any(_lies_on(guess, example) for example in known)]
            scanner = self.make_scanner(accepted, rejected, fresh[:_GUESSES], progress)
            self._refined = decisions, scanner
        photos = {image: self.photos[image] for image in images}
        for done, found in scanner.stream(photos, masks, top, floor, progress.span(middle, 1)):
            if done >= len(scouted):  # until then, the first look has seen more
                yield found

    def best(self, images: Sequence[int], request: SearchRequest, progress: Progress) -> np.ndarray:
        """The last of `stream`."""
        return deque(self.stream(images, request, progress), 1)[0]

    def with_best_poses(self, examples: Sequence[Example], progress: Progress) -> list[Example]:
        """Bare boxes, each given the angle and the side at which it is most like the exemplar."""
        bank, faced = self.make_scanner([], [], [], progress).bank, []
        for each in examples:
            poses = [
                replace(each, mirrored=side, angle=angle)
                for side in (False, True)[: 1 + self.search_range.mirrored]
                for angle in self.angles.tolist()
            ]
            upright = self.upright_features(poses) @ bank.weights[0].reshape(-1)
            faced.append(poses[int(np.argmax(upright))])
        return faced

    def parts(self, accepted: Sequence[Example], rejected: Sequence[Example], progress: Progress) -> list[Part]:
        """The filter at each angle as a part, from what the user has decided and no guesses."""
        scanner, sure, parts = self.make_scanner(accepted, rejected, [], progress), [self.exemplar, *accepted], []
        described, background = self.features(sure, progress), Background.generic(self.feature_map)
        for index, (weights, template) in enumerate(zip(scanner.bank.weights, self.templates, strict=True)):
            progress.report("Making the parts", index / len(self.templates))
            offset = float(scanner.bank.offsets[index])
            scores = np.array([each[index] for each in described]) @ weights.reshape(-1) - offset
            positives = [(each.image, each.box, score, each.mirrored) for each, score in zip(sure, scores, strict=True)]
            margin = float(np.mean(scores)) / 2  # halfway between the means, as for any LDA filter
            parts.append(
                Part(
                    weights=weights,
                    mean_response=offset,
                    deviation=1.0,
                    extent=template.extent,
                    smallest_cell=max(
                        1.0, template.cell * float(np.quantile(scanner.sizes, 0.25)) / boxes.size(self.exemplar.box)
                    ),
                    image_size=scanner.image_size,
                    picture=filter_picture(
                        background.code_covariance(template.shape),
                        weights.reshape(-1),
                        float(scores[0]),
                        template.shape,
                    ),
                    margin=margin,
                    objective=None,
                    status=Status.NOT_SOLVED,
                    features=self.feature_map.key,
                    positives=Matches(np.array(positives, MATCH)),
                )
            )
        return parts
