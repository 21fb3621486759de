"""Text that would pass for a list of odd names, but is in a format that we do not read."""

from __future__ import annotations

import re

from latentmap.graph.draft import Draft
from latentmap.graph.formats.statements import QUOTED

ARROW = re.compile("->|<-|[→←↔⟶⟵⟷]")
_SAMPLE = 2**20  # characters; room for all nodes ahead of the first arrow
_AS_ARROWS = "write one edge a line, as A -> B or A <-> B; a name with unusual signs goes in double quotes"
_AS_TABLE = "begin an edge list with the line cause,effect; give a matrix the same names on rows and columns"

# Each is a pattern, what a match looks like, and the fix. In the text, each quoted name has shrunk to `"`.
_FORMATS = (
    (r"^(?:graph|flowchart) +(?:TD|TB|BT|LR|RL)\b|^flowchart *$", "Mermaid", "keep only its lines A --> B"),
    (r"\A\s*\[\w+(?:\|[\w:]+)?\]\[", "a bnlearn model string", _AS_ARROWS),
    (r"""\A\s*(?:\[|\{\s*(?:"|'[^'\n]*')\s*:)""", "JSON or a Python value", _AS_ARROWS),
    (r"^graph *:", "a study file", "name the graph's own file, or run `latentmap identify` on this one"),
    (r"\s~\s|=~|~~", "lavaan or an R formula", "write Y ~ X as X -> Y, and X ~~ Y as X <-> Y"),
    (r"""^import \w+(?: as \w+)?$|\b(?:library|dagify|add_edge\w*)\(|\w\(["'\[]""", "R or Python code", _AS_ARROWS),
    (r"\\(?:begin|draw|node|path|to|(?:left|right)+arrow)\b", "LaTeX", _AS_ARROWS),
    (r"\s--?\|\s", "an inhibiting edge", "write A -> B, which stands for an effect of either sign"),
    (r"^@start", "PlantUML", _AS_ARROWS),
    (r"(?i:^\*(?:vertices|arcs|edges))", "Pajek", _AS_ARROWS),
    (r"\A\s*<\w", "XML other than GraphML", "export it as GraphML"),
    (
        r"^(?:(?:probability|potential) *\([^()]*\)|network \S+)\s*\{",
        "a Bayesian network in BIF or Hugin's format",
        _AS_ARROWS,
    ),
    (r"^\S+ \S+ \{(?:'.*)?\}$", "an edge list of networkx", "save it with networkx.write_graphml"),
    (r'\A\n*[\w "]+(?:\{|\n\{$)', "DOT or dagitty with a misspelt first word", "begin with digraph { or dag {"),
    (r"\A(?=[\s\d.,eE+-]*\Z)[\s\S]*?\d[ \t,]+-?\d", "a matrix or an edge list without names", _AS_TABLE),
)
_WITHOUT_ARROWS = (
    (r"~", "lavaan or an R formula", "write Y ~ X as X -> Y, and X ~~ Y as X <-> Y"),
    (r"^\w+ (?:causes|affects|influences|leads to) \w", "sentences", _AS_ARROWS),
    (r"\t", "a table with no header that tells causes from effects", _AS_TABLE),
)
# These could be names, and within a study, whose graph is meant to be in our own notation, they are taken as such.
_STANDING_ALONE = ((r"\w: |:$| [+|:] ", "a heading, a label or a sum", _AS_ARROWS),)
_ALONE_WITHOUT_ARROWS = (
    (r"\A(?:[^;,\n]+[;,][^;,\n]+\n){2,}\s*\Z|\w[:|]\w", "an edge list without a header", _AS_TABLE),
    (r"\A(?![\s\S]*[;{\[])[\s\S]*?\S +\S", "an edge list without a header, or prose", _AS_ARROWS),
)


def refuse_other_formats(text: str, draft: Draft) -> None:
    """Raises if `text`, which is in none of the formats that announce themselves, is not plain arrows either."""
    has_csv_name = (draft.origin.source or "").lower().endswith(".csv")
    bare = re.sub(rf"{QUOTED}|“[^”“\n]*”|(?<!\S)(?:#|//).*", _shrunk, text[:_SAMPLE])
    bare = "\n".join(line.strip() for line in bare.split("\n")) + "\n"
    has_arrows = ARROW.search(bare) or re.search("--|[—–]| - ", bare)
    suspects = [*_FORMATS, *(() if has_arrows else _WITHOUT_ARROWS)]
    if not draft.is_within_study:
        suspects += [*(() if has_arrows else _ALONE_WITHOUT_ARROWS), *_STANDING_ALONE]
    for pattern, looks_like, fix in suspects:
        if found := re.search(pattern, bare, re.MULTILINE):
            line = bare.count("\n", 0, found.start()) + 1
            raise draft.error(f"this looks like {looks_like}, which is not read as a graph", fix, line)
    if has_csv_name and text.strip() and not has_arrows:
        raise draft.error("this table has no header that tells causes from effects", _AS_TABLE, 1)


def _shrunk(found: re.Match[str]) -> str:
    return '"' + "\n" * found[0].count("\n") if found[0][0] in '"“' else ""
