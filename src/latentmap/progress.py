"""A progress bar on standard error."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Advance = Callable[[str, float], None]
"""Called with what is being done, and the share of all the work that is finished."""

_PATIENCE, _REFRESH = 1.5, 0.2  # seconds before a late bar appears, and between its updates


def silent(activity: str, share: float) -> None:
    """The `Advance` that shows nothing."""


@contextmanager
def progress_bar(shown: bool) -> Iterator[Advance]:
    if not shown:
        yield silent
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    live = console.is_terminal or console.is_jupyter
    label = TextColumn("{task.description}", markup=False)
    columns = (label, BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    with Progress(*columns, console=console, transient=True, disable=not live, redirect_stdout=False) as bar:
        task = bar.add_task("", total=1.0)

        def advance(activity: str, share: float) -> None:
            if not live and activity != bar.tasks[0].description:  # a log gets one line an activity
                console.print(f"{share:4.0%} {activity}", markup=False, highlight=False)
            bar.update(task, description=activity, completed=share)

        yield advance


@contextmanager
def late_progress(shown: bool) -> Iterator[Advance]:
    """A `progress_bar` that appears only once the work proves slow. A thread shows it, even within one long stage."""
    if not shown:
        yield silent
        return
    stages, finished = [("working", 0.0)], threading.Event()

    def show() -> None:
        if not finished.wait(_PATIENCE):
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
