"""How the page writes numbers and sentences. A missing number is left blank."""

from __future__ import annotations

import math
import re

import numpy as np
from markupsafe import Markup, escape

from latentmap.errors import counted, listed
from latentmap.reporting.text import goal_lines

_SMALLEST_Q = 0.001


def is_known(number: object) -> bool:
    return isinstance(number, int | float | np.number) and not math.isnan(number)


def signed(number: float, digits: int = 1, *, brief: bool = False) -> str:
    """With its sign, and with a second decimal where the first says too little.

    >>> signed(-1.26), signed(0.126), signed(0.126, brief=True), signed(12.6, brief=True), signed(0.001)
    ('−1.3', '+0.13', '+0.1', '+13', '0')
    """
    if not is_known(number):
        return ""
    digits = (digits if abs(number) < 9.95 else 0) if brief else (max(digits, 2) if abs(number) < 0.995 else digits)
    return f"{number:+.{digits}f}".replace("-", "−") if round(number, digits) else "0"


def figures(number: float, count: int = 4) -> str:
    """To so many significant figures.

    >>> figures(0.30000001), figures(-1234.5, 2)
    ('0.3', '−1200')
    """
    return re.sub("^-", "−", f"{float(f'{number:.{count}g}'):g}") if is_known(number) else ""


def percent(share: float) -> str:
    return f"{share:.0%}" if is_known(share) else ""


def q_cell(q: float) -> Markup:
    """A table's cell that sorts by the exact value."""
    shown = f"<{_SMALLEST_Q}" if q < _SMALLEST_Q else figures(q, 2)
    return Markup('<td class="number" data-key="{}">{}</td>').format(figures(q, 2), shown)


def sentence(clause: str) -> str:
    return f"{clause[:1].upper()}{clause[1:]}."


def code(text: str) -> Markup:
    """Messages put commands between backticks."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


FILTERS = {one.__name__: one for one in (code, counted, figures, goal_lines, listed, percent, q_cell, sentence, signed)}
