"""Writes are all or nothing, and damage is named."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from kgstar import KgstarError
from kgstar.drafts import replacing
from kgstar.graph.files import load_encoding, load_names
from kgstar.storage import Storage


def put(storage, name, text):
    with storage.transaction() as changes:
        (changes.add(name, text) / "file").write_text(text)


def stored(storage):
    return {name: (storage.folder(stage) / "file").read_text() for name, stage in storage.stages().items()}


def test_a_failed_write_leaves_nothing(tmp_path):
    put(storage := Storage(tmp_path), "a", "old")
    before = set(tmp_path.rglob("*"))
    with pytest.raises(KeyboardInterrupt), storage.transaction() as changes:
        (changes.add("a", "new") / "file").write_text("new")
        raise KeyboardInterrupt
    assert (stored(storage), set(tmp_path.rglob("*"))) == ({"a": "old"}, before)


def test_a_killed_write_is_swept_by_the_next(tmp_path):
    put(storage := Storage(tmp_path), "a", "old")
    script = """import os, pathlib, sys, kgstar.storage
with kgstar.storage.Storage(pathlib.Path(sys.argv[1])).transaction() as changes:
    changes.add("a", "new")
    os._exit(9)"""
    assert subprocess.run([sys.executable, "-c", script, tmp_path]).returncode == 9
    put(storage, "b", "more")
    assert stored(storage) == {"a": "old", "b": "more"}
    assert len(list((tmp_path / "kgstar-stages").iterdir())) == 2


def test_writers_wait_for_each_other(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda name: put(Storage(tmp_path), name, name), "abcd"))
    assert stored(Storage(tmp_path)) == {name: name for name in "abcd"}


def test_a_reader_is_told_when_its_stage_was_replaced(tmp_path):
    put(storage := Storage(tmp_path), "a", "old")
    stage = storage.stages()["a"]
    put(storage, "a", "new")
    with pytest.raises(KgstarError, match="Run this one again"):
        storage.load(stage, lambda folder: (folder / "file").read_text())


@pytest.mark.parametrize(
    ("manifest", "message"),
    [
        ('{"format": 99}', "has format 99"),
        ('{"format": 1, "sta', "is damaged"),
        ('{"format": 1, "stages": {"a": {"folder": "..", "made_from": "", "notes": {}, "files": {}}}}', "is damaged"),
    ],
)
def test_unreadable_manifest(tmp_path, manifest, message):
    (tmp_path / "kgstar.json").write_text(manifest)
    with pytest.raises(KgstarError, match=f"kgstar.json {message}"):
        Storage(tmp_path).stages()


def test_each_cut_file_of_the_graph_is_noticed(ingest, workspace):
    ingest(":a :p :b {| :k 1 |} .")
    storage, stage = workspace._storage, workspace._graph_stage()
    for path in storage.folder(stage).iterdir():
        whole = path.read_bytes()
        path.write_bytes(whole[: len(whole) // 2])
        with pytest.raises(KgstarError, match="is damaged"):
            storage.load(stage, lambda folder: (load_names(folder), load_encoding(folder)))
        path.write_bytes(whole)


def test_a_file_is_replaced_only_by_a_whole_one(tmp_path):
    (target := tmp_path / "out").write_text("old")
    with pytest.raises(KgstarError, match="out: full"), replacing(target) as draft:
        draft.write_text("half")
        raise OSError("full")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
