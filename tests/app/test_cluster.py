"""--scheduler, with real workers that may open no project and no image file."""

import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

from gmmex.workflows.cluster import connection
from gmmex.workflows.sample import scenes
from gmmex_core import load_model
from tests.clusters import LoopbackCluster
from tests.faults.victims import command
from tests.support import write


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with closing(LoopbackCluster(tmp_path_factory.mktemp("cluster"))) as made:
        yield made


@pytest.fixture
def both(gmmex, cluster):
    """Runs a command here, and then on the cluster, which must be seen to work on it."""

    def run(*arguments):
        def tasks():
            return sum(cluster.client.run(lambda dask_worker: dask_worker.state.executed_count).values())

        before, results = tasks(), [gmmex(*arguments, *more) for more in ((), ("--scheduler", cluster.address))]
        assert tasks() > before + 1
        return results

    return run


def test_parts_match_a_local_run_though_a_worker_is_killed(gmmex, cluster, sample, tmp_path):
    train = "train", sample, "--category", "cat", "--parts", 70, "--n-positives", 10, "--model"
    gmmex(*train, "here")
    with ThreadPoolExecutor(1) as pool:
        killed = pool.submit(cluster.kill_a_busy_worker)
        gmmex(*train, "there", "--scheduler", cluster.address)
    assert killed.result() == -9
    cluster.add_workers(1)
    for name in ("here", "there"):
        gmmex("export", sample, tmp_path / f"{name}.npz", "--model", name)
    here, there = (load_model(tmp_path / f"{name}.npz") for name in ("here", "there"))
    for ours, theirs in zip(here.parts, there.parts, strict=True):
        assert theirs.objective == pytest.approx(ours.objective, rel=3e-4)
        np.testing.assert_allclose(theirs.weights, ours.weights, atol=1e-3)
    np.testing.assert_allclose(there.locator.votes, here.locator.votes, atol=1e-3)


def test_a_detector_matches_a_local_one(both, sample):
    here, there = both("train", sample, "--model", "m", "--category", "cup", "--detector", "--parts", 8)
    assert here["detectors"] == there["detectors"]


def test_scans_match_and_a_bad_file_is_named(both, trained, tmp_path, trained_file):
    here, there = both("evaluate", trained, "--model", "all/cat", "--task", "detection")
    assert here == there
    here, there = both("find", trained, "--image", "composite-01.jpg", "--box", 420, 25, 550, 145, "--top", 20)
    assert here["matches"] == there["matches"]
    write(tmp_path / "pictures/cut.jpg", b"\xff\xd8\xff")
    scenes.scene(50)[0].save(tmp_path / "pictures/é scene.png")
    here, there = both("detect", trained_file.with_name("all.npz"), tmp_path / "pictures")
    assert here == there and there["detections"] and there["skipped"][0]["file"] == "cut.jpg"


def test_workers_are_free_again_soon_after_a_command_is_killed(cluster, sample):
    options = "--model", "m", "--category", "cup", "--parts", 64, "--seed", 3, "--scheduler", cluster.address
    with subprocess.Popen(command("train", sample, *options)) as process:
        cluster.busy_worker()
        process.kill()
    for address in cluster.client.nthreads():
        assert cluster.client.submit(len, "free", workers=[address], pure=False).result(60) == 4


def test_a_cluster_that_is_not_there_has_no_workers_or_goes_away(gmmex, sample, tmp_path, monkeypatch):
    monkeypatch.setattr(connection, "SCHEDULER_TIMEOUT", 1)
    train = "train", sample, "--model", "m", "--scheduler"
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        assert "No Dask scheduler" in gmmex(*train, f"127.0.0.1:{unused.getsockname()[1]}", fails=True)
    with closing(LoopbackCluster(tmp_path, 0)) as empty, ThreadPoolExecutor(1) as pool:
        with monkeypatch.context() as patch:
            patch.setattr(connection, "NO_WORKER_TIMEOUT", 0)
            assert "no worker" in gmmex(*train, empty.address, fails=True)
        empty.add_workers(1)
        pool.submit(lambda: (empty.kill_a_busy_worker(), empty.scheduler.kill()))
        for address, told in ((empty.address, "was lost"), (f"{empty.address}x", "No Dask scheduler")):
            (line,) = subprocess.run(command(*train, address), capture_output=True, text=True).stderr.splitlines()
            assert told in line
    assert gmmex("info", sample)["models"] == []
