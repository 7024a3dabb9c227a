"""Write and read tables of cells as Parquet, a batch at a time."""

import io
from collections.abc import Iterable, Iterator
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

BATCH_ROWS = 20_000


def as_arrow(table: pd.DataFrame) -> pa.Table:
    return pa.Table.from_pandas(table, preserve_index=False, nthreads=1)


def write_parquet(file: Path | io.BytesIO, batches: Iterable[pa.Table]) -> None:
    """There must be at least one batch, and all must have the same columns."""
    first = next(batches := iter(batches))
    with pq.ParquetWriter(file, first.schema, compression="zstd") as writer:
        writer.write_table(first)
        for batch in batches:
            writer.write_table(batch)


def parquet_of(batches: Iterable[pa.Table]) -> bytes:
    write_parquet(content := io.BytesIO(), batches)
    return content.getvalue()


def read_batches(content: bytes, columns: list[str] | None = None) -> Iterator[pd.DataFrame]:
    """Yield the rows in order. A table without rows gives one empty batch."""
    with pq.ParquetFile(pa.BufferReader(content), pre_buffer=False) as file:
        if not file.metadata.num_rows:
            yield file.read(columns).to_pandas()
        for batch in file.iter_batches(BATCH_ROWS, columns=columns, use_threads=False):
            yield batch.to_pandas(use_threads=False)
