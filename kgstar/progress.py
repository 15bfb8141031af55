"""Progress on stderr, shown when the "kgstar" logger lets INFO through, as it does under the command."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

lazy from rich.console import Console
lazy from rich.progress import Progress

log = logging.getLogger("kgstar")
type Report = Callable[[float], None]
SECONDS_BETWEEN_LINES = 30


@contextmanager
def task(description: str) -> Iterator[Report]:
    """Yields a function that takes the share done. A terminal gets a bar; a log gets a line now and then."""
    start = last = time.monotonic()

    def write_line(share: float) -> None:
        nonlocal last
        if time.monotonic() - last > SECONDS_BETWEEN_LINES:
            last = time.monotonic()
            log.info("%s: %.0f%%", description, 100 * share)

    if log.isEnabledFor(logging.INFO) and sys.stderr.isatty():
        with Progress(console=Console(stderr=True), transient=True, refresh_per_second=4) as bar:
            shown = bar.add_task(description, total=None)
            yield lambda share: bar.update(shown, total=1, completed=share)
    else:
        yield write_line
    log.info("%s: done in %.1f s", description, time.monotonic() - start)
