"""What all pictures share: colours, labels, and the way to a file."""

from __future__ import annotations

import io
import textwrap
import warnings
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import ParamSpec

import matplotlib
from matplotlib.figure import Figure

from latentmap import files, outputs
from latentmap.errors import unknown
from latentmap.reporting.fonts import choose_fonts, without_boxes
from latentmap.reporting.text import one_line, width

FORMATS = ("svg", "png", "pdf")
# From Okabe and Ito's palette, which people with each kind of colour blindness can tell apart.
BLUE, ORANGE, SKY, YELLOW, GREEN, PINK = "#0072B2", "#D55E00", "#56B4E9", "#F0E442", "#009E73", "#CC79A7"
INK, GREY, PALE = "#1c2430", "#66707c", "#eef1f4"
COLOURS = (BLUE, ORANGE, GREEN, PINK, SKY, INK, "#E69F00", GREY)  # for datasets or domains, in turn
DOMAIN = PINK  # of S-nodes and shifts, here and in the editor
STATES = {
    "disentangled": ("#cfe6f5", "·"),
    "fragile": (SKY, "!"),
    "entangled": (ORANGE, "×"),
    "open": (YELLOW, "?"),
    "itself": (INK, ""),
}

_STYLE = {
    "font.size": 9,
    "text.parse_math": False,  # a $ in a name is a dollar sign
    "text.usetex": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "latentmap",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}
_LONGEST_NAME = 200  # letters; a longer text would shrink the picture to nothing
_Arguments = ParamSpec("_Arguments")


def styled(draw: Callable[_Arguments, Figure]) -> Callable[_Arguments, Figure]:
    @wraps(draw)
    def drawn(*arguments: _Arguments.args, **options: _Arguments.kwargs) -> Figure:
        with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
            figure = draw(*arguments, **options)
            choose_fonts(figure)
            return figure

    return drawn


def label(name: str, line: int | None = None) -> str:
    """The whole name, on lines about as wide as `line` Latin letters."""
    text = one_line(name if len(name) <= _LONGEST_NAME else f"{name[:_LONGEST_NAME]}…")
    return textwrap.fill(text, max(line * len(text) // max(width(text), 1), 1)) if line else text


def rendered(figure: Figure, kind: str) -> bytes:
    buffer = io.BytesIO()
    undated = {"svg": {"Date": None, "Creator": None, "Format": None, "Type": None}, "pdf": {"CreationDate": None}}
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        if kind == "svg":
            warnings.filterwarnings("ignore", "Glyph")  # the viewer's fonts will draw the text
        else:
            figure = without_boxes(figure)
        dpi = min(160, 8000 / max(figure.get_size_inches()))
        figure.savefig(buffer, format=kind, dpi=dpi, bbox_inches="tight", metadata=undated.get(kind))
    return buffer.getvalue()


def inline_svg(figure: Figure) -> str:
    text = rendered(figure, "svg").decode()
    return text[text.index("<svg") :]


def save(figure: Figure, path: files.PathLike, *, force: bool = False) -> None:
    """Write a picture as SVG, PNG or PDF.

    Args:
        figure: What one of the picture functions returned.
        path: The file, whose ending chooses the format.
        force: Whether to overwrite a file that is there.
    """
    kind = Path(path).suffix.lower().removeprefix(".")
    if kind not in FORMATS:
        raise unknown("picture format", kind, FORMATS)
    files.write_bytes(outputs.require_file(path, force=force), rendered(figure, kind))
