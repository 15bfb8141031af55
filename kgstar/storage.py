"""A workspace on disk: immutable stage folders, and one manifest whose replacement commits a write."""

import logging
import shutil
import uuid
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any

import msgspec
lazy from filelock import FileLock, Timeout

from kgstar.drafts import flush, replacing
from kgstar.errors import KgstarError

FORMAT = 1
log = logging.getLogger("kgstar")
_Name = Annotated[str, msgspec.Meta(pattern=r"\A\w[\w.-]*\Z")]  # so that it cannot point outside the workspace


class ReplacedError(KgstarError):
    """Another command replaced a stage while this one was loading it."""


class Stage(msgspec.Struct, frozen=True):
    """What one step made. It is current while `made_from` is the fingerprint of its present inputs."""

    folder: _Name
    made_from: str
    notes: dict[str, Any]
    files: dict[_Name, int]  # the CRC-32 of each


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
        stage = self.stages[name] = Stage(uuid.uuid4().hex, made_from, notes or {}, {})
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
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise KgstarError(f"{self._manifest} is damaged: {error}") from error

    def folder(self, stage: Stage) -> Path:
        return self._folders / stage.folder

    def damaged_file(self, stage: Stage, unread: str | None = None) -> Path | None:
        """One that is missing, or not as it was written. Files with the `unread` suffix need only be there."""
        for name, checksum in stage.files.items():
            path = self.folder(stage) / name
            try:
                if not path.is_file() or (path.suffix != unread and _checksum(path) != checksum):
                    return path
            except FileNotFoundError:
                return path
        return None

    def drop_if_damaged(self, stage: Stage, unread: str | None = None) -> bool:
        """For a stage that can be made again."""
        if damaged := self.damaged_file(stage, unread):
            with self.transaction() as changes:
                if stage in changes.stages.values():
                    log.warning("%s is damaged or missing, so it is made again.", damaged)
                    changes.stages = {name: other for name, other in changes.stages.items() if other != stage}
        return bool(damaged)

    def load[Loaded](self, stage: Stage, loader: Callable[[Path], Loaded]) -> Loaded:
        try:
            if not (damaged := self.damaged_file(stage)):
                return loader(self.folder(stage))
            fault = f"{damaged} is damaged or missing."
        except (OSError, ValueError, KeyError) as error:
            fault = f"{self.folder(stage)} is damaged: {error}."
        if stage not in self.stages().values():
            raise ReplacedError(f"Another command has just changed {self.root}. Run this one again.")
        raise KgstarError(f"{fault} Running the command that made it (ingest, train or complete) mends it.")

    @contextmanager
    def transaction(self) -> Iterator[Transaction]:
        """Wait for other writers, then commit the block's changes unless it raises."""
        with self._locked("kgstar.lock", "writing"):
            before = self.stages()
            changes = Transaction(self._folders, before)
            try:
                yield changes
                if changes.stages != before:
                    self._commit(changes.stages, before)
            except OSError as error:
                raise KgstarError(f"Cannot write to {self.root}: {error}") from error
            finally:
                self._sweep()

    def training(self) -> AbstractContextManager[None]:
        """One command trains at a time. Others can read and write meanwhile."""
        return self._locked("kgstar-training.lock", "training")

    @contextmanager
    def _locked(self, name: str, activity: str) -> Iterator[None]:
        self.root.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.root / name)
        try:
            held = lock.acquire(timeout=1)
        except Timeout:
            log.info("Waiting for another command that is %s in %s.", activity, self.root)
            held = lock.acquire()
        with held:
            yield

    def _commit(self, stages: dict[str, Stage], before: dict[str, Stage]) -> None:
        for stage in stages.values():
            if stage not in before.values():
                paths = sorted(self.folder(stage).iterdir())
                stage.files.update({path.name: _checksum(path) for path in paths})
                for path in (*paths, self.folder(stage), self._folders):
                    flush(path)
        with replacing(self._manifest) as draft:
            draft.write_bytes(msgspec.json.format(msgspec.json.encode(_Manifest(FORMAT, stages))))

    def _sweep(self) -> None:
        """Remove what was replaced, and what a failed or killed write left behind."""
        live = {stage.folder for stage in self.stages().values()}
        for folder in self._folders.glob("[0-9a-f]" * 32):
            if folder.name not in live:
                shutil.rmtree(folder, ignore_errors=True)


def _checksum(path: Path) -> int:
    """Read again only if the file has been touched, since one command loads a stage several times."""
    status = path.stat()
    return _checksum_as_of(path, status.st_ino, status.st_size, status.st_ctime_ns)


@lru_cache(1024)
def _checksum_as_of(path: Path, *state: int) -> int:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
    return checksum
