"""Which hidden causal factors can be disentangled, what to run next, and a learner that gets there.

>>> import latentmap as lm
>>> lm.identify(lm.example("epilepsy")).is_disentangled("Drug", "Sleep")
True
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from latentmap import display
from latentmap.errors import LatentmapError, LatentmapWarning, needing_learn
from latentmap.version import __version__

if TYPE_CHECKING:
    from latentmap.data.checks import DataCheck, check
    from latentmap.data.loading import load_data
    from latentmap.discovery.draft import Draft
    from latentmap.discovery.drafting import discover
    from latentmap.evaluation.evaluating import Evaluation, evaluate
    from latentmap.evaluation.scores import Scores, score
    from latentmap.graph import Graph, parse_graph, read_graph
    from latentmap.identification.explanation import Explanation
    from latentmap.identification.result import DisentanglementMap, identify
    from latentmap.identification.sensitivity import Sensitivity, sensitivity
    from latentmap.learning.estimator import Disentangler
    from latentmap.learning.exporting.effects import effects_file
    from latentmap.learning.exporting.encoding import encode_file
    from latentmap.learning.exporting.loadings import loadings_file
    from latentmap.learning.exporting.prediction import predict_file
    from latentmap.learning.exporting.rows import edit_file, sample_file
    from latentmap.learning.fitting import fit
    from latentmap.learning.model import Model
    from latentmap.planning.planner import Plan, plan
    from latentmap.reporting import pictures
    from latentmap.reporting.demonstration import demo
    from latentmap.reporting.page import report
    from latentmap.simulation.colormnistbar import write_colormnistbar
    from latentmap.simulation.simulator import Simulation, simulate
    from latentmap.study import Study, paper
    from latentmap.study.examples import example, examples

# Imported on first use, so that `identify` never waits for numpy, nor anything symbolic for torch.
_HOMES = {
    "data.checks": ("DataCheck", "check"),
    "data.loading": ("load_data",),
    "discovery.draft": ("Draft",),
    "discovery.drafting": ("discover",),
    "evaluation.evaluating": ("Evaluation", "evaluate"),
    "evaluation.scores": ("Scores", "score"),
    "graph": ("Graph", "parse_graph", "read_graph"),
    "identification.explanation": ("Explanation",),
    "identification.result": ("DisentanglementMap", "identify"),
    "identification.sensitivity": ("Sensitivity", "sensitivity"),
    "learning.estimator": ("Disentangler",),
    "learning.exporting.encoding": ("encode_file",),
    "learning.exporting.effects": ("effects_file",),
    "learning.exporting.loadings": ("loadings_file",),
    "learning.exporting.prediction": ("predict_file",),
    "learning.exporting.rows": ("edit_file", "sample_file"),
    "learning.fitting": ("fit",),
    "learning.model": ("Model",),
    "planning.planner": ("Plan", "plan"),
    "reporting.demonstration": ("demo",),
    "reporting.page": ("report",),
    "simulation.colormnistbar": ("write_colormnistbar",),
    "simulation.simulator": ("Simulation", "simulate"),
    "study": ("Study",),
    "study.examples": ("example", "examples"),
}
_MODULES = {"graph": "graph", "paper": "study.paper", "pictures": "reporting.pictures"}

__all__ = [
    "DataCheck", "DisentanglementMap", "Disentangler", "Draft", "Evaluation", "Explanation", "Graph",
    "LatentmapError", "LatentmapWarning", "Model", "Plan", "Scores", "Sensitivity", "Simulation", "Study",
    "__version__", "check", "demo", "discover", "edit_file", "effects_file", "encode_file", "evaluate", "example",
    "examples", "fit", "identify", "load_data", "loadings_file", "paper", "parse_graph", "pictures", "plan",
    "predict_file", "read_graph", "report", "sample_file", "score", "sensitivity", "simulate", "write_colormnistbar",
]  # fmt: skip


def _text(result: object) -> str:
    from latentmap.reporting.terminal import to_text

    return to_text(result)


def _html(result: object) -> str:
    from latentmap.reporting.notebook import to_html

    return to_html(result)


def _latex(result: "Explanation") -> str:
    from latentmap.reporting.latex import explanation

    return explanation(result)


display.renderers.update({"text": _text, "html": _html, "latex": _latex})


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name in _MODULES:
            return import_module(f"latentmap.{_MODULES[name]}")
        for home, names in _HOMES.items():
            if name in names:
                with needing_learn():
                    return getattr(import_module(f"latentmap.{home}"), name)
        raise AttributeError(f"module 'latentmap' has no attribute {name!r}")
