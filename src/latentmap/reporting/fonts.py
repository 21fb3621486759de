"""Names in any script: installed fonts for the letters that matplotlib's own font lacks."""

from __future__ import annotations

import copy
import re
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache, partial

import numpy as np
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

from latentmap.errors import LatentmapWarning

_USUAL = "DejaVu Sans"
_UNASSIGNED = 0x378  # a font that claims this draws boxes for everything
_NO_FONT = (
    "No installed font has all letters of the names, so the picture gives their code points. Write SVG, which the "
    "viewer's fonts draw, or install a font for that script (on Debian: fonts-noto-core or fonts-noto-cjk)."
)


def choose_fonts(figure: Figure) -> None:
    """Let the figure's texts fall back on the installed fonts that have their letters."""
    texts = figure.findobj(Text)
    families, _ = _cover(_letters(texts))
    for text in texts if families else ():
        text.set_fontfamily([_USUAL, *families, "sans-serif"])


def without_boxes(figure: Figure) -> Figure:
    """The figure; or a copy in which words that no font can draw give way to a number, and are spelled out below."""
    _, lacking = _cover(_letters(figure.findobj(Text)))
    if not lacking:
        return figure
    warnings.warn(_NO_FONT, LatentmapWarning, stacklevel=4)
    figure, numbers = copy.deepcopy(figure), dict[str, int]()
    runs = re.compile(rf"(\w*[{re.escape(''.join(lacking))}]\w*\n?)+")

    def number_of(run: re.Match[str]) -> str:
        return f"[{numbers.setdefault(''.join(run[0].split()), len(numbers) + 1)}]"

    numbered = partial(runs.sub, number_of)

    for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
        labels = [label.get_text() for label in axis.get_ticklabels()]
        if any(map(runs.search, labels)):
            axis.set_ticklabels(map(numbered, labels))
    for text in figure.findobj(Text):
        text.set_text(numbered(text.get_text()))
    key = (f"[{number}] " + " ".join(f"U+{ord(letter):04X}" for letter in run) for run, number in numbers.items())
    left, bottom = np.subtract(figure.get_tightbbox().min, (0, 0.15)) / figure.get_size_inches()
    lines = "\n".join(textwrap.fill(entry, 80) for entry in key)
    figure.text(left, bottom, lines, va="top", fontsize=7)
    return figure


def _letters(texts: list[Text]) -> frozenset[str]:
    return frozenset(letter for text in texts for letter in text.get_text() if not letter.isascii())


@lru_cache(maxsize=32)
def _cover(letters: frozenset[str]) -> tuple[tuple[str, ...], frozenset[str]]:
    """The families that these letters need beside the usual one, and the letters that none has."""
    families, installed, letters = [], _installed(), letters - _drawn_by(_USUAL, letters)
    while letters and (family := next(installed, None)):
        if drawn := _drawn_by(family, letters):
            families.append(family)
            letters -= drawn
    return tuple(families), letters


def _drawn_by(family: str, letters: frozenset[str]) -> frozenset[str]:
    font = FT2Font(font_manager.findfont(font_manager.FontProperties(family=[family])))
    return frozenset(() if font.get_char_index(_UNASSIGNED) else (c for c in letters if font.get_char_index(ord(c))))


def _installed() -> Iterator[str]:
    """Families with an upright, regular face; those without serifs first."""
    manager = font_manager.fontManager
    # matplotlib keeps its list of fonts on disk, and never notices a new one.
    for path in set(font_manager.findSystemFonts()) - {font.fname for font in manager.ttflist}:
        with suppress(OSError, RuntimeError):  # it is broken, or has only bitmaps
            manager.addfont(path)
    regular = {font.name for font in manager.ttflist if font.style == "normal" and font.weight == 400}
    yield from sorted(regular, key=lambda family: ("Sans" not in family, family))
