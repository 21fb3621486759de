"""What all commands share: common options, output, and the way from an error to an exit status."""

from __future__ import annotations

import io
import math
import os
import sys
import warnings
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

import latentmap as lm
from latentmap.errors import LatentmapError, Place, listed, needing_learn
from latentmap.files import json_text
from latentmap.reporting.text import visible

NOT_PROVED, BAD_INPUT, INTERRUPTED = 1, 2, 130
_RED, _YELLOW = 31, 33  # a terminal's codes

StudyFile = Annotated[Path, typer.Argument(metavar="STUDY", help="The study file, in YAML or JSON.", readable=False)]
ModelFolder = Annotated[Path, typer.Argument(metavar="MODEL", help="A folder that `fit` wrote.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Force = Annotated[bool, typer.Option("--force", help="Overwrite earlier output.")]
Seed = Annotated[int, typer.Option(help="The same seed gives the same result.")]
DropMissing = Annotated[
    bool, typer.Option("--drop-missing", help="Leave out rows with a missing or non-numeric value.")
]
Layout = Annotated[
    list[str] | None,
    typer.Option(metavar="KEY=VALUE", help="The file's encoding, separator, decimal or header. Repeatable."),
]
_OF_A_DRAFT = (
    "This model's study is a draft: its graph and targets are estimates. `latentmap evaluate` tells which latents "
    "the data support."
)


def reported(command: Callable[..., int | None]) -> Callable[..., None]:
    """The command, with warnings and errors as plain lines, and its result as the exit status."""

    @wraps(command)
    def run(**arguments: Any) -> None:
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                # Windows gives a pipe or a file its legacy code page, which has no α.
                stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")
        told: set[str] = set()

        def warn_once(message: Warning | str, *_: Any, **__: Any) -> None:
            warn({str(message)} - told)
            told.add(str(message))

        try:
            with warnings.catch_warnings(), needing_learn():
                warnings.showwarning = warn_once
                status = command(**arguments)
        except BrokenPipeError:
            raise  # typer ends quietly on this one
        except (LatentmapError, OSError, MemoryError) as error:
            status = _fail(_with_a_fix(error), arguments.get("as_json", False))
        except KeyboardInterrupt:
            hint = " The same command with --resume goes on from here." if command.__name__ == "fit" else ""
            print(f"Interrupted.{hint}", file=sys.stderr)
            status = INTERRUPTED
        raise typer.Exit(status or 0)

    return run


def show(as_json: bool, content: Mapping[str, Any], text: object) -> None:
    print(json_text(content) if as_json else visible(f"{text}\n"), end="")


def warn(messages: Iterable[str]) -> None:
    for message in messages:
        _tell("Warning", _YELLOW, message)


def split_name(text: str, names: Collection[str], separators: str) -> tuple[str, str | None]:
    """NAME=REST. A name may itself hold a separator, so a cut after a known name is preferred."""
    cuts = [place for place, sign in enumerate(text) if sign in separators]
    if text in names or not cuts:
        return text, None
    cut = next((place for place in reversed(cuts) if text[:place].strip() in names), cuts[0])
    return text[:cut].strip(), text[cut + 1 :].strip()


def split_names(text: str, names: Collection[str]) -> list[str]:
    """A,B,C or A+B+C. A name may itself hold either sign, so the longest known name is taken first.

    >>> split_names("a, b,1 + c", ["a", "b", "b,1"])
    ['a', 'b,1', 'c']
    """
    found = []
    while text.strip():
        name, rest = split_name(text.strip(), names, ",+")
        found.append(name)
        text = rest or ""
    return found


def only_one(flag: str, values: list[str], fix: str) -> str:
    """The value of a flag that is declared as repeatable, since typer would silently keep only the last."""
    if len(set(values)) > 1:
        raise LatentmapError(f"{flag} is given more than once, as {listed(map(repr, values))}", fix)
    return values[0]


def assignments(texts: list[str], names: Collection[str]) -> dict[str, float]:
    values: dict[str, float] = {}
    for text in texts:
        name, rest = split_name(text, names, "=")
        try:
            value = float(rest or "")
        except ValueError:
            value = math.nan
        if name in values or not math.isfinite(value):
            raise LatentmapError(f"cannot use {text!r}", "write LATENT=NUMBER, once for each latent")
        values[name] = value
    return values


def layout_keys(texts: list[str] | None) -> dict[str, str]:
    pairs = (split_name(text, (), "=:") for text in texts or ())
    return {key: (value or "").strip("\"'") for key, value in pairs}


def _with_a_fix(error: LatentmapError | OSError | MemoryError) -> LatentmapError:
    if isinstance(error, LatentmapError):
        return error
    if isinstance(error, MemoryError):
        return LatentmapError("this needs more memory than there is", "use fewer rows or features")
    fix = "check the path, its permissions and the free space"
    return LatentmapError(error.strerror or str(error), fix, Place(str(error.filename or "")))


def _fail(error: LatentmapError, as_json: bool) -> int:
    _tell("Error", _RED, str(error))
    if as_json:
        place = error.place or Place()
        where = {"file": place.source, "line": place.line, "where": place.detail}
        show(as_json, {"error": where | {"cause": error.cause, "fix": error.fix}}, "")
    return BAD_INPUT


def _tell(kind: str, colour: int, message: str) -> None:
    is_coloured = sys.stderr.isatty() and not os.environ.get("NO_COLOR")
    print(f"\x1b[{colour}m{kind}:\x1b[0m" if is_coloured else f"{kind}:", visible(message), file=sys.stderr)


def opened_model(folder: Path) -> lm.Model:
    model = lm.Model.load(folder)
    if model.study.drafted:
        warn([_OF_A_DRAFT])
    return model
