"""Small label files that tests write, and summaries of what a project makes of them."""

from gmmex.store import images, labels
from gmmex.store.categories import list_categories
from tests.support import write, write_image

ROW = "0 0.5 0.5 0.5 0.5"  # the box (16, 12, 48, 36) on an image from `write_set`


def write_set(folder, pictures, files):
    """Write images of 64×48 pixels that all differ, and other files, each by its path. Returns the folder."""
    for seed, name in enumerate(pictures):
        write_image(folder / name, seed=seed)
    for name, content in files.items():
        write(folder / name, content)
    return folder


def labelme(image_path, box):
    shape = {"label": "cat", "shape_type": "rectangle", "points": [box[:2], box[2:]]}
    return {"imagePath": image_path, "shapes": [shape]}


def cvat(*image_elements):
    return f"<annotations>{''.join(image_elements)}</annotations>"


def cvat_image(name, box, subset="", rotation=0):
    corners = 'xtl="{}" ytl="{}" xbr="{}" ybr="{}"'.format(*box)
    return f'<image name="{name}" subset="{subset}"><box label="cat" {corners} rotation="{rotation}"/></image>'


def imglab(file, box, label="cat", header=""):
    place = f'left="{box[0]}" top="{box[1]}" width="{box[2] - box[0]}" height="{box[3] - box[1]}"'
    image = f'<image file="{file}"><box {place}><label>{label}</label></box></image>'
    return f"{header}<dataset><images>{image}</images></dataset>"


def categories(project):
    """The project's categories by name, in order."""
    with project.reading() as db:
        return {category.name: category for category in list_categories(db)}


def state(project):
    """Each image's split, whether it is finished, and its objects' categories."""
    with project.reading() as db:
        names = {category.id: category.name for category in list_categories(db)}
        return {
            image.name: (
                image.split,
                image.finished,
                [names[shape.category_id] for shape in labels.list_objects(db, image_id=image.id)],
            )
            for image in images.list_images(db)
        }


def reasons(report):
    return " | ".join(f"{file.name}: {reason}" for file, reason in report.skipped)
