"""Runs a command in a real process that something happens to. Each is forked from one that has the imports done."""

import multiprocessing
import os
import resource
import signal
import sys
from itertools import count
from pathlib import Path

from tests.threads import use_threads

CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(
    ["kgstar.completion.completer", "kgstar.completion.trained", "pandas", "pyoxigraph", "torch._dynamo"]
)
_CHANGES = ("os.mkdir", "os.rename", "os.remove", "os.rmdir", "shutil.rmtree", "sqlite3.connect")


def started(folder, arguments, trouble=None, *details):
    process = CONTEXT.Process(target=_run, args=(folder, [str(part) for part in arguments], trouble, details))
    process.start()
    return process


def run(folder, arguments, trouble=None, *details):
    """The exit code, and what was said."""
    process = started(folder, arguments, trouble, *details)
    process.join()
    return process.exitcode, (folder.parent / "said").read_text()


def _run(folder, arguments, trouble, details):
    from kgstar.cli.main import main

    use_threads(1)
    os.chdir(folder)
    os.environ.pop("KGSTAR_WORKSPACE", None)
    sys.stdout = sys.stderr = (folder.parent / "said").open("w", buffering=1)
    if trouble:
        trouble(*details)
    main(arguments)


def signalled(number, moment):
    """Just before this process's so-manieth change to a file in its folder."""
    changes, here = count(), Path.cwd()

    def hook(event, arguments):
        writing = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if (
            (writing or event in _CHANGES)
            and (here / str(arguments[0])).is_relative_to(here)
            and next(changes) == moment
        ):
            os.kill(os.getpid(), number)

    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
    sys.addaudithook(hook)


def short_of_space(size):
    """No file can grow past this size."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def killed_at_checkpoint():
    from kgstar.completion.shelf import Shelf
    from kgstar.training import running

    def save_and_die(shelf, notes, state):
        save(shelf, notes, state)
        if ":embedding:shrinke:1" in notes["of"]:
            os.kill(os.getpid(), signal.SIGKILL)

    running.CHECKPOINT_SECONDS, save, Shelf.save_checkpoint = 0, Shelf.save_checkpoint, save_and_die


def killed_after_two_fifths():
    from kgstar.completion.shelf import Shelf

    def put_and_die(shelf, name, notes, save):
        put(shelf, name, notes, save)
        if notes.get("fifths") == 2:
            os.kill(os.getpid(), signal.SIGKILL)

    put, Shelf.put = Shelf.put, put_and_die
