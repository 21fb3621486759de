"""The command that serves the editor."""

import sys
import threading
import webbrowser
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from latentmap.errors import LatentmapError


def design(
    study: Annotated[
        Path | None,
        typer.Argument(metavar="STUDY", help="The study file. It need not exist yet.", readable=False),
    ] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="By default, any free one.", show_default=False)] = 0,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Only print the address.")] = False,
) -> None:
    """Draw a study in the browser, and watch its map answer.

    Example: latentmap design study.yaml
    """
    try:
        from latentmap.editor.server import Editor
    except ModuleNotFoundError as error:
        raise LatentmapError(
            f"this needs {error.name}, which comes with the `design` extra",
            'in the latentmap checkout, run: pip install ".[design]"',
        ) from None
    editor = Editor(study, port)
    print(editor.address, flush=True)
    print("The editor is at this address until you press Ctrl+C.", file=sys.stderr)
    if not no_browser:  # some browsers do not return until they are closed
        threading.Thread(target=webbrowser.open, args=[editor.address], daemon=True).start()
    with suppress(KeyboardInterrupt):
        editor.serve()
