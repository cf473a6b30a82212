"""The HTML report, and ONNX by command."""

import base64
import io
from html.parser import HTMLParser
from xml.etree import ElementTree

import onnxruntime
from PIL import Image

from tests.support import noise, write_image


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.text += text

    def pictures(self, what):
        return [each["src"] for tag, each in self.tags if tag == "img" and each["alt"] == what]


def test_a_report_holds_its_parts_plots_and_scores_and_needs_no_other_file(gmmex, trained, tmp_path):
    scores = gmmex("report", trained, tmp_path / "r.html")["scores"]
    page = Page(tmp_path / "r.html")
    assert (
        scores["all/cat"]["keypoints"]
        == gmmex("evaluate", trained, "--model", "all/cat", "--task", "keypoints")["score"]
    )
    assert f"{scores['all/cup']['reconstruction']:.3f}" in page.text and "all held out" in page.text
    assert page.text.count("Confusion matrix") == 1 and page.text.count("COCO AP: ") == 3
    assert {"cat → cat", "cup → cup"} <= {each.get("title") for tag, each in page.tags if tag == "td"}
    assert len(page.pictures("exemplar")) == len(page.pictures("filter's picture")) == 48
    assert len(page.pictures("Keypoints")) == len(page.pictures("Margins")) == 2
    for link in (each[key] for _, each in page.tags for key in ("src", "href") if key in each):
        kind, _, body = link.partition(";base64,")
        if not link.startswith("#"):
            read = {"data:image/jpeg": Image.open, "data:image/svg+xml": ElementTree.parse}[kind]
            assert read(io.BytesIO(base64.b64decode(body)))
    assert str(tmp_path) not in page.text
    assert "exists" in gmmex("report", trained, tmp_path / "r.html", fails=True)


def test_text_stays_text_and_a_model_with_nothing_to_score_has_a_report(gmmex, tmp_path):
    project, name = tmp_path / "p.gmmex", "<script>$x$ {{ 7 * 7 }} 药"
    gmmex("import", project, write_image(tmp_path / "a.jpg", 120, 90))
    gmmex("train", project, "--model", name, "--category", "<b>x</b>", "--exemplar", "a.jpg", 10, 10, 70, 70)
    (note,) = gmmex("report", project, tmp_path / "r.html", "--no-photographs")["notes"]
    page = Page(tmp_path / "r.html")
    assert "trained on every image" in note and name in page.text and "<b>x</b>" in page.text
    assert not {"script", "b"} & {tag for tag, _ in page.tags}
    assert page.pictures("filter's picture") and not page.pictures("exemplar")


def test_a_set_is_exported_as_one_graph(gmmex, trained, tmp_path):
    assert gmmex("export", trained, tmp_path / "m.onnx")["parts"] == 48
    responses, boxes = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(None, {"image": noise(100, 80)})
    assert responses.shape == (48, 2, 8, 10) and boxes.shape == (48, 4)
