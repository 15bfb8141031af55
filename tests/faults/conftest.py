import shutil

import pytest

from kgstar import Workspace
from tests.graphs import staff


@pytest.fixture(scope="session")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("original")
    (folder / "graph.ttls").write_text(staff(0, 200))
    (folder / "more.ttls").write_text(staff(200, 205))
    (folder / "export.nq").write_text("an earlier export")
    Workspace(folder / "kgstar-workspace").complete(
        folder / "graph.ttls", output=folder / "predictions.ttls", epochs=12, dimension=16, parts=2
    )
    return folder


@pytest.fixture
def copy(original, tmp_path):
    """Gives a new copy of a folder with a completed workspace, each time in the same place."""

    def make():
        shutil.rmtree(tmp_path / "copy", ignore_errors=True)
        return shutil.copytree(original, tmp_path / "copy")

    return make
