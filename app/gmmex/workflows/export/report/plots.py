"""The report's plots, as SVG in data URIs."""

import base64
import io
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gmmex.workflows.evaluate.detection_scores import DetectionResult
from gmmex.workflows.evaluate.model_scores import EvaluationResult, KeypointResult, PartResult
from gmmex_core.parts.part import Part, parabola

# These colours show on light and on dark.
_BLUE = "#2f8fe0"
_ORANGE = "#e69f00"
_GREY = "#7d8794"
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "gmmex",
    "axes.spines.top": False,
    "axes.spines.right": False,
} | dict.fromkeys(("axes.edgecolor", "axes.labelcolor", "xtick.color", "ytick.color", "text.color"), _GREY)


class SvgPlot(NamedTuple):
    """A titled plot, whose `source` is a data URI."""

    title: str
    source: str


def plots_of(parts: Sequence[Part], results: Sequence[EvaluationResult]) -> list[SvgPlot]:
    """Draw the plots of a model's results and of its training."""
    with rc_context(_STYLE):  # type: ignore[arg-type]
        return [SvgPlot(title, _svg(axes)) for title, axes in (*_of_results(results), *_of_training(parts))]


def _axes(x: str, y: str, **limits: tuple[float, float]) -> Axes:
    """Start a figure with these axis labels."""
    figure = Figure((4.2, 2.9))
    figure.subplots_adjust(0.17, 0.17, 0.96, 0.96)
    return figure.add_subplot(xlabel=x, ylabel=y, **limits)


def _svg(axes: Axes) -> str:
    """Return a figure as an SVG data URI, without the metadata that would differ from run to run."""
    assert isinstance(axes.figure, Figure)
    unsigned = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    axes.figure.savefig(file := io.BytesIO(), format="svg", transparent=True, metadata=unsigned)
    return f"data:image/svg+xml;base64,{base64.b64encode(file.getvalue()).decode()}"


def _of_results(results: Sequence[EvaluationResult]) -> Iterator[tuple[str, Axes]]:
    """Yield a title and a plot for each result."""
    for result in results:
        if isinstance(result, DetectionResult):
            axes = _axes("Recall (%)", "Precision (%)", xlim=(0, 102), ylim=(0, 102))
            axes.plot(*result.curve(), color=_BLUE)
            axes.plot(*100 * np.array(result.matching.at(result.threshold))[::-1], "o", color=_ORANGE)
            yield "Detection; the dot is the default threshold", axes
        elif isinstance(result, KeypointResult):
            axes = _axes("Threshold, as a share of the box's longer side", "PCK (%)", ylim=(0, 102))
            axes.plot(*result.curve(), color=_BLUE)
            yield "Keypoints", axes
        elif isinstance(result, PartResult):
            axes = _axes("Parts, best first", "Average precision (%)")
            ap = result.scores.ap[result.ranked()]
            axes.plot(np.arange(1, len(ap) + 1), ap, ".-", color=_BLUE)
            axes.set_ylim(0)
            axes.locator_params("x", integer=True)
            yield "Part localisation", axes
        else:
            axes = _axes("Correlation with the photograph", "Objects")
            axes.hist(result.correlations, 20, range=(min(0, result.correlations.min()), 1), color=_BLUE)
            yield "Reconstruction", axes


def _of_training(parts: Sequence[Part]) -> Iterator[tuple[str, Axes]]:
    """Yield plots of the predicted margins and of the first line search, if the parts have those."""
    pairs = np.array([(part.margin, part.predicted_margin) for part in parts if part.predicted_margin is not None])
    if len(pairs) > 1:
        axes = _axes("Optimal margin γ, by search", "Predicted margin")
        axes.plot(*[(pairs.min(), pairs.max())] * 2, "--", color=_GREY)
        axes.plot(*pairs.T, ".", color=_BLUE, alpha=0.6)
        yield "Margins", axes
    if steps := next((part.search for part in parts if len(part.search) >= 3), None):
        axes = _axes("Margin γ", "Objective f(γ)")
        margins = [step.margin for step in steps]
        span = np.linspace(min(margins), max(margins), 50)
        axes.plot(span, np.polyval(parabola([steps[i] for i in steps[-1].pattern or range(3)]), span), color=_ORANGE)
        axes.plot(margins, [step.objective for step in steps], "o", color=_BLUE)
        yield "The first line search, and its last parabola", axes
