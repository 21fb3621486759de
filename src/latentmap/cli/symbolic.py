"""The commands that need no data."""

import shlex
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import typer

import latentmap as lm
from latentmap import files, outputs
from latentmap.cli.common import NOT_PROVED, AsJson, Force, Seed, StudyFile, show, split_name, warn
from latentmap.errors import unknown
from latentmap.graph import to_dagitty, to_dot
from latentmap.identification.assumptions import DRAFTED
from latentmap.progress import late_progress
from latentmap.reporting.terminal import to_text
from latentmap.reporting.text import table
from latentmap.study import Goals, Study

Rules = Annotated[
    Literal["all", "paper"], typer.Option(help="`paper` keeps to Props. 3 to 5 of Li, Pan and Bareinboim.")
]
Counterexamples = Annotated[
    bool | None,
    typer.Option(help="Search for all of them, or for none. By default: for those that are quick.", show_default=False),
]
GoalOptions = Annotated[
    list[str] | None,
    typer.Option(
        "--goal", metavar="Q=Z,...", help="In place of the study's goals: Q=Z1,Z2 or Q=all, or just `all`. Repeatable."
    ),
]


def example(
    name: Annotated[str | None, typer.Argument(help="Leave it out for the list.")] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write the example's files, instead of printing it.")
    ] = None,
    rows: Annotated[int, typer.Option(help="For colormnistbar: images a dataset.")] = 10_000,
    images: Annotated[Path | None, typer.Option(help="For colormnistbar: an IDX file of digits to use.")] = None,
    labels: Annotated[Path | None, typer.Option(help="For colormnistbar: the IDX file of their labels.")] = None,
    seed: Seed = 0,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """List the built-in studies, or write one.

    Example: latentmap example epilepsy --out epilepsy
    """
    with_data = {
        "screen": "a simulated drug screen: wells on two plates, four doses, two cell lines",
        "colormnistbar": "the paper's images, with their data (section 5.2)",
    }
    known = lm.examples() | with_data
    if name is None:
        show(as_json, {"examples": known}, table(list(known.items()), indent=""))
        return
    if name not in known:
        raise unknown("example", name, known)
    if out is None:
        if name in with_data:
            raise lm.LatentmapError("this example comes with data", "name a folder for it with --out")
        content = lm.example(name).to_dict()
        show(as_json, content, lm.example(name).to_yaml().rstrip())
        return
    if name == "screen":
        from latentmap.simulation.screens import write_example  # pandas is slow to import

        data, options = write_example(out, seed=seed, force=force)
        command = shlex.join(
            ["latentmap", "discover", data.as_posix(), *options, "--out", (out / "study.yaml").as_posix()]
        )
        show(as_json, {"data": str(data), "next": command}, f"{data}\n\nNext, draft its study:\n{command}")
        return
    if name == "colormnistbar":
        lm.write_colormnistbar(out, rows=rows, seed=seed, images=images, labels=labels, force=force)
    else:
        lm.example(name).save(outputs.require_file(out / "study.yaml", force=force), force=force)
    show(as_json, {"study": str(out / "study.yaml")}, out / "study.yaml")


def graph(
    file: Annotated[Path, typer.Argument(help="dagitty, DOT, TETRAD, causalfusion, GML, GraphML or CSV.")],
    keep_unobserved: Annotated[
        bool, typer.Option("--keep-unobserved", help="Keep nodes marked as unobserved.")
    ] = False,
    to: Annotated[Literal["dagitty", "dot"] | None, typer.Option(help="Print the graph in this format.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show what was read from a graph file.

    Example: latentmap graph model.dag --to dot
    """
    read = lm.read_graph(file, keep_unobserved=keep_unobserved)
    warn(read.notes)
    text = to_dot(read) if to == "dot" else to_dagitty(read) if to else to_text(read)
    show(as_json, read.to_json(), text.rstrip())


def identify(
    study: StudyFile,
    rules: Rules = "all",
    goal: GoalOptions = None,
    counterexamples: Counterexamples = None,
    sensitivity: Annotated[bool, typer.Option("--sensitivity", help="Also list what would break each goal.")] = False,
    as_json: AsJson = False,
) -> int:
    """Show which latents can be disentangled from which.

    Example: latentmap identify study.yaml --goal Drug=Sleep --sensitivity
    """
    loaded = Study.load(study)
    goals = _goals(goal, loaded)
    threats = lm.sensitivity(loaded, goals=goals, rules=rules, progress=True) if sensitivity else None
    result = lm.identify(loaded, rules=rules, goals=goals, counterexamples=counterexamples, progress=True)
    warn(warning for warning in result.warnings if as_json or warning != DRAFTED)  # the text begins with that one
    if counterexamples is False:
        warn(["With --no-counterexamples, no proof is checked for being fragile."])
    content, text = (result.to_json(), "") if as_json else ({}, str(result))
    if threats:
        content, text = content | {"sensitivity": threats.to_json()}, f"{text}\n\n{replace(threats, drafted=False)}"
    show(as_json, content, text)
    return 0 if result.goals_met else NOT_PROVED


def explain(
    study: StudyFile,
    latent: Annotated[str, typer.Argument(metavar="Q", help="The learned latent.")],
    other: Annotated[str, typer.Option("--from", metavar="Z", help="The true latent that it should not depend on.")],
    rules: Rules = "all",
    counterexamples: Counterexamples = None,
    models: Annotated[bool, typer.Option("--models", help="For an entangled pair, give the two models.")] = False,
    latex: Annotated[bool, typer.Option("--latex", help="Print LaTeX.")] = False,
    as_json: AsJson = False,
) -> None:
    """Give the proof for a pair, its counterexample, or what is missing.

    Example: latentmap explain study.yaml Drug --from Sleep
    """
    with late_progress(shown=True) as advance:
        advance("applying the rules", 0)
        result = lm.identify(study, rules=rules, counterexamples=counterexamples)
        advance("finding what the answer rests on", 0.5)
        explanation = result.explain(latent, other)
        found = result.counterexample(latent, other) if models else None
    warn(result.notes)  # the account itself says whether the study is a draft, or the proof fragile
    content, text = explanation.to_json(), explanation.to_latex().rstrip() if latex else str(explanation)
    if found:
        content["models"] = found.to_json()
        text += "" if latex else f"\n\n{found}\n\n{files.json_text(content['models']).rstrip()}"
    elif models and explanation.status == "entangled":
        warn(["The counterexample is proved to exist, but the numeric search found no pair of models to print."])
    show(as_json, content, text)


def plan(
    study: StudyFile,
    goal: GoalOptions = None,
    budget: Annotated[float | None, typer.Option(help="Reach as many goals as possible for this cost.")] = None,
    cannot_intervene: Annotated[
        list[str] | None, typer.Option(metavar="Q", help="A latent to leave alone. Repeatable.")
    ] = None,
    rules: Rules = "all",
    out: Annotated[
        Path | None, typer.Option(metavar="NEW_STUDY", help="Write the study with the experiments added.")
    ] = None,
    force: Force = False,
    as_json: AsJson = False,
) -> int:
    """Find the cheapest further datasets that make the goals provable.

    Example: latentmap plan study.yaml --goal Seizures=all --out planned.yaml
    """
    loaded = Study.load(study)
    if out is not None:
        outputs.require_file(out, force=force, reads=loaded.reads)
    warn(loaded.graph.notes)
    if not goal and not loaded.goals:
        warn(["No goals are stated, so every pair counts as one."])
    result = lm.plan(
        loaded, _goals(goal, loaded), budget=budget, cannot_intervene=cannot_intervene or (), rules=rules, progress=True
    )
    if out is not None:
        result.study.save(out, force=force)
    show(as_json, result.to_json(), result)
    return 0 if result.goals_met else NOT_PROVED


def _goals(options: list[str] | None, study: Study) -> Goals | None:
    if not options:
        return None
    if "all" in options and "all" not in study.latents:
        return "all"
    goals: dict[str, list[str]] = {}
    for option in options:
        latent, rest = split_name(option, study.latents, "=:")
        others = [other for other in study.latents if other != latent] if rest in (None, "all") else []
        while rest and rest != "all":
            other, rest = split_name(rest, study.latents, ",")
            others.append(other)
        goals.setdefault(latent, []).extend(others)
    return goals
