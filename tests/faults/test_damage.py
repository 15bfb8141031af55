import json
import re
import zlib
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file, save_file

from kgstar import KgstarError, Workspace
from kgstar.completion import memory
from kgstar.training.settings import Shape, default_settings


def flip(path):
    data = bytearray(path.read_bytes())
    data[len(data) * 3 // 4] ^= 4
    path.write_bytes(data)


def use(folder):
    workspace = Workspace(folder / "kgstar-workspace")
    explained = workspace.explain(":p10", ":livesIn", ":town1")
    return workspace.predict(":p10", ":livesIn").to_json(), explained.to_json(), workspace.proposals().to_json()


def folder_of(folder, ending):
    storage = Workspace(folder / "kgstar-workspace")._storage
    return next(storage.folder(stage) for name, stage in storage.stages().items() if ending in name)


@pytest.mark.parametrize(
    ("stage", "file"),
    [
        ("graph", "encoding.safetensors"),
        ("model:", "ranker.safetensors"),
        (":embedding:shrinke:1", "embedding.safetensors"),
        (":search:", "finders.safetensors"),
        ("proposals", "proposals.parquet"),
    ],
)
def test_one_flipped_bit_is_named_and_then_mended(copy, stage, file):
    folder = copy()
    whole = use(folder)
    if stage == "graph":
        path = Workspace(folder / "kgstar-workspace")
        flip(path := path._storage.folder(path._graph_stage()) / file)
    else:
        flip(path := folder_of(folder, stage) / file)
    with pytest.raises(KgstarError, match=f"{path} is damaged"):
        use(folder)
    Workspace(folder / "kgstar-workspace").complete(folder / "graph.ttls")
    assert use(folder) == whole


@pytest.mark.parametrize("pattern", ["MANIFEST*", "*.sst"])
def test_a_damaged_query_store_is_built_again(copy, caplog, pattern):
    folder, query = copy(), "SELECT * { ?s ?p ?o } ORDER BY ?s ?p ?o"
    rows = len(Workspace(folder / "kgstar-workspace").query(query))
    moved = folder.rename(folder.with_name("moved"))  # so that no worker has it open
    for path in folder_of(moved, "sparql").glob(pattern):
        path.write_bytes(path.read_bytes()[:-40])
    assert len(Workspace(moved / "kgstar-workspace").query(query)) == rows
    assert "is damaged" in caplog.text


@pytest.mark.parametrize(
    ("stage", "file", "array", "change"),
    [
        ("graph", "encoding.safetensors", "facts.triples", lambda ids: ids + 10**6),
        ("graph", "encoding.safetensors", "facts.offsets", lambda ids: ids * 1000),
        ("model:shrinke", "ranker.safetensors", "rules.bodies", np.ones_like),
    ],
)
def test_numbers_that_a_kernel_would_trust_are_refused_even_with_right_checksums(copy, stage, file, array, change):
    root = copy() / "kgstar-workspace"
    manifest = json.loads((root / "kgstar.json").read_text())
    path = root / "kgstar-stages" / manifest["stages"][stage]["folder"] / file
    arrays = load_file(path)
    save_file(arrays | {array: change(arrays[array])}, path)
    manifest["stages"][stage]["files"][file] = zlib.crc32(path.read_bytes())
    (root / "kgstar.json").write_text(json.dumps(manifest))
    with pytest.raises(KgstarError, match="is damaged"):
        Workspace(root).predict(":p10", ":livesIn")


def test_a_workspace_holds_only_formats_without_code(original):
    suffixes = {path.suffix for path in (original / "kgstar-workspace").rglob("*") if path.is_file()}
    assert suffixes - {".lock"} == {".json", ".parquet", ".safetensors"}


def test_a_job_too_large_for_its_container_is_told_what_to_change(copy, tmp_path, monkeypatch, caplog):
    (tmp_path / "memory.max").write_text(f"{int(memory.LIBRARIES / 0.89)}\n")
    monkeypatch.setattr(memory, "_CONTAINER_LIMITS", [tmp_path / "memory.max"])
    workspace = Workspace(copy() / "kgstar-workspace")
    with (
        caplog.at_level("INFO", "kgstar"),
        pytest.raises(KgstarError, match=r"0\.7 GB\. Use --parts 1 --dimension 192"),
    ):
        workspace.train(dimension=4096, parts=32)
    assert "Training" not in caplog.text


def test_a_search_needs_more_memory_than_training_alone(tmp_path, monkeypatch):
    """`complete` peaks at 12 GB on a graph of this shape."""
    shape = Shape(facts=10_059_248, qualifiers=2_715_451, entities=2_000_738, relations=77)
    settings, cpu = default_settings(shape), torch.device("cpu")
    monkeypatch.setattr(memory, "memory_limit", lambda: 11e9)
    memory.check_memory(shape, [settings], cpu, searching=False)
    with pytest.raises(KgstarError, match=r"about 12\.0 GB") as refusal:
        memory.check_memory(shape, [settings], cpu, searching=True)
    advised = int(re.search(r"--dimension (\d+)", str(refusal.value))[1])
    memory.check_memory(shape, [replace(settings, dimension=advised)], cpu, searching=True)
