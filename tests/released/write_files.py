"""Has a released commit write a small project and its models, and records what that commit reads and detects in them.

    python tests/released/write_files.py COMMIT

This leaves COMMIT.tar.xz (the project, the model files and the pictures) and COMMIT.json (the record) beside this
script. The commit is exported with `git archive` and runs in a process of its own, so every `gmmex` import below is of
the released code. Never write the files again to make a test pass: they stand for files that users have.
From schema 0005 on, it needs the pretrained network's weights.
"""

import hashlib
import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from contextlib import redirect_stdout
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

HERE = Path(__file__).resolve().parent
PICTURES = Path("/tmp/pictures")  # a project records where its pictures came from
PROJECT = "project.gmmex"
UNSEEN = "unseen.png"
KEYPOINTS = ["left_eye", "right_eye", "mouth"]
IMPORTED_IMAGES = 8  # two more come with no label file


def scene(seed):
    """Return a picture of a face and a window, the face's box and keypoints, and the window's box."""
    random = np.random.default_rng(seed)
    ground = Image.fromarray(random.integers(90, 150, (9, 12, 3), np.uint8))
    picture = ground.resize((192, 144), Image.Resampling.BICUBIC)
    draw = ImageDraw.Draw(picture)
    x, y, side = random.integers((6, 6, 54), (30, 70, 66)).tolist()
    face = [x, y, x + side, y + side]
    points = [
        (x + round(across * side), y + round(down * side)) for across, down in ((0.3, 0.35), (0.7, 0.35), (0.5, 0.7))
    ]
    draw.ellipse(face, fill="wheat", outline="black", width=2)
    for (px, py), half_width in zip(points, (4, 4, 12), strict=True):
        draw.ellipse((px - half_width, py - 4, px + half_width, py + 4), fill="black")
    x, y, side = random.integers((104, 6, 44), (130, 80, 54)).tolist()
    window = [x, y, x + side, y + side]
    draw.rectangle(window, fill="navy", outline="white", width=4)
    draw.line((x + side // 2, y, x + side // 2, y + side), fill="white", width=4)
    return picture, face, points, window


def write_pictures_and_labels():
    """Fill PICTURES, with a COCO file that has an occluded keypoint, an absent one, a difficult object and a crowd."""
    images, annotations = [], []

    def annotate(image, category, box, **extra):
        bbox = [box[0], box[1], box[2] - box[0], box[3] - box[1]]
        annotations.append(
            {"id": len(annotations) + 1, "image_id": image, "category_id": category, "bbox": bbox, **extra}
        )

    for number in range(1, IMPORTED_IMAGES + 3):
        picture, face, points, window = scene(number)
        picture.save(PICTURES / f"{number:02}.jpg", quality=80)
        if number <= IMPORTED_IMAGES:
            images.append({"id": number, "file_name": f"{number:02}.jpg"})
            visibility = {2: (2, 1, 2), 3: (2, 2, 0)}.get(number, (2, 2, 2))
            flat = [value for point, seen in zip(points, visibility, strict=True) for value in (*point, seen)]
            annotate(number, 1, face, keypoints=flat)
            annotate(number, 2, window)
    annotate(4, 1, [170, 120, 190, 140], ignore=1)
    annotate(5, 2, [160, 115, 190, 140], iscrowd=1)
    categories = [{"id": 1, "name": "face", "keypoints": KEYPOINTS}, {"id": 2, "name": "window"}]
    (PICTURES / "labels.json").write_text(
        json.dumps({"images": images, "categories": categories, "annotations": annotations})
    )


def gmmex(*arguments):
    """Run a command and return its JSON."""
    from gmmex.cli.main import main

    with redirect_stdout(io.StringIO()) as output:
        main([*map(str, arguments), "--json"])
    return json.loads(output.getvalue())


def edit_labels(schema):
    """Make the edits that a user would make in the window."""
    from gmmex import records
    from gmmex.store import images, labels
    from gmmex.store.project import Project

    with Project(Path(PROJECT)) as project, project.writing() as db:
        moved, deleted = labels.list_objects(db, image_id=1)[0], labels.list_objects(db, image_id=6)[1]
        labels.remove_shapes(db, [moved, deleted])
        _, face, points, _ = scene(9)
        drawn = tuple(records.Keypoint(name, *point) for name, point in zip(KEYPOINTS, points, strict=True))
        x, y = scene(1)[2][0]
        moved = replace(moved, box=tuple(corner + 1.5 for corner in moved.box))
        exemplar = records.ExemplarBox(None, 1, 1, (x - 14, y - 14, x + 14, y + 14))
        labels.add_shapes(db, [moved, records.ObjectBox(None, 9, 1, tuple(face), drawn), exemplar])
        images.update_image(db, 2, **{"finished" if schema >= "0005" else "reviewed": True})
        images.update_image(db, 8, split="test")
        if schema >= "0003":
            from gmmex.store import categories

            x, y = scene(2)[2][1]
            accepted = records.Decision(None, 2, 1, (x - 14, y - 14, x + 14, y + 14), True, True, 15.0)
            labels.add_shapes(db, [accepted, records.Decision(None, 3, 1, (150.5, 100.25, 180, 130), False)])
            window = categories.list_categories(db)[1]
            field = "search_range" if schema >= "0005" else "reach"
            search_range = {field: replace(getattr(window, field), rotations=True, min_size=20.0)}
            categories.put_category(db, replace(window, name="fenêtre", colour="#336699", **search_range))
    if schema >= "0005":
        Image.new("RGB", (64, 48), "grey").save(unwanted := PICTURES / "unwanted.png")
        gmmex("import", PROJECT, unwanted)
        gmmex("remove", PROJECT, unwanted.name)
        unwanted.unlink()


def make_models(schema):
    """Make every kind of model that this schema can hold, and return their names."""
    from gmmex.store import parts
    from gmmex.store.project import Project

    on_hog = ["--features", "hog"] if schema >= "0005" else []
    gmmex("train", PROJECT, "--model", "parts", "--category", "face", "--at-keypoints", 1, *on_hog)
    with Project(Path(PROJECT)) as project, project.writing() as db:
        parts.set_enabled(db, 1, [1], False)
    gmmex("train", PROJECT, "--model", "lda", "--method", "mlda")
    names = ["parts", "lda"]
    if schema >= "0002":
        gmmex("train", PROJECT, "--model", "all", "--detector", "--parts", 3, *on_hog)
        names += ["all"]
    if "0002" <= schema < "0005":
        gmmex(
            "train",
            PROJECT,
            "--model",
            "who",
            "--category",
            "face",
            "--detector-method",
            "who",
            "--parts",
            1,
            "--detector",
        )
        names += ["who"]
    if schema >= "0003":
        gmmex("propose", PROJECT, "--model", "all")
        gmmex("find", PROJECT, "--image", "01.jpg", "--box", *scene(1)[1], "--category", "face", "--model", "found")
        names += ["found"]
    if schema >= "0005":
        gmmex("train", PROJECT, "--model", "network", "--detector", "--parts", 1)
        gmmex("train", PROJECT, "--model", "patches", "--category", "fenêtre", "--parts", 1, "--features", "pretrained")
        names += ["network", "patches"]
    for name in names:
        gmmex("export", PROJECT, f"{name}.npz", "--model", name)
    if schema >= "0004":
        gmmex("import", PROJECT, "lda.npz", "--model", "imported")
    return names


def digest(array):
    return hashlib.sha256(np.ascontiguousarray(array).tobytes()).hexdigest()[:16]


def part_record(part):
    """Return what a stored part holds, with its large arrays as digests. The test calls this on today's parts."""
    numbers = ("mean_response", "deviation", "extent", "smallest_cell", "image_size", "margin", "objective", "status")
    return {name: getattr(part, name) for name in numbers} | {
        "weights": digest(part.weights),
        "picture": digest(part.picture),
        "positives": digest(part.positives.array),
        "anchor": part.anchor and list(vars(part.anchor).values()),
        "search_steps": len(part.search),
        "features": getattr(part, "features", "hog"),
    }


def project_record(schema):
    """Return all that the released code reads from the project."""
    from gmmex.store import images, labels, models, parts
    from gmmex.store.project import Project

    readers = {"images": images.list_images, "objects": labels.list_objects, "exemplars": labels.list_exemplars}
    if schema >= "0003":
        from gmmex.store.categories import list_categories

        readers |= {
            "categories": list_categories,
            "decisions": labels.list_decisions,
            "proposals": labels.list_proposals,
        }
    else:
        readers |= {"categories": labels.list_categories}
    if schema >= "0005":
        from gmmex.store.removal import list_removed_images

        readers |= {"removed_images": list_removed_images}
    with Project(Path(PROJECT)) as project, project.reading() as db:
        record = {kind: list(map(asdict, read(db))) for kind, read in readers.items()}
        record["models"] = [
            asdict(model)
            | {
                "category": model.category.id,
                "parts": list(map(part_record, parts.list_parts(db, model.id))),
                "disabled": sorted(parts.disabled_parts(db, model.id)),
                "arrays": {name: digest(array) for name, array in parts.get_arrays(db, model.id).items()},
            }
            for model in models.list_models(db)
        ]
    return record


def results_of(name, top=2):
    """Return what a model file finds in the unseen picture. The test calls this with today's code."""
    import gmmex_core as gm

    model = gm.load_model(name)
    picture = np.asarray(Image.open(Path(name).with_name(UNSEEN)))
    results = [
        {"category": getattr(hit, "category", None) or model.category, "box": list(hit.box), "score": hit.score}
        for hit in model.detect(picture, top, 0.3)
    ]
    for member in getattr(model, "models", [model]):
        if member.locator:
            placed = member.keypoints(picture, tuple(scene(0)[1]))
            results += [
                {"category": key, "box": [point.x, point.y], "score": point.confidence} for key, point in placed.items()
            ]
    return results


def write_with_released_code():
    """Write the files and their record into the current folder."""
    from gmmex.store import schema

    assert Path(schema.__file__).is_relative_to(Path.cwd().parent), "this is not the released code"
    gmmex("import", PROJECT, PICTURES)
    edit_labels(schema.REVISION)
    scene(0)[0].save(UNSEEN)
    names = make_models(schema.REVISION)
    record = {"schema": schema.REVISION, **project_record(schema.REVISION)}
    record["results"] = {name: results_of(f"{name}.npz") for name in names}
    if schema.REVISION >= "0005":
        import gmmex_core as gm

        loaded = {name: gm.load_model(f"{name}.npz").models for name in names}
        record["need_network"] = [name for name in names if any(member.needs_network for member in loaded[name])]
    lines = (f" {json.dumps(key)}: {json.dumps(value, default=sorted)}" for key, value in record.items())
    Path("../record.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


def without_owner(member):
    return member.replace(deep=False, uid=0, gid=0, uname="", gname="", mtime=0)


def write_files(commit):
    PICTURES.mkdir()
    try:
        write_pictures_and_labels()
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name).resolve()
            source = subprocess.check_output(["git", "archive", commit], cwd=HERE.parents[1])
            subprocess.run(["tar", "-x"], input=source, cwd=folder, check=True)
            (written := folder / "written").mkdir()
            packages = os.pathsep.join(str(folder / package) for package in (".", "app", "resources"))
            environment = os.environ | {"PYTHONPATH": packages, "GMMEX_CACHE_DIR": str(folder / "cache")}
            subprocess.run(
                [sys.executable, HERE / "write_files.py", "--released"], cwd=written, env=environment, check=True
            )
            shutil.copytree(PICTURES, written / "pictures")
            with tarfile.open(HERE / f"{commit}.tar.xz", "w:xz") as archive:
                for path in sorted(written.iterdir()):
                    archive.add(path, path.name, filter=without_owner)
            shutil.copy(folder / "record.json", HERE / f"{commit}.json")
    finally:
        shutil.rmtree(PICTURES)


if __name__ == "__main__":
    if sys.argv[1] == "--released":
        write_with_released_code()
    else:
        write_files(sys.argv[1])
