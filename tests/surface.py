"""The public surface as plain data. Record each release:  python tests/surface.py > tests/fixtures/surface-N.json"""

import dataclasses
import inspect
import json
import os
import sys
import tempfile
import typing
from pathlib import Path

import numpy as np
import pandas as pd
import typer
from typer.testing import CliRunner

import latentmap as lm
from latentmap.cli import app

STUDY = """
graph: A -> B; B -> C
datasets: {plain: {}, a: {hard: [A]}, b: {soft: [B]}}
goals: {A: all, C: all}
"""
COMMANDS = [
    "example",
    "example epilepsy --out example",
    "graph graph.txt",
    "identify study.yaml --sensitivity",
    "explain study.yaml A --from B",
    "explain study.yaml B --from A --models",
    "plan study.yaml",
    "simulate study.yaml --out data --rows 300",
    "check data/study.yaml",
    "fit data/study.yaml --out model --effort 0.05",
    "evaluate model",
    "encode model data/a.csv --out z.csv",
    "edit model data/a.csv --dataset a --shift A=1 --out edited.csv",
    "sample model --dataset a --rows 5 --out drawn.csv",
    "loadings model --out loadings.csv",
    "predict model --combine a,b --out both.csv",
    "effects model --out effects.csv",
    "suggest model",
    "discover screen.csv --by arm --control plain --out drafted.yaml",
    "draw study.yaml --out pictures",
    "report study.yaml --out report.html",
    "identify absent.yaml",
]
_USERS_NAMES = {"A", "B", "C", "plain", "a", "b", "x1", "x2", "x3"}


def parameters(function):
    """[name, kind, default] for each; the default is absent where there is none."""
    found = inspect.signature(function).parameters.values()
    return [[p.name, p.kind.name, *([] if p.default is p.empty else [repr(p.default)])] for p in found]


def python_names():
    """Each public name, with its parameters if it can be called."""
    found = {}
    for name in lm.__all__:
        thing = getattr(lm, name)
        found[name] = parameters(thing) if inspect.isfunction(thing) else None
        for member, value in members(thing).items():
            found[f"{name}.{member}"] = parameters(value) if callable(value) else None
    return found


def members(thing):
    if inspect.ismodule(thing):
        own = [name for name, value in vars(thing).items() if getattr(value, "__module__", "") == thing.__name__]
        names = getattr(thing, "__all__", own)
    elif inspect.isclass(thing):
        names = [name for base in thing.__mro__ if base.__module__.startswith("latentmap") for name in vars(base)]
        names += [field.name for field in dataclasses.fields(thing)] if dataclasses.is_dataclass(thing) else []
        names = [name for name in names if not name.startswith("set_") and name != "__init__"]
    else:
        names = []
    found = {name: getattr(thing, name, None) for name in names if not name.startswith("_")}
    return found | ({"__init__": thing.__init__} if thing in (lm.Disentangler, lm.Graph, lm.LatentmapError) else {})


def flags():
    """For each command: its arguments in order, and its options with their choices."""
    found = {}
    for name, command in typer.main.get_command(app).commands.items():
        hints = typing.get_type_hints(command.callback)
        options = [one for one in command.params if one.param_type_name == "option"]
        found[name] = {
            "arguments": [one.required for one in command.params if one not in options],
            "required": [one.opts[0] for one in options if one.required],
            "options": {flag: _choices(hints[one.name]) for one in options for flag in one.opts + one.secondary_opts},
        }
    return found


def _choices(hint):
    return list(typing.get_args(hint)) if typing.get_origin(hint) is typing.Literal else []


def json_keys():
    """The paths of the keys that each of `COMMANDS` prints. Runs in the current folder, which must be empty."""
    Path("study.yaml").write_text(STUDY)
    Path("graph.txt").write_text("A -> B; A <-> B")
    arms = np.repeat(["plain", "a"], 100)
    shifted = np.random.default_rng(0).normal(size=(200, 3)) + 3 * (arms == "a")[:, None]
    pd.DataFrame(shifted, columns=["x1", "x2", "x3"]).assign(arm=arms).to_csv("screen.csv", index=False)
    outputs = {line: CliRunner().invoke(app, [*line.split(), "--json"], catch_exceptions=False) for line in COMMANDS}
    return {line: sorted(set(_paths(json.loads(result.stdout)))) for line, result in outputs.items()}


def _paths(value, prefix=""):
    if isinstance(value, list):
        for item in value:
            yield from _paths(item, prefix)
    elif isinstance(value, dict):
        for key, item in value.items():
            path = f"{prefix}/{'*' if key in _USERS_NAMES else key}"
            yield path
            yield from _paths(item, path)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        parts = {"python": python_names(), "flags": flags(), "json": json_keys()}
    lines = (
        f"{json.dumps(part)}: {{\n" + ",\n".join(f" {json.dumps(k)}: {json.dumps(v)}" for k, v in found.items()) + "\n}"
        for part, found in parts.items()
    )
    sys.stdout.write("{" + ",\n".join(lines) + "}\n")
