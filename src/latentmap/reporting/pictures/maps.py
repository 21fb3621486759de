"""Pictures of a study's design and of its map."""

from __future__ import annotations

from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from latentmap.files import PathLike
from latentmap.identification.result import DisentanglementMap
from latentmap.reporting.canvas import BLUE, DOMAIN, GREY, INK, ORANGE, PALE, SKY, STATES, label, styled
from latentmap.reporting.pictures.grids import cell_grid, colour_legend
from latentmap.study import Study, as_study

_KINDS = {"default": (PALE, ""), "shift": (DOMAIN, "S"), "soft": ("#f7c66b", "s"), "hard": (ORANGE, "H")}
_TITLES = {"fragile": "fragile proof"}
_MOST_DATASETS = 120


@styled
def design(study: Study | PathLike) -> Figure:
    """Datasets by latents. Within a column, equal letters and numbers are the same mechanism.

    Args:
        study: The study, or the path of its file. The first 120 datasets are drawn.

    >>> import latentmap as lm
    >>> figure = lm.pictures.design(lm.example("epilepsy"))
    """
    study = as_study(study)
    names = list(study.datasets)[:_MOST_DATASETS]
    mechanisms = [[study.mechanism(name, latent) for latent in study.latents] for name in names]
    order = [list(dict.fromkeys(m for m in column if m.kind != "default")) for column in zip(*mechanisms, strict=True)]
    marks = [
        [f"{_KINDS[m.kind][1]}{known.index(m) + 1}" if m in known else "" for m, known in zip(row, order, strict=True)]
        for row in mechanisms
    ]
    rows = [f"{name} ({study.datasets[name].domain})" if len(study.domains) > 1 else name for name in names]
    figure, axes = cell_grid([[m.kind for m in row] for row in mechanisms], marks, _KINDS, rows, study.latents)
    colour_legend(
        axes, {"usual": PALE, "S: shifted by the domain": DOMAIN, "s: soft": _KINDS["soft"][0], "H: hard": ORANGE}
    )
    if len(names) < len(study.datasets):
        axes.set_ylabel(f"the first {len(names)} of {len(study.datasets):,} datasets")
    _mark_a_draft(axes, study, below=8)
    return figure


@styled
def map_matrix(result: DisentanglementMap) -> Figure:
    """Whether each learned latent (row) can depend on each true one (column).

    Args:
        result: The map that `identify` returned.

    >>> import latentmap as lm
    >>> figure = lm.pictures.map_matrix(lm.identify(lm.example("epilepsy")))
    """
    names = result.study.latents
    states = [[result.cell(q, z) for z in names] for q in names]
    figure, axes = cell_grid(states, [[STATES[state][1] for state in row] for row in states], STATES, names, names)
    axes.set(ylabel="learned", xlabel="true")
    shown = {state: look for state, look in STATES.items() if state != "fragile" or result.caveats}
    colour_legend(
        axes, {f"{mark} {_TITLES.get(state, state)}".strip(): colour for state, (colour, mark) in shown.items()}
    )
    _mark_a_draft(axes, result.study, below=22)
    return figure


@styled
def map_graph(result: DisentanglementMap) -> Figure:
    """The paper's bipartite graph: a line from each true latent to the learned ones that may depend on it.

    Args:
        result: The map that `identify` returned.

    >>> import latentmap as lm
    >>> figure = lm.pictures.map_graph(lm.identify(lm.example("epilepsy")))
    """
    figure = Figure(figsize=(2.4, 0.3 * len(result.study.latents) + 0.3))
    draw_map_graph(figure.add_axes((0, 0, 1, 1)), result)
    return figure


def draw_map_graph(axes: Axes, result: DisentanglementMap) -> None:
    index = result.study.graph.index
    styles = {"itself": (INK, "-"), "entangled": (ORANGE, "-"), "open": (BLUE, "--")}
    if result.caveats:
        styles["fragile"] = (SKY, ":")
    allowed = [(q, z) for q, others in result.may_depend_on.items() for z in others]
    pairs = [(q, z, result.cell(q, z)) for q, z in [*allowed, *result.caveats]]
    for state, (colour, dashes) in styles.items():
        lines = [[(0, index[z]), (1, index[q])] for q, z, found in pairs if found == state]
        axes.add_collection(
            LineCollection(lines, colors=colour, linestyles=dashes, linewidths=1.2 if len(pairs) < 80 else 0.5)
        )
    for x, align, title in ((0, "right", "true"), (1, "left", "learned")):
        axes.plot([x] * len(index), list(index.values()), "o", color=INK, mfc=INK if x == 0 else "white", clip_on=False)
        axes.text(x, -0.7, title, ha="center", color=GREY)
        for name, y in index.items():
            axes.text(x + (x - 0.5) / 8, y, label(name), ha=align, va="center")
    axes.set(xlim=(-0.1, 1.1), ylim=(len(index) - 0.5, -1))
    axes.set_axis_off()
    handles = [
        Line2D([], [], color=colour, ls=dashes, label=_TITLES.get(state, state))
        for state, (colour, dashes) in styles.items()
        if state != "itself"
    ]
    axes.legend(handles=handles, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=len(handles))
    _mark_a_draft(axes, result.study, below=28)


def _mark_a_draft(axes: Axes, study: Study, below: float) -> None:
    """`below` is the distance from the axes in points, which leaves room for their label or legend."""
    if study.drafted:
        place = {"xycoords": "axes fraction", "xytext": (0, -below), "textcoords": "offset points"}
        axes.annotate("Draft: rests on an estimated graph and targets", (0, 0), va="top", color=ORANGE, **place)  # type: ignore[arg-type]
