import os
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner
from filelock import FileLock
from hypothesis import settings

from examples import make_academy
from kgstar import Workspace
from kgstar.cli.main import main
from tests.threads import use_threads

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """One worker makes the completed example and compiles the kernels, while another runs tests that need neither."""
    untrained = {"reading", "review", "sparql", "writing"}
    items.sort(key=lambda item: ("academy" not in item.fixturenames, item.path.parent.name in untrained))


@pytest.fixture(scope="session", autouse=True)
def one_thread():
    use_threads(1)


@pytest.fixture
def several_threads():
    use_threads(3)
    yield
    use_threads(1)


@pytest.fixture(scope="session")
def shared():
    """Third-party samples and test suites, which are kept beside the checkout and not in it."""
    folder = Path(os.environ.get("KGSTAR_SHARED", Path(__file__).parents[2] / "shared"))
    if not folder.is_dir():
        pytest.skip(f"no shared material at {folder}")
    return folder


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path / "workspace")


@pytest.fixture
def cli(workspace, tmp_path, monkeypatch):
    """Runs a verb on the `workspace` fixture, in a scratch folder. A traceback fails the test."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KGSTAR_WORKSPACE", str(workspace.path))

    def run(*arguments, stdin=None):
        return CliRunner().invoke(main, [str(part) for part in arguments], input=stdin, catch_exceptions=False)

    return run


@pytest.fixture(scope="session")
def academy(tmp_path_factory, worker_id):
    """A folder with the example graph, what it withholds, and in `workspace` its completion under the defaults."""
    own = tmp_path_factory.getbasetemp()
    folder = (own if worker_id == "master" else own.parent) / "academy"  # made once for all workers
    folder.mkdir(exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not (folder / "predictions.ttls").exists():
            make_academy.write(folder)
            Workspace(folder / "workspace").complete(folder / "academy.ttls", output=folder / "predictions.ttls")
    return folder


@pytest.fixture
def completed(academy, workspace):
    """The `workspace` fixture, as a copy of the completed example."""
    shutil.copytree(academy / "workspace", workspace.path)
    return workspace
