"""Lets results show themselves in Jupyter, while drawing stays in `reporting`."""

from importlib import import_module


class Displayable:
    def _repr_html_(self) -> str:
        # Looked up on use: reporting sits above every class that has this method.
        html: str = import_module("latentmap.reporting.notebook").to_html(self)
        return html
