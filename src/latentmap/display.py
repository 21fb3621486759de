"""Lets results show themselves, while all wording and drawing stays in `reporting`."""

from importlib import import_module
from types import ModuleType


def reporting(name: str) -> ModuleType:
    """Looked up on use: reporting sits above every class that shows itself."""
    return import_module(f"latentmap.reporting.{name}")


class Displayable:
    """Shows itself in Jupyter."""

    def _repr_html_(self) -> str:
        html: str = reporting("notebook").to_html(self)
        return html


class Printable(Displayable):
    """Also prints as the command would show it."""

    def __repr__(self) -> str:
        text: str = reporting("terminal").to_text(self)
        return text
