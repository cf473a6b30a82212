"""Which category and which exemplars a request means."""

from collections.abc import Sequence

from gmmex.errors import AmbiguousCategory
from gmmex.records import DEFAULT_CATEGORY, Category, ExemplarBox, ImageInfo
from gmmex.store import labels
from gmmex.store.categories import list_categories
from gmmex.store.project import Connection
from gmmex.wording import counted
from gmmex.workflows.dataset import selection
from gmmex.workflows.dataset.category_dataset import CategoryDataset
from gmmex.workflows.train.checks import check_drawn_exemplars
from gmmex.workflows.train.request import TrainRequest
from gmmex_core.errors import GmmexError
from gmmex_core.geometry import boxes
from gmmex_core.geometry.boxes import Box
from gmmex_core.labels import Exemplar

GivenBoxes = Sequence[tuple[ImageInfo, Box]]


def category_of(db: Connection, request: TrainRequest, given: GivenBoxes = ()) -> Category:
    """Return the category that is named, or else the only one that the exemplars could mean."""
    categories = list_categories(db)
    if request.category is not None and categories:
        return selection.find_category(categories, request.category)
    if given:
        under = (selection.category_under(labels.list_objects(db, image_id=image.id), box) for image, box in given)
        meant = set(filter(None, under))
    else:
        with_objects, with_exemplars = labels.counts_by(db, "category_id")
        meant = set(with_exemplars or (() if request.drawn else with_objects))
    possible = [category for category in categories if category.id in meant]
    if len(possible) > 1:
        raise AmbiguousCategory([category.name for category in possible])
    if possible or len(categories) == 1:
        return (possible or categories)[0]
    default = Category(0, request.category or DEFAULT_CATEGORY)
    return next((category for category in categories if category.name == default.name), default)


def given_exemplars(given: GivenBoxes, data: CategoryDataset) -> list[Exemplar]:
    """Turn boxes that a request gives into exemplars. Raises `GmmexError` if one is not on a training image."""
    positions = data.positions
    for image, _ in given:
        if image.id not in positions:
            where = f"is in the split '{image.split}'" if image.split else "has no split"
            raise GmmexError(f"The exemplar's image {image.name} {where}, so it is not among those trained on.")
    return [Exemplar(positions[image.id], boxes.checked(box)) for image, box in given]


def drawn_exemplars(
    drawn: Sequence[ExemplarBox], category: Category, data: CategoryDataset, notes: list[str]
) -> list[Exemplar]:
    """Return the drawn exemplars that are on training images, and add a note if any are not."""
    positions = data.positions
    exemplars = [Exemplar(positions[shape.image_id], shape.box) for shape in drawn if shape.image_id in positions]
    check_drawn_exemplars(category, len(drawn), len(exemplars), has_objects=bool(data.objects))
    if len(exemplars) < len(drawn):
        notes.append(f"Left out {counted(len(drawn) - len(exemplars), 'exemplar')} on images outside the split.")
    return exemplars
