"""Keeping a search's template as the parts of a model."""

from collections.abc import Sequence

import numpy as np

from gmmex_core.finding.examples import Example
from gmmex_core.finding.exemplar_filter import ExemplarFilter
from gmmex_core.geometry import boxes
from gmmex_core.parts.part import Part, Status
from gmmex_core.parts.reconstruction.filter_picture import filter_picture
from gmmex_core.runtime.progress import Progress
from gmmex_core.scan.matches import MATCH, Matches
from gmmex_core.whitening.background import Background


def parts_of(
    exemplar_filter: ExemplarFilter, accepted: Sequence[Example], rejected: Sequence[Example], progress: Progress
) -> list[Part]:
    """Return the filter at each angle as a part. It is fitted to the user's decisions, and to no guesses."""
    scanner = exemplar_filter.make_scanner(accepted, rejected, [], progress)
    sure = [exemplar_filter.exemplar, *accepted]
    features = exemplar_filter.features(sure, progress)
    background = Background.generic(exemplar_filter.feature_map)
    small_share = float(np.quantile(scanner.sizes, 0.25)) / boxes.size(exemplar_filter.exemplar.box)
    parts = []
    for index, (weights, template) in enumerate(zip(scanner.bank.weights, exemplar_filter.templates, strict=True)):
        progress.report("Making the parts", index / len(exemplar_filter.templates))
        offset = float(scanner.bank.offsets[index])
        scores = np.array([by_angle[index] for by_angle in features]) @ weights.reshape(-1) - offset
        positives = [
            (example.image, example.box, score, example.mirrored) for example, score in zip(sure, scores, strict=True)
        ]
        code_covariance = background.code_covariance(template.shape)
        parts.append(
            Part(
                weights=weights,
                mean_response=offset,
                deviation=1.0,
                extent=template.extent,
                smallest_cell=max(1.0, template.cell * small_share),
                image_size=scanner.image_size,
                picture=filter_picture(code_covariance, weights.reshape(-1), float(scores[0]), template.shape),
                margin=float(np.mean(scores)) / 2,  # halfway between the means, as for any LDA filter
                objective=None,
                status=Status.NOT_SOLVED,
                features=exemplar_filter.feature_map.key,
                positives=Matches(np.array(positives, MATCH)),
            )
        )
    return parts
