"""Parquet files."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from latentmap import limits
from latentmap.data.formats.archives import understood
from latentmap.data.table import Table, typed
from latentmap.errors import Place


def read(path: Path) -> Table:
    with understood(path, "Parquet"):
        import pyarrow.parquet

        with pyarrow.parquet.ParquetFile(path) as file:
            about = file.metadata
            unpacked = sum(about.row_group(number).total_byte_size for number in range(about.num_row_groups))
            cells = about.num_rows * about.num_columns
            limits.require_plausible_unpacking(max(unpacked, cells), path.stat().st_size, Place(str(path)))
            content = file.read()
        index = (content.schema.pandas_metadata or {}).get("index_columns", [])
        names, columns = [], []
        for name, column in zip(content.column_names, content.columns, strict=True):
            values = column.to_numpy()
            if len(values) and isinstance(values[0], np.ndarray):  # an embedding, as a list a row
                columns += list(typed(np.stack(values), str(path)).T)
                names += [f"{name}.{number + 1}" for number in range(len(values[0]))]
            else:
                columns.append(typed(values, str(path)))
                names.append(name)
        notes = frozenset(number for number, name in enumerate(names) if name in index)
        return Table(str(path), tuple(names), columns, np.arange(1, len(content) + 1), notes=notes)
