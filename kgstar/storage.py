"""A workspace on disk: immutable stage folders, and one manifest whose replacement commits a write."""

import os
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec

from kgstar.errors import KgstarError

FORMAT = 1
Loaded = TypeVar("Loaded")


class Stage(msgspec.Struct, frozen=True):
    """What one step made. It is current while `made_from` is the fingerprint of its present inputs."""

    folder: Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]{32}\Z")]  # so it cannot point outside the workspace
    made_from: str
    notes: dict[str, Any]


class _Versioned(msgspec.Struct):
    format: int


class _Manifest(_Versioned):
    stages: dict[str, Stage]


class Transaction:
    """Changes to the stages, which all become visible together or not at all."""

    def __init__(self, folders: Path, stages: dict[str, Stage]) -> None:
        self._folders = folders
        self.stages = dict(stages)

    def add(self, name: str, made_from: str, notes: dict[str, Any] | None = None) -> Path:
        """Add or replace a stage, and return the empty folder to fill."""
        stage = self.stages[name] = Stage(uuid.uuid4().hex, made_from, notes or {})
        folder = self._folders / stage.folder
        folder.mkdir(parents=True)
        return folder


class Storage:
    def __init__(self, root: Path) -> None:
        self.root = root
        self._manifest = root / "kgstar.json"
        self._folders = root / "kgstar-stages"

    def stages(self) -> dict[str, Stage]:
        if not self._manifest.exists():
            return {}
        text = self._manifest.read_bytes()
        try:
            if (found := msgspec.json.decode(text, type=_Versioned).format) > FORMAT:
                raise KgstarError(f"{self._manifest} has format {found}; this kgstar reads up to {FORMAT}. Upgrade it.")
            return msgspec.json.decode(text, type=_Manifest).stages
        except msgspec.DecodeError as error:
            raise KgstarError(f"{self._manifest} is damaged: {error}") from error

    def folder(self, stage: Stage) -> Path:
        return self._folders / stage.folder

    def load(self, stage: Stage, loader: Callable[[Path], Loaded]) -> Loaded:
        try:
            return loader(self.folder(stage))
        except (OSError, ValueError, KeyError) as error:
            if stage not in self.stages().values():
                raise KgstarError(f"Another command has just changed {self.root}. Run this one again.") from error
            raise KgstarError(f"{self.folder(stage)} is damaged: {error}") from error

    @contextmanager
    def transaction(self) -> Iterator[Transaction]:
        """Wait for other writers, then commit the block's changes unless it raises."""
        from filelock import FileLock

        self.root.mkdir(parents=True, exist_ok=True)
        with FileLock(self.root / "kgstar.lock"):
            before = self.stages()
            changes = Transaction(self._folders, before)
            try:
                yield changes
                if changes.stages != before:
                    self._commit(changes.stages, before)
            finally:
                self._sweep()

    def _commit(self, stages: dict[str, Stage], before: dict[str, Stage]) -> None:
        for stage in stages.values():
            if stage not in before.values():
                for path in self.folder(stage).rglob("*"):
                    if path.is_file():
                        _flush(path)
        with replacing(self._manifest) as draft:
            draft.write_bytes(msgspec.json.format(msgspec.json.encode(_Manifest(FORMAT, stages))))

    def _sweep(self) -> None:
        """Remove what was replaced, and what a failed or killed write left behind."""
        live = {stage.folder for stage in self.stages().values()}
        for folder in self._folders.glob("[0-9a-f]" * 32):
            if folder.name not in live:
                shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Yield a path to write, which takes the place of `target` only if the block succeeds."""
    if target.exists() and not target.is_file():  # a pipe or a device must be written to, never replaced
        yield target
        return
    target = target.resolve()
    if not target.parent.is_dir():
        raise KgstarError(f"Cannot write {target}: its folder does not exist.")
    draft = target.with_name(f".{uuid.uuid4().hex[:8]}.{target.name}")
    try:
        yield draft
        _flush(draft)
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _flush(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())
