"""Tells data, a graph or a model that was given in place of a study, by the start of the file alone."""

from __future__ import annotations

import os
import re
from pathlib import Path

from latentmap import files
from latentmap.errors import LatentmapError, Place

_START_BYTES = 2**16
# HDF5, Parquet, Arrow, zip (.xlsx and .npz), .xls, .npy, MatrixMarket, PNG, JPEG, and IDX of bytes.
_DATA_SIGNATURES = (
    *(b"\x89HDF", b"PAR1", b"ARROW1", b"PK\3\4", b"\xd0\xcf\x11\xe0", b"\x93NUMPY", b"%%MatrixMarket"),
    *(b"\x89PNG", b"\xff\xd8\xff", b"\0\0\x08"),
)
_TABLE_SUFFIXES = (".csv", ".tsv", ".csv.gz", ".tsv.gz")
_KEY = re.compile(rb"(?m)^[^,;:\n]*:(?:\s|$)|\"\s*:")
_GRAPH = re.compile(rb"->|<-|<graphml|<NODES>|Graph Nodes:|\bnode\s*\[")
_CELLS = re.compile(rb"[,;\t|]|\d[ \r\n]+[-\d]")


def refuse_other_kinds(path: Path) -> None:
    """Raises, with the step that leads on from there, if `path` is plainly not a study file."""
    place = Place(str(path))
    is_data = LatentmapError(
        "this is data, not a study",
        f"to draft a study from it, run: latentmap discover {_for_a_shell(path)} --by COLUMN --control VALUE "
        "--out study.yaml",
        place,
    )
    if os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises on a name that is too long
        if (path / "study.yaml").is_file():
            raise LatentmapError("this is a folder, not a study", f"name the file: {path / 'study.yaml'}", place)
        if (path / "model.json").is_file():
            raise LatentmapError("this is a model, not a study", "name the study file that it was fitted on", place)
        raise is_data
    if not os.path.isfile(path):  # noqa: PTH113 - a pipe can be read only once
        return
    start = files.read_start(path, _START_BYTES)
    # Without its NULs, the ASCII in UTF-16 is ASCII too.
    lines = re.sub(rb"(?m)^(?:\xef\xbb\xbf|\xff\xfe|\xfe\xff)?[ \t]*#.*", b"", start.replace(b"\0", b""))
    if start.startswith(_DATA_SIGNATURES):
        raise is_data
    if re.search(rb"\bgraph[\"']?\s*:", lines):
        return
    has_keys = bool(_KEY.search(lines.replace(b"Graph Nodes:", b"").replace(b"Graph Edges:", b"")))
    is_table = path.name.lower().endswith(_TABLE_SUFFIXES) or (not has_keys and re.search(rb"\S\t\S", lines))
    if not is_table and not has_keys and _GRAPH.search(lines):
        fix = f"write a study file that begins with:  graph: {{file: {path.name}}}"
        raise LatentmapError("this is a graph, not a study", fix, place)
    if is_table or (not has_keys and _CELLS.search(lines)):
        raise is_data


def _for_a_shell(path: Path) -> str:
    return str(path) if re.fullmatch(r"[\w./\\:-]+", str(path)) else f'"{path}"'
