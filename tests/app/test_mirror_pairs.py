"""Mirror pairs that a label file gave are used in training, whatever the keypoints are called."""

import numpy as np

import gmmex_core as gm
from gmmex_core.geometry import boxes
from tests.support import cat_scenes, encoded, write


def test_flip_idx_tells_training_which_keypoints_trade_places(gmmex, cats, tmp_path):
    pictures, objects = cats
    height, width, _ = pictures[0].shape
    rows = [[] for _ in pictures]
    for image, box, points in objects:
        values = np.r_[boxes.centre(box), boxes.extent(box), points["nose"], points["left_eye"], points["right_eye"]]
        rows[image].append(" ".join(map(str, [0, *(values / ([width, height] * 5)).tolist()])))
    for image, picture in enumerate(pictures):
        write(tmp_path / f"set/images/{image}.jpg", encoded(picture, "JPEG"))
        write(tmp_path / f"set/labels/{image}.txt", "\n".join(rows[image]))
    write(tmp_path / "set/data.yaml", "train: images\nnames: [cat]\nkpt_shape: [3, 2]\nflip_idx: [0, 2, 1]\n")
    gmmex("import", project := tmp_path / "p.gmmex", tmp_path / "set/data.yaml")
    gmmex("train", project, "--model", "m", "--at-keypoints", 3)
    gmmex("export", project, tmp_path / "m.npz")
    model = gm.load_model(tmp_path / "m.npz")
    assert model.locator.twins.tolist() == [0, 2, 1]
    pictures, objects = cat_scenes(range(44, 52))
    for image, box, points in objects:
        nose = model.keypoints(pictures[image], box)[model.locator.names[0]]
        assert np.hypot(nose.x - points["nose"][0], nose.y - points["nose"][1]) < 0.1 * boxes.size(box)
