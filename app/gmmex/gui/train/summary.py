"""What a request would train, in a sentence, or why it could not."""

from collections import Counter

from gmmex.gui.common.session import Session
from gmmex.records import Category, ExemplarBox, ObjectBox
from gmmex.store import labels
from gmmex.wording import counted
from gmmex.workflows.dataset.selection import training_images, usable_counts
from gmmex.workflows.train.request import TrainRequest
from gmmex_core.errors import GmmexError
from gmmex_core.limits import FEWEST_TO_DETECT


def describe(session: Session, request: TrainRequest) -> str:
    """Raises `GmmexError` if nothing could be trained."""
    chosen = {image.id for image in training_images(list(session.images.values()), request.split)}
    if request.detector:
        return _describe_detector(session, request, chosen)
    category = next((each for each in session.categories.values() if each.name == request.category), Category(0, ""))
    with session.project.reading() as db:
        counts = labels.counts_by(db, "image_id", category_id=category.id)
    objects, exemplars = (sum(count for image, count in each.items() if image in chosen) for each in counts)
    if request.drawn and not counts[1]:
        sampling = ". Or sample them from the object boxes, or train an object detector" * bool(objects)
        raise GmmexError(f"Draw an exemplar first: in Annotate, press E and drag a box round a part{sampling}.")
    if request.drawn and not exemplars:
        raise GmmexError("The exemplars are on other images than these. Choose their split, or draw one here.")
    if not (request.drawn or objects) or (request.at_keypoints and not category.keypoints):
        raise GmmexError(f"These images have no {'keypoints' if objects else 'object boxes'} to sample on.")
    exemplars = exemplars if request.drawn else request.parts + request.at_keypoints * len(category.keypoints)
    found_in = counted(objects, "object box") if objects else "no object boxes"
    text = f"{counted(exemplars, 'exemplar')}, {counted(len(chosen), 'image')}, {found_in}."
    if request.drawn and (others := sum(session.counts[ExemplarBox].values()) - exemplars) > 0:
        text += f" Left out: {counted(others, 'exemplar')} of other categories or splits."
    if request.add:
        return f"{text} Those that are new are added to '{request.name}'."
    return text + _replacement(session, request)


def _replacement(session: Session, request: TrainRequest) -> str:
    return " This replaces the model of that name." * any(request.name in (m.name, m.set_name) for m in session.models)


def _describe_detector(session: Session, request: TrainRequest, chosen: set[int]) -> str:
    with session.project.reading() as db:
        counts = usable_counts(db, chosen)
    counts = counts if request.category is None else Counter({request.category: counts[request.category]})
    enough = [count for count in counts.values() if count >= FEWEST_TO_DETECT]
    if not enough:
        most = max(counts.values(), default=0)
        raise GmmexError(
            f"A detector needs at least {FEWEST_TO_DETECT} object boxes, and these images have {most}. "
            f"In Annotate, press R and draw {FEWEST_TO_DETECT - most} more."
        )
    text = f"{counted(len(enough), 'detector')}, from {counted(sum(enough), 'object box')}."
    labelled = [session.images[image] for image in chosen if session.counts[ObjectBox].get(image)]
    if doubtful := sum(not image.finished for image in labelled):
        text += f" In {counted(doubtful, 'unfinished image')}, it will look for objects that have no box yet."
    return f"{text} It is added to '{request.name}'." if request.add else text + _replacement(session, request)
