"""Explanations for a manuscript. The output needs no package."""

from __future__ import annotations

from latentmap.identification.explanation import Explanation
from latentmap.reporting.text import one_line

_ESCAPES = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}"}
    | {"−": "$-$", "·": r"$\cdot$"}
)


def explanation(result: Explanation) -> str:
    lines = [rf"\paragraph{{{_escaped(result.verdict)}}}"]
    if result.steps:
        lines += [
            r"\begin{enumerate}",
            *(rf"  \item {_escaped(str(step))}" for step in result.steps),
            r"\end{enumerate}",
        ]
    return "\n".join([*lines, *map(_escaped, result.remarks)]) + "\n"


def _escaped(text: str) -> str:
    return one_line(text).translate(_ESCAPES)
