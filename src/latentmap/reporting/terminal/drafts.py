"""A drafted study as text."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from latentmap.discovery.draft import Draft


def _draft(draft: Draft) -> Iterator[str]:
    yield draft.study.to_yaml()


WRITERS = {"Draft": _draft}
