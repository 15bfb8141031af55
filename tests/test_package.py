import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from kgstar.cli.main import VERBS
from tests.graphs import QUICK, staff

ROOT = Path(__file__).parents[1]
HEAVY = {"torch", "numba", "numpy", "pandas", "pyarrow", "rdflib", "pyoxigraph"}


def imported_by(*arguments):
    script = (
        "import sys; from kgstar.cli.main import main; main(sys.argv[1:], standalone_mode=False); print(*sys.modules)"
    )
    return set(
        subprocess.check_output([sys.executable, "-c", script, *map(str, arguments)], text=True)
        .splitlines()[-1]
        .split()
    )


def test_help_cuts_no_summary_short(cli):
    assert "..." not in cli("--help").stdout.partition("Commands:")[2]


def test_help_imports_nothing_heavy():
    assert not imported_by("--help") & HEAVY


def test_verbs_that_need_no_torch_do_not_import_it(completed, academy, tmp_path):
    for verb, *rest in (
        ["ingest", academy / "academy.ttls"],
        ["info"],
        ["query", "ASK {}"],
        ["export", "-o", tmp_path / "all.ttls"],
    ):
        assert not imported_by(verb, "-w", completed.path, *rest) & {"torch", "numba"}


@pytest.mark.parametrize("verb", VERBS)
def test_each_verb_has_an_example_and_a_workspace(cli, verb):
    text = cli(verb, "--help").stdout
    assert f"kgstar {verb}" in text.partition("Example")[2]
    assert "--workspace" in text


def installed(requirement, folder):
    """Runs `kgstar` from a new environment, which borrows this one's libraries but cannot see the checkout."""
    venv.create(folder)
    site = next(folder.glob("lib/python*/site-packages"))
    (site / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    pip = [sys.executable, "-m", "pip", "--python", folder / "bin/python", "install", "--quiet"]
    subprocess.run([*pip, "--no-deps", "--ignore-installed", requirement], check=True)
    environment = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "KGSTAR_WORKSPACE")}
    return lambda *arguments: subprocess.check_output(
        [folder / "bin/kgstar", *arguments], cwd=folder, env=environment, text=True
    )


@pytest.fixture
def source(tmp_path):
    """A copy of what makes the package, so that building leaves nothing in the checkout."""
    for name in ("kgstar", "cli"):
        shutil.copytree(ROOT / name, tmp_path / "source" / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, tmp_path / "source")
    return tmp_path / "source"


def lend_compiled_kernels(packaged):
    """Compiling them a second time would take a minute. Numba trusts its cache by the source's size and date."""
    for cached in (ROOT / "kgstar").rglob("*.nb[ic]"):
        target = packaged / cached.relative_to(ROOT / "kgstar")
        target.parent.mkdir(exist_ok=True)
        shutil.copy(cached, target)
    for module in (ROOT / "kgstar").rglob("*.py"):
        shutil.copystat(module, packaged / module.relative_to(ROOT / "kgstar"))


def test_the_wheel_runs_the_main_job_outside_the_checkout(source, tmp_path):
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, source], check=True, capture_output=True
    )
    kgstar = installed(next(tmp_path.glob("*.whl")), tmp_path / "environment")
    packaged = next((tmp_path / "environment").glob("lib/*/site-packages/kgstar"))
    assert all((packaged / path.relative_to(source / "kgstar")).exists() for path in (source / "kgstar").rglob("*"))
    lend_compiled_kernels(packaged)
    (tmp_path / "graph.ttls").write_text(staff(0, 200))
    kgstar("ingest", tmp_path / "graph.ttls")
    kgstar("complete", "--model", "shrinke", *QUICK)
    rows = kgstar(
        "query", "--format", "csv", "SELECT ?c { << ?s ?p ?o >> <urn:kgstar:confidence> ?c } ORDER BY DESC(?c) LIMIT 10"
    )
    assert [float(confidence) > 0.7 for confidence in rows.split()[1:]] == [True] * 10


def test_it_installs_from_a_git_url(source, academy, tmp_path):
    for command in (
        ["init", "-q"],
        ["add", "."],
        ["-c", "user.name=test", "-c", "user.email=test@example.org", "commit", "-qm", "Add"],
    ):
        subprocess.run(["git", *command], cwd=source, check=True)
    kgstar = installed(f"git+{source.as_uri()}", tmp_path / "environment")
    assert '"statements"' in kgstar("ingest", "--json", academy / "academy.ttls")
