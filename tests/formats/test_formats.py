import json
import tarfile
from pathlib import Path

import pytest

from kgstar import Workspace
from kgstar.storage import FORMAT
from tests.formats.make import shown


def frozen(number, folder):
    with tarfile.open(Path(__file__).with_name(f"format{number}.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    return Workspace(folder / "workspace")


def test_a_stored_model_names_a_rule_though_peers_say_the_same(tmp_path):
    best = frozen(1, tmp_path).explain(":p30", ":livesIn", ":town3").iloc[0]
    assert best["text"].startswith("the path :worksIn gives :livesIn in 117 of 117 cases")
    assert best["effect"] > 1


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_a_workspace_of_each_released_format_opens_whole(number, tmp_path):
    exact, confidences = json.loads(Path(__file__).with_name(f"format{number}.json").read_text())
    found = shown(frozen(number, tmp_path))
    assert len(exact["proposals"]) > 5
    assert found[0] == exact
    assert found[1] == pytest.approx(confidences, abs=0.02)
