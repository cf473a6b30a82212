"""The window and commands on one project, each in a process of its own."""

import os
import shutil
import subprocess
import sys
import time

from tests.faults.victims import WINDOW, assert_sound, command
from tests.support import write_image


def test_commands_work_while_the_window_edits_and_no_write_is_lost(gmmex, sample, tmp_path):
    for number in range(30):
        write_image(tmp_path / f"pictures/{number}.jpg", seed=number)
    with subprocess.Popen([sys.executable, "-c", WINDOW, sample, "--keep"], stdout=subprocess.PIPE) as window:
        first = window.stdout.readline()
        jobs = [("import", sample, tmp_path / "pictures"), ("train", sample, "--model", "m", "--method", "elda")]
        running = [subprocess.Popen(command(*each), stdout=subprocess.DEVNULL) for each in jobs]
        assert [each.wait(200) for each in running] == [0, 0] and window.poll() is None
        window.kill()
        edits = int((first + window.stdout.read()).split()[-1])
    told = gmmex("info", sample)
    assert (told["images"], told["models"]) == (90, ["m"]) and told["objects"] - 121 in (2 * edits, 2 * edits + 2)
    assert gmmex("info", shutil.copy(sample, tmp_path / "copy.gmmex")) == told


def test_commands_that_create_one_project_at_once_all_reach_it(gmmex, tmp_path):
    files = [write_image(tmp_path / f"{number}.jpg", seed=number) for number in range(3)]
    running = [
        subprocess.Popen(command("import", tmp_path / "p.gmmex", file), stdout=subprocess.DEVNULL) for file in files
    ]
    assert [each.wait(200) for each in running] == [0, 0, 0]
    assert_sound(tmp_path / "p.gmmex")
    assert gmmex("info", tmp_path / "p.gmmex")["images"] == 3


def test_a_window_that_is_told_to_end_closes_its_project(sample, tmp_path_factory):
    settings = tmp_path_factory.mktemp("settings")
    variables = os.environ | {"QT_QPA_PLATFORM": "offscreen", "XDG_CONFIG_HOME": str(settings)}
    with subprocess.Popen(command(sample), env=variables) as window:
        while not any(settings.rglob("*.conf")):  # which lists the recent projects
            assert window.poll() is None
            time.sleep(0.05)
        window.terminate()
    assert window.returncode == 143 and list(sample.parent.iterdir()) == [sample]
