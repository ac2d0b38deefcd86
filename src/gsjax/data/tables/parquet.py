"""Streams a Parquet file, or a folder of them whose subfolders are named COLUMN=VALUE."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from gsjax.data.tables.table import Table, from_arrow

CELLS_PER_PIECE = 4_000_000


def _open(path: Path) -> Any:
    from pyarrow import dataset

    if not path.is_dir():
        return dataset.dataset(path, format="parquet")
    files = sorted(path.rglob("[!._]*.parquet"))
    parts = (part for file in files for part in file.relative_to(path).parent.parts)
    # As text, a key such as 007 keeps its zeros, and is read as any other written cell is.
    keys = pa.schema({part.partition("=")[0]: pa.string() for part in parts if "=" in part})
    options = {
        "format": "parquet",
        "partitioning": dataset.partitioning(keys, flavor="hive"),
        "partition_base_dir": str(path),
    }
    fragments = dataset.dataset(files, **options).get_fragments()
    schemas = [fragment.physical_schema for fragment in fragments]
    stored = pa.unify_schemas(schemas, promote_options="permissive")
    schema = pa.schema([*stored, *(key for key in keys if key.name not in stored.names)])
    return dataset.dataset(files, schema, **options)


def cell_count(path: Path) -> int:
    """The number of cells, from the files' own records."""
    files = _open(path)
    return files.count_rows() * len(files.schema)


def read_parquet(path: Path) -> Iterator[Table]:
    """The table in pieces."""
    files, start = _open(path), 1
    rows = CELLS_PER_PIECE // max(len(files.schema), 1) + 1
    for batch in files.to_batches(batch_size=rows, batch_readahead=1, fragment_readahead=1):
        yield from_arrow(pa.table(batch), str(path), start)
        start += len(batch)
