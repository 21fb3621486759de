"""Results as HTML, for Jupyter."""

from __future__ import annotations

from html import escape

from latentmap.discovery.draft import Draft
from latentmap.evaluation.evaluating import Evaluation
from latentmap.graph import Graph
from latentmap.identification.result import DisentanglementMap
from latentmap.reporting import pictures
from latentmap.reporting.canvas import inline_svg
from latentmap.reporting.terminal import to_text
from latentmap.study import Study


def to_html(result: object) -> str:
    figures, text = [], repr(result)
    if isinstance(result, Study | Graph):
        figures = [pictures.selection_diagram(result)]
        figures += [pictures.design(result)] if isinstance(result, Study) and result.datasets else []
        text = to_text(result) if isinstance(result, Graph) else text
    elif isinstance(result, DisentanglementMap):
        figures, text = [pictures.map_matrix(result)], "\n\n".join([text, *result.notes])
    elif isinstance(result, Draft):
        figures = [pictures.draft(result)]
    elif isinstance(result, Evaluation) and result.scores:
        figures = [pictures.scores(result), pictures.latents(result)]
    drawn = "".join(f'<div style="overflow-x:auto;background:white">{inline_svg(figure)}</div>' for figure in figures)
    return f"<div>{drawn}<pre>{escape(text)}</pre></div>"
