"""Parquet files, and folders of them."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet

from latentmap import limits
from latentmap.data.formats.archives import understood
from latentmap.data.images import SUFFIXES
from latentmap.data.table import Table
from latentmap.errors import LatentmapError, Place

_PIECE_CELLS = 1_000_000
_LOGS = {"_delta_log": "a Delta table", ".hoodie": "a Hudi table", "metadata/*.metadata.json": "an Iceberg table"}
_PLAIN_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,14}|__HIVE_DEFAULT_PARTITION__")


def is_folder_of_parts(folder: Path) -> bool:
    """Whether the folder holds Parquet files, and no images that they might only describe."""
    return bool(_parts_in(folder)) and not any(path.suffix.lower() in SUFFIXES for path in folder.rglob("*"))


def read(path: Path) -> Table:
    """The names of subfolders such as site=paris become columns."""
    with understood(path, "Parquet"):
        dataset = _dataset(path)
        return _of_dataset(dataset, dataset.to_table(), path, _range_index(dataset))


def pieces(path: Path) -> Iterator[Table]:
    """The same table, some rows at a time."""
    with understood(path, "Parquet"):
        dataset, start = _dataset(path), 0
        index, rows = _range_index(dataset), max(_PIECE_CELLS // len(dataset.schema), 500)
        for batch in dataset.to_batches(batch_size=rows, batch_readahead=1, fragment_readahead=1):
            if len(batch):
                table = _of_dataset(dataset, pa.table(batch), path, index[start : start + len(batch)])
                yield replace(table, lines=table.lines + start)
                start += len(batch)
        if not start:
            raise LatentmapError("there are no rows here", "check that the file was saved whole", Place(str(path)))


def of_arrow(content: pa.Table, source: str) -> Table:
    """Each column keeps its type and its nulls. One with a list of numbers a row, an embedding, becomes several."""
    index, names, columns = index_columns(content.schema), [], []
    for name, column in zip(content.column_names, content.columns, strict=True):
        if (embedding := _embedding(column)) is not None:
            columns += list(embedding.T)
            names += [f"{name}.{number + 1}" for number in range(embedding.shape[1])]
        else:
            is_pandas_type = pa.types.is_dictionary(column.type) or isinstance(column.type, pa.ExtensionType)
            columns.append(column.to_pandas() if is_pandas_type else pd.Series(pd.arrays.ArrowExtensionArray(column)))
            names.append(name)
    notes = [number for number, name in enumerate(names) if name in index]
    table = Table(
        source, tuple(names), columns, np.arange(1, len(content) + 1), notes=frozenset(notes), schema=content.schema
    )
    if len(notes) != 1:
        return table
    return replace(table, index=table.column(notes[0]).rename(None if index[0].startswith("__") else index[0]))


def index_columns(schema: pa.Schema) -> list[str]:
    """The columns that were a DataFrame's index."""
    return [name for name in (schema.pandas_metadata or {}).get("index_columns", []) if name in schema.names]


def _of_dataset(dataset: pyarrow.dataset.Dataset, content: pa.Table, path: Path, index: pd.Index) -> Table:
    """Columns that come from the names of subfolders describe the rows, and are no features."""
    stored = set(next(dataset.get_fragments()).physical_schema.names)
    partitions = [name for name in content.column_names if name not in stored]
    content = content.replace_schema_metadata(dataset.schema.metadata)
    if len(index) and index.name not in content.column_names:
        ids = pa.Table.from_pandas(pd.DataFrame(index=index), preserve_index=True)
        about, own = content.schema.pandas_metadata, ids.schema.pandas_metadata
        about |= {"index_columns": own["index_columns"], "columns": about["columns"] + own["columns"]}
        content = content.append_column(ids.field(0), ids.column(0))
        content = content.replace_schema_metadata(content.schema.metadata | {b"pandas": json.dumps(about)})
    table = of_arrow(content, str(path))
    return replace(table, notes=table.notes | set(map(table.position, partitions)))


def _range_index(dataset: pyarrow.dataset.Dataset) -> pd.Index:
    """Of evenly spaced ids, pandas stores only the range. It is empty if there is none but the default 0, 1, 2."""
    ranges = []
    for part in dataset.get_fragments():
        match (part.physical_schema.pandas_metadata or {}).get("index_columns"):
            case [{"start": start, "stop": stop, "step": step, "name": name}]:
                ranges.append(pd.RangeIndex(start, stop, step, name=name))
            case _:
                return pd.Index([])
        if len(ranges[-1]) != part.metadata.num_rows:
            return pd.Index([])
    index = ranges[0].append(ranges[1:])
    is_default = index.name is None and (not index.is_unique or index.equals(pd.RangeIndex(len(index))))
    return index[:0] if is_default else index


def _embedding(column: pa.ChunkedArray) -> Any:
    """(rows, numbers), if the lists are of numbers and equally long. A row without one is all NaN."""
    kind = column.type
    is_list = pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)
    if not is_list or not (pa.types.is_floating(kind.value_type) or pa.types.is_integer(kind.value_type)):
        return None
    lists = column.drop_null().combine_chunks()
    lengths = lists.value_lengths().unique().to_pylist()
    if len(lengths) != 1 or not lengths[0]:
        return None
    values = np.asarray(lists.flatten()).reshape(len(lists), -1)
    if column.null_count:
        values, present = np.full((len(column), lengths[0]), np.nan), values
        values[np.asarray(column.is_valid())] = present
    return values


def _parts_in(folder: Path) -> list[Path]:
    """With 2 before 10. Names that start with . or _ are the writer's own, by the custom of Spark and Hive."""
    found = (path for path in folder.rglob("*") if path.suffix.lower() in (".parquet", ".pq") and path.is_file())
    parts = [path for path in found if not any(name[0] in "._" for name in path.relative_to(folder).parts)]
    return sorted(parts, key=lambda path: (len(str(path)), path))


def _require_no_log(folder: Path) -> None:
    """Such a table keeps the files of its earlier versions, and only its log says which rows are still in it."""
    above = folder.resolve().parents[: sum("=" in name or name == "data" for name in folder.resolve().parts)]
    for pattern, kind in _LOGS.items():
        if any(folder.rglob(pattern)) or any(any(parent.glob(pattern)) for parent in above):
            cause = f"this is {kind}, whose files may hold rows that were removed"
            raise LatentmapError(cause, "export its current rows as one Parquet file", Place(str(folder)))


def _partitioning(folder: Path, parts: list[Path]) -> pyarrow.dataset.Partitioning:
    """Arrow would read plate=01 as the number 1. Values are numbers only if that alters none of them."""
    types: dict[str, Any] = {}
    for name, value in (
        step.split("=", 1) for part in parts for step in part.parent.relative_to(folder).parts if "=" in step
    ):
        is_number = _PLAIN_NUMBER.fullmatch(value) and types.get(unquote(name)) != pa.string()
        types[unquote(name)] = pa.int64() if is_number else pa.string()
    stored = pyarrow.parquet.read_schema(parts[0]).names
    schema = pa.schema({name: kind for name, kind in types.items() if name not in stored})
    return pyarrow.dataset.partitioning(schema, flavor="hive")


def _dataset(path: Path) -> pyarrow.dataset.Dataset:
    if path.is_dir():
        _require_no_log(path)
        paths = _parts_in(path)
        options = {"partitioning": _partitioning(path, paths), "partition_base_dir": str(path)}
        dataset = pyarrow.dataset.dataset(list(map(str, paths)), format="parquet", **options)
    else:
        dataset = pyarrow.dataset.dataset(str(path), format="parquet")
    parts = list(dataset.get_fragments())
    for part in parts:
        about = part.metadata
        unpacked = sum(about.row_group(number).total_byte_size for number in range(about.num_row_groups))
        size = max(unpacked, about.num_rows * about.num_columns)
        limits.require_plausible_unpacking(size, Path(part.path).stat().st_size, Place(part.path))
        if differing := set(part.physical_schema.names) ^ set(parts[0].physical_schema.names):
            cause = f"only one of this file and {parts[0].path} has the column {min(differing)!r}"
            raise LatentmapError(cause, "keep only the parts of one table in the folder", Place(part.path))
    # Arrow would cast every part to the types of the first, which may be narrower.
    schemas = [dataset.schema, *(part.physical_schema for part in parts)]
    widest = pa.unify_schemas(schemas, promote_options="permissive") if len(parts) > 1 else dataset.schema
    return pyarrow.dataset.FileSystemDataset(parts, widest, dataset.format, dataset.filesystem)
