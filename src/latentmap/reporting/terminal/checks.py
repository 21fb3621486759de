"""What `check` found, as text."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from latentmap.errors import counted
from latentmap.reporting.text import wrapped

if TYPE_CHECKING:
    from latentmap.data.checks import DataCheck


def _check(result: DataCheck) -> Iterator[str]:
    size = f"{counted(sum(result.rows.values()), 'row')} in {counted(len(result.rows), 'dataset')}"
    yield f"{size}: {counted(len(result.findings), 'finding') if result.findings else 'nothing found'}."
    yield "\n".join(wrapped(str(finding), "  - ") for finding in result.findings)


WRITERS = {"DataCheck": _check}
