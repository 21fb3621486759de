"""What the page can do to a study. An edit is a function's name, with the arguments that follow its first."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from latentmap.editor.edits import aims, design, factors, graph
from latentmap.editor.edits.revision import Revision
from latentmap.editor.reading import StudyText
from latentmap.errors import unknown

_FUNCTIONS: tuple[Callable[..., None], ...] = (
    *(graph.add_latent, graph.rename_latent, graph.delete_latent, graph.resize_latent, graph.move_latent),
    *(graph.add_edge, graph.delete_edge, graph.reverse_edge, graph.paste_graph, graph.tidy_graph),
    *(design.add_dataset, design.rename_dataset, design.delete_dataset, design.move_dataset, design.cycle_cell),
    *(design.add_domain, design.rename_domain, design.delete_domain, design.toggle_shift),
    *(factors.merge_latents, factors.move_condition),
    *(aims.assume, aims.set_goals, aims.allow_intervention, aims.add_experiments),
)
_EDITS = {function.__name__: function for function in _FUNCTIONS}


def apply(source: StudyText, kind: str, arguments: Mapping[str, Any]) -> tuple[StudyText, list[str]]:
    """The text after the edit `kind` with its `arguments`, and notices of what else that changed in `source`."""
    if kind not in _EDITS:
        raise unknown("edit", kind, _EDITS)
    revision = Revision(source)
    _EDITS[kind](revision, **arguments)
    return revision.finished(), revision.notices
