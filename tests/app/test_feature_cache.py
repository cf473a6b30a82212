"""What the feature cache keeps, and what it writes once it is full."""

import os
import random
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from gmmex.workflows.cache import DiskCache
from tests.support import write, write_image

ENTRY = np.arange(1000).astype(np.uint8)
CAP = 20 * ENTRY.nbytes


def collection(prefix, count):
    return [f"{prefix}{number}" for number in range(count)]


def search(cache, names):
    """One pass over a collection, on a new thread as in a real search. Returns how many entries were found."""

    def is_found(name):
        found = cache.read(name, len(ENTRY)) is not None
        if not found:
            cache.write(name, ENTRY)
        return found

    with ThreadPoolExecutor(1) as pool:
        return sum(pool.map(is_found, names))


def entries(folder):
    """Each entry's name and size, with its inode, which changes if it is written again."""
    return {path.stem: (path.stat().st_size, path.stat().st_ino) for path in folder.glob("*.hog")}


def size_of(folder):
    return sum(path.stat().st_size for path in folder.iterdir())


def test_an_entry_serves_any_prefix_and_can_grow(tmp_path):
    cache = DiskCache(tmp_path, CAP)
    cache.write("a", ENTRY[:700])
    np.testing.assert_array_equal(cache.read("a", 600), ENTRY[:600])
    assert cache.read("a", 701) is None and cache.read("b", 1) is None
    cache.write("a", ENTRY)
    np.testing.assert_array_equal(cache.read("a", 1000), ENTRY)


def test_a_collection_five_times_the_cap_never_displaces_itself_in_any_order(tmp_path):
    names, shuffler = collection("a", 100), random.Random(0)
    search(DiskCache(tmp_path, CAP), names)
    kept = entries(tmp_path)
    for _ in range(6):
        assert search(DiskCache(tmp_path, CAP), names) == 20
        assert entries(tmp_path) == kept and size_of(tmp_path) == CAP
        shuffler.shuffle(names)


def test_asking_for_each_entry_several_times_in_a_row_displaces_nothing(tmp_path):
    cache, names = DiskCache(tmp_path, CAP), [name for name in collection("a", 100) for _ in range(4)]
    assert search(cache, names) == 300
    assert set(entries(tmp_path)) == set(collection("a", 20))


def test_another_collection_takes_over_on_its_third_pass_and_other_files_stay(tmp_path):
    cache, other_file = DiskCache(tmp_path, CAP), write(tmp_path / "notes.txt", "")
    search(cache, collection("a", 100))
    assert [search(cache, collection("b", 15)) for _ in range(4)] == [0, 0, 0, 15]
    assert size_of(tmp_path) == CAP and other_file.exists()


def test_two_collections_that_take_turns_do_not_displace_each_other(tmp_path):
    cache = DiskCache(tmp_path, CAP)
    for _ in range(4):
        for prefix in "aabb":  # Find makes two passes
            search(cache, collection(prefix, 30))
    assert set(entries(tmp_path)) == set(collection("a", 20))


def test_what_has_not_been_used_for_a_day_gives_way_at_once(tmp_path):
    search(DiskCache(tmp_path, CAP), collection("a", 100))
    two_days_ago = time.time() - 2 * 24 * 3600
    for path in tmp_path.iterdir():
        os.utime(path, (two_days_ago, two_days_ago))
    search(DiskCache(tmp_path, CAP), collection("b", 20))
    assert {path.stem for path in tmp_path.iterdir()} == set(collection("b", 20))


def test_a_full_cache_whose_folder_is_deleted_fills_again(tmp_path):
    cache, names = DiskCache(tmp_path / "features", CAP), collection("a", 20)
    search(cache, collection("b", 30))
    shutil.rmtree(tmp_path / "features")
    time.sleep(1.1)
    assert [search(cache, names) for _ in range(2)] == [0, 20]


WRITER = """
import sys, time, pathlib, numpy as np
from gmmex.workflows.cache import DiskCache
cache = DiskCache(pathlib.Path(sys.argv[1]), 160_000)
cache.write(f"{sys.argv[2]}-first", np.zeros(1000, np.uint8))
print(flush=True)
input()
for number in range(400):
    cache.write(f"{sys.argv[2]}{number}", np.zeros(1000, np.uint8))
"""


def test_processes_that_share_the_folder_keep_close_to_one_cap(tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    writers = [subprocess.Popen([sys.executable, "-c", WRITER, tmp_path, name], **pipes) for name in "abc"]
    for writer in writers:
        writer.stdout.readline()  # each has seen a nearly empty folder
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda writer: writer.communicate(b"\n"), writers))
    assert [writer.returncode for writer in writers] == [0, 0, 0]
    assert 160_000 <= size_of(tmp_path) <= 160_000 + 3 * 11_000


def test_a_repeated_find_in_a_large_collection_writes_no_features_and_finds_the_same(gmmex, tmp_path, monkeypatch):
    for number in range(24):
        write_image(tmp_path / "photos" / f"{number}.jpg", 200, 150, seed=number)
    gmmex("import", tmp_path / "p.gmmex", tmp_path / "photos")

    def find(folder, megabytes):
        monkeypatch.setenv("GMMEX_CACHE_DIR", str(tmp_path / folder))
        monkeypatch.setenv("GMMEX_CACHE_MB", str(megabytes))
        found = gmmex("find", tmp_path / "p.gmmex", "--image", "0.jpg", "--box", 50, 50, 90, 90)
        return found["matches"], entries(tmp_path / folder / "features")

    matches, _ = find("roomy", 1000)
    assert size_of(tmp_path / "roomy" / "features") > 5 << 20
    _, kept = find("small", 1)
    for _ in range(2):
        assert find("small", 1) == (matches, kept)
    assert 1 << 19 < size_of(tmp_path / "small" / "features") <= 1 << 20
