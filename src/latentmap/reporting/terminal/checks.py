"""What `check` found, as text."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from latentmap.errors import counted
from latentmap.reporting.text import wrapped

if TYPE_CHECKING:
    from latentmap.data.checks import DataCheck

_FILES_SHOWN = 8


def _check(result: DataCheck) -> Iterator[str]:
    size = f"{counted(sum(result.rows.values()), 'row')} in {counted(len(result.rows), 'dataset')}"
    yield f"{size}: {counted(len(result.findings), 'finding') if result.findings else 'nothing found'}."
    yield "\n".join(wrapped(str(finding), "  - ") for finding in result.findings)
    if result.read:
        more = len(result.read) - _FILES_SHOWN
        files = [*result.read[:_FILES_SHOWN], f"{more} more files; --json lists them."] if more > 1 else result.read
        yield "\n".join(["What was read:", *(wrapped(sentence, "  - ") for sentence in files)])


WRITERS = {"DataCheck": _check}
