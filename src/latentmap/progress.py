"""A progress bar on standard error."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

Advance = Callable[[str, float], None]
"""Called with what is being done, and the share of all the work that is finished."""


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
