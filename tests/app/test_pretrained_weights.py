"""Getting the network's weights: from the hub, from a folder, or not at all."""

import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from gmmex_core.features.pretrained import weights as files

QUERY = "--image", "composite-01.jpg", "--box", 420, 25, 550, 145, "--top", 3


@pytest.fixture
def nowhere(tmp_path, monkeypatch):
    monkeypatch.setenv("GMMEX_WEIGHTS_DIR", str(folder := tmp_path / "weights"))
    return folder


def test_with_no_network_find_says_so_in_one_line_and_works_on_hog(gmmex, sample, nowhere, capsys):
    from gmmex.cli.main import main

    assert gmmex("find", sample, *QUERY)["features"] == "hog"
    main(["find", str(sample), *map(str, QUERY[:-2]), "--min-score", "9"])
    (line,) = capsys.readouterr().err.splitlines()
    assert "could not be fetched" in line and "HOG" in line
    assert "could not be fetched" in gmmex("find", sample, *QUERY, "--features", "pretrained", fails=True)


def test_weights_are_taken_from_a_folder_and_damaged_ones_are_never_used(gmmex, weights_folder, nowhere, tmp_path):
    (source := tmp_path / "stick").mkdir()
    assert "holds no intact" in gmmex("weights", "--from", source, fails=True)
    shutil.copy(Path(weights_folder) / files.weights_path().name, source / "model.safetensors")
    assert gmmex("weights", "--from", source)["files"] == [str(files.weights_path())]
    with files.weights_path().open("r+b") as file:
        file.write(b"spoilt")
    with pytest.raises(files.WeightsUnavailable, match="damaged"):
        files.read_weights()
    assert not files.has_weights()


def test_a_broken_download_is_not_kept_and_the_request_names_no_user(nowhere, tmp_path):
    headers = []

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            headers.append(self.headers)
            self.send_response(200)
            for name, value in {"X-Repo-Commit": files.REVISION, "ETag": files.SHA256, "Content-Length": 1000}.items():
                self.send_header(name, str(value))
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(bytes(1000))

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever).start()
        environment = {name: value for name, value in os.environ.items() if "proxy" not in name.lower()} | {
            "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
            "HF_HUB_OFFLINE": "0",
            "HF_HOME": str(tmp_path / "hub"),
            "HF_TOKEN": "secret",
        }
        done = subprocess.run(
            [sys.executable, "-m", "gmmex", "weights"], env=environment, capture_output=True, text=True
        )
        hub.shutdown()
    assert done.returncode == 1 and "damaged" in done.stderr and not list(nowhere.iterdir())
    assert headers and all("authorization" not in sent and sent["user-agent"] == "gmmex" for sent in headers)
