import json
import re
import signal
import time
from itertools import count

import pytest

from kgstar import KgstarError, Workspace
from kgstar.storage import Storage
from tests.faults.support import killed_after_two_fifths, killed_at_checkpoint, run, short_of_space, signalled, started
from tests.graphs import QUICK

LIGHT = {
    "ingest": ["ingest", "more.ttls"],
    "export": ["export", "-o", "export.nq"],
    "query": ["query", "ASK {}"],
    "review": ["review", "--accept", ":p10", ":livesIn", ":town1"],
}
RETRAIN = ["complete", "--seed", 1]


def seen(folder):
    """All that a user can see of a folder, part by part."""
    workspace = Workspace(folder / "kgstar-workspace")

    def attempt(read):
        try:
            return read().to_json()
        except KgstarError as error:
            assert "has changed since" in str(error)
            return "stale"

    return {
        "statements": attempt(workspace.statements),
        "model": attempt(lambda: workspace.predict(":p10", ":livesIn")),
        "proposals": attempt(workspace.proposals),
        "decisions": workspace.info()["decisions"],
        **{name: (folder / name).read_bytes() for name in ("export.nq", "predictions.ttls")},
    }


def before_and_after(copy, arguments):
    folder = copy()
    before = seen(folder)
    code, said = run(folder, arguments)
    assert code == 0, said
    return before, seen(folder)


@pytest.mark.parametrize("verb", LIGHT)
def test_a_kill_or_ctrl_c_at_any_change_leaves_all_as_before_or_as_after(copy, verb):
    states = before_and_after(copy, LIGHT[verb])
    for moment in count():
        number, folder = signal.SIGINT if moment % 3 == 2 else signal.SIGKILL, copy()
        code, said = run(folder, LIGHT[verb], signalled, number, moment)
        assert seen(folder) in states
        assert "Traceback" not in said
        if code == 0:
            break
    assert moment > 2


def test_a_completion_that_is_killed_again_and_again_ends_as_one_that_is_not(copy):
    """It is three steps, each whole: the model, the proposals and their file."""
    before, after = before_and_after(copy, RETRAIN)
    assert before["model"] != after["model"]
    folder, kills = copy(), 0
    while run(folder, RETRAIN, signalled, signal.SIGKILL, 25 + 3 * kills)[0]:
        kills += 1
        assert all(part in (before[name], after[name]) for name, part in seen(folder).items())
    assert kills > 2
    assert seen(folder) == after
    run(folder, LIGHT["query"])  # any write sweeps up
    assert len(list(folder.glob("*/kgstar-stages/*"))) == len(Workspace(folder / "kgstar-workspace")._storage.stages())


def test_a_kill_from_outside_while_a_query_store_is_built_loses_no_row(copy):
    query = "SELECT (COUNT(*) AS ?n) { ?s ?p ?o }"
    rows = Workspace(copy() / "kgstar-workspace").query(query)["n"][0]
    for delay in range(0, 60, 10):
        folder = copy()
        stages = set(folder.glob("*/kgstar-stages/*"))
        process = started(folder, ["query", query])
        while process.is_alive() and set(folder.glob("*/kgstar-stages/*")) == stages:
            time.sleep(0.001)
        time.sleep(delay / 1000)
        process.kill()
        process.join()
        assert Workspace(folder / "kgstar-workspace").query(query)["n"][0] == rows


@pytest.mark.parametrize("arguments", [*LIGHT.values(), RETRAIN], ids=lambda arguments: arguments[0])
def test_a_full_disk_is_named_and_changes_nothing(copy, arguments):
    before = seen(copy())
    for size in (600, 3000):
        code, said = run(folder := copy(), arguments, short_of_space, size)
        assert (code, "Traceback" in said) == (1, False)
        assert "Error: Cannot" in said
        assert seen(folder) == before
        assert not list(folder.glob("**/.kgstar-*"))


def test_training_resumes_from_its_checkpoint_to_the_same_numbers(copy):
    arguments = ["train", *QUICK, "--seed", 2]
    before, after = before_and_after(copy, arguments)
    folder = copy()
    assert run(folder, arguments, killed_at_checkpoint)[0] == -signal.SIGKILL
    assert seen(folder) == before
    _, said = run(folder, arguments)
    assert "Resuming" in said
    assert "part 1 of 2" not in said
    assert seen(folder) == after


def test_a_killed_check_resumes_and_its_result_is_kept_until_it_is_damaged_or_stale(copy):
    def trained_fifths(said):
        return set(re.findall(r"for fifth (\d)", said))

    arguments, folder = ["check", "--json", "--epochs", 4], copy()
    assert run(folder, arguments, killed_after_two_fifths)[0] == -signal.SIGKILL
    _, resumed = run(folder, arguments)
    assert trained_fifths(resumed) == set("345")
    _, again = run(folder, arguments)
    assert not trained_fifths(again)
    (kept,) = folder.glob("*/kgstar-stages/*/check.safetensors")
    kept.write_bytes(kept.read_bytes()[:-1])
    _, anew = run(folder, arguments)
    assert trained_fifths(anew) == set("12345")
    assert len(json.loads(again)) == 100
    assert resumed.endswith(again) and anew.endswith(again)
    run(folder, LIGHT["ingest"])
    assert Workspace(folder / "kgstar-workspace").info()["stages"]["check"] == "stale"


def test_commands_side_by_side_lose_nothing(copy):
    folder = copy()
    (folder / "most.ttls").write_text("<a:x> <a:y> <a:z> .")
    commands = [LIGHT["ingest"], ["ingest", "most.ttls"], ["review", "--reject", *LIGHT["review"][2:]]]
    statements = len(Workspace(folder / "kgstar-workspace").statements())
    processes = [started(folder, arguments) for arguments in (*commands, ["train", *QUICK], ["train", *QUICK])]
    for process in processes:
        process.join()
    workspace = Workspace(folder / "kgstar-workspace")
    assert len(workspace.statements()) == statements + 10
    assert workspace.info()["decisions"]["rejected"] == 1
    assert len(workspace.complete()) > 10


@pytest.mark.parametrize("moment", range(3))
def test_a_decision_is_recorded_though_an_ingest_replaces_what_it_is_loading(copy, monkeypatch, moment):
    folder, load, loads = copy(), Storage.load, count()
    workspace = Workspace(folder / "kgstar-workspace")

    def load_after_an_ingest(storage, stage, loader):
        if next(loads) == moment:
            Workspace(workspace.path).ingest(folder / "more.ttls")
        return load(storage, stage, loader)

    monkeypatch.setattr(Storage, "load", load_after_an_ingest)
    changed = workspace.reject(":p10", ":livesIn", ":town1")
    assert changed["verdict"].tolist() == ["rejected"]
    assert changed["confidence"].isna().all()  # the proposals went with the earlier graph
    assert workspace.info()["decisions"]["rejected"] == 1
