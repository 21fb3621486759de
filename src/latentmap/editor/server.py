"""Serves the page on the loopback address."""

from __future__ import annotations

from pathlib import Path

from latentmap.errors import LatentmapError


class Editor:
    address: str

    def __init__(self, study: Path | None, port: int) -> None:
        raise LatentmapError("the editor's page is not in this build", "edit the study file as text")

    def serve(self) -> None:
        """Answers the page until the process is interrupted."""
