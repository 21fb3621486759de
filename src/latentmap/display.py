"""Lets results show themselves, while all wording and drawing stays in `reporting`.

Results lie below `reporting`, so they cannot call it. The package's `__init__`, which lies above both,
hands its renderers down to here.
"""

from collections.abc import Callable
from typing import Any, Literal

renderers: dict[Literal["text", "html", "latex"], Callable[[Any], str]] = {}


class Displayable:
    """Shows itself in Jupyter."""

    def _repr_html_(self) -> str:
        return renderers["html"](self)


class Printable(Displayable):
    """Also prints as the command would show it."""

    def __repr__(self) -> str:
        return renderers["text"](self)
