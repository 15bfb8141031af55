import json
import tarfile
from pathlib import Path

import pytest

from kgstar import Workspace
from kgstar.storage import FORMAT
from tests.formats.make import shown


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_a_workspace_of_each_released_format_opens_whole(number, tmp_path):
    stem = Path(__file__).with_name(f"format{number}")
    with tarfile.open(stem.with_suffix(".tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    (exact, confidences), found = (
        json.loads(stem.with_suffix(".json").read_text()),
        shown(Workspace(tmp_path / "workspace")),
    )
    assert len(exact["proposals"]) > 5
    assert found[0] == exact
    assert found[1] == pytest.approx(confidences, abs=0.02)
