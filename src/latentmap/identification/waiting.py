"""A progress bar that appears only when the work turns out to be slow."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from latentmap.progress import Advance, progress_bar, silent

PATIENCE = 1.5  # seconds
_REFRESH = 0.2


@contextmanager
def late_progress(shown: bool) -> Iterator[Advance]:
    """Like `progress_bar`. A thread shows the bar, so that it appears in the middle of one long stage too."""
    if not shown:
        yield silent
        return
    stages, finished = [("working", 0.0)], threading.Event()

    def show() -> None:
        if not finished.wait(PATIENCE):
            with progress_bar(True) as advance:
                advance(*stages[-1])
                while not finished.wait(_REFRESH):
                    advance(*stages[-1])
                advance(*stages[-1])

    watcher = threading.Thread(target=show, daemon=True)
    watcher.start()
    try:
        yield lambda activity, share: stages.append((activity, share))
    finally:
        finished.set()
        watcher.join()
