"""Writing a file so that it is either as before or whole, whenever the process or the machine stops."""

import glob
import os
import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from kgstar.errors import KgstarError

ABANDONED_SECONDS = 3600


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Yield a path to write, which takes the place of `target` only if the block succeeds."""
    if target.exists() and not target.is_file():  # a pipe or a device must be written to, never replaced
        yield target
        return
    target = target.resolve()
    if not target.parent.is_dir():
        raise KgstarError(f"Cannot write {target}: its folder does not exist.")
    for left in target.parent.glob(f".kgstar-{'[0-9a-f]' * 8}.{glob.escape(target.name)}"):  # by a killed command
        with suppress(OSError):
            if left.stat().st_mtime < time.time() - ABANDONED_SECONDS:
                left.unlink()
    draft = target.with_name(f".kgstar-{uuid.uuid4().hex[:8]}.{target.name}")
    try:
        yield draft
        flush(draft)
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        raise KgstarError(f"Cannot write {target}: {error.strerror or error}") from error
    finally:
        draft.unlink(missing_ok=True)
    flush(target.parent)


def flush(path: Path) -> None:
    """Have a file's bytes, or a folder's names, reach the disk."""
    if path.is_file():
        with path.open("rb+") as file:
            os.fsync(file.fileno())
        return
    with suppress(OSError):  # Windows and some network file systems cannot
        folder = os.open(path, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
