"""One labelled object is enough for the window to suggest keypoints."""

import json
import math

from PIL import Image

from tests.core.test_pose_estimator import FACE_BOX, scene


def test_a_box_just_drawn_is_offered_keypoints_after_one_labelled_object(ui, gmmex, weights, tmp_path):
    (turned, expected), (upright, labelled) = scene(120), scene()
    folder, project = tmp_path / "faces", tmp_path / "faces.gmmex"
    folder.mkdir()
    Image.fromarray(turned).save(folder / "a.png")
    Image.fromarray(upright).save(folder / "b.png")
    points = [value for point in labelled.values() for value in (*point, 2)]
    coco = {
        "images": [{"id": 1, "file_name": "b.png"}],
        "categories": [{"id": 1, "name": "face", "keypoints": list(labelled)}],
        "annotations": [{"id": 1, "image_id": 1, "category_id": 1, "bbox": [85, 85, 150, 150], "keypoints": points}],
    }
    (folder / "labels.json").write_text(json.dumps(coco))
    gmmex("import", project, folder)
    gmmex("train", project, "--model", "one", "--parts", 1)

    ui.open(project)
    assert ui.session.image.name == "a.png"
    ui.keys("1", "R")
    ui.drag(*FACE_BOX)
    ui.settle()
    ui.keys("Y")
    (face,) = ui.stored()
    assert {point.name for point in face.keypoints} == set(expected)
    assert max(math.dist((point.x, point.y), expected[point.name]) for point in face.keypoints) < 3
