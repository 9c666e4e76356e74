"""The same baskets in every layout and container that armine-stream reads, as files and as Python objects."""

import shutil
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.dataset
import pyarrow.parquet as pq

from tools import datasets, quest, request_log

# Unlike the benchmark's, so that nothing has been tuned to it, and with few enough items for a one-hot table.
SHAPE = {"length": 7, "pattern_length": 5, "items": 150, "patterns": 400, "seed": 11}
ATTRIBUTES = 8
DAYS = 365
DATASET = "pyarrow dataset"


class Sample:
    """Quest baskets, put in each form when it is first asked for. Files are kept for later runs."""

    def __init__(self, data: Path, size: int) -> None:
        self.size, self.folder = size, data / f"layouts-{size}"

    @cached_property
    def baskets(self) -> pa.ListArray:
        return pa.concat_arrays(list(quest.generate(self.size, **SHAPE)))

    def get(self, name: str) -> Any:
        """A file's path, or a fresh object."""
        if name == DATASET:
            return pyarrow.dataset.dataset(self.get("lists.parquet"))
        if name in OBJECTS:
            return OBJECTS[name](pq.read_table(self.get("lists.parquet")))
        path = self.folder / name
        if not path.exists() and name in TABLES:
            TABLES[name](pq.read_table(self.get("lists.parquet")), path)
        if not path.exists():
            self.folder.mkdir(parents=True, exist_ok=True)
            with quest.whole_file(path) as unfinished:
                FILES[name](self, unfinished)
        return path

    def sales(self) -> pa.Table:
        """A row for each item, in the order of the baskets, as a till would export it."""
        table = datasets.long_table(self.baskets)
        quantities = np.random.default_rng(0).integers(-1, 20, len(table))
        names = datasets.item_names(self.baskets.values)
        return table.append_column("name", names).append_column("quantity", pa.array(quantities))

    def one_hot(self, cell: type) -> pa.Table:
        cells = np.zeros((SHAPE["items"], self.size), cell)
        cells[self.baskets.values.to_numpy(), self.baskets.value_parent_indices().to_numpy()] = 1
        return pa.table(list(cells), datasets.item_names(pa.array(range(len(cells)))).to_pylist())

    def attributes(self) -> pa.Table:
        """Each attribute stands for a range of items, and its value is the last of them that the basket holds."""
        items = self.baskets.values.to_numpy()
        cells = np.full((ATTRIBUTES, self.size), -1)
        cells[items * ATTRIBUTES // SHAPE["items"], self.baskets.value_parent_indices().to_numpy()] = items
        columns = (datasets.item_names(pc.if_else(column >= 0, column, None)) for column in cells)
        return pa.table({f"attribute{number}": column for number, column in enumerate(columns)})


def write_csv(table: pa.Table | pa.RecordBatch, path: Path | pa.NativeFile) -> None:
    pyarrow.csv.write_csv(table, path, pyarrow.csv.WriteOptions(quoting_style="none"))


def write_ipc(sample: Sample, path: Path) -> None:
    table = pa.table({"items": sample.baskets})
    with pa.ipc.new_file(path, table.schema) as writer:
        writer.write_table(table, quest.CHUNK_BASKETS)


def write_gzip(sample: Sample, path: Path) -> None:
    with sample.get("ragged.csv").open("rb") as plain, pa.output_stream(path, "gzip") as packed:
        shutil.copyfileobj(plain, packed)


def write_nested(sample: Sample, path: Path) -> None:
    """Orders with their lines nested."""
    lines = pa.StructArray.from_arrays(
        sample.sales().combine_chunks().to_batches()[0].columns[1:], ["sku", "name", "n"]
    )
    pq.write_table(pa.table({"lines": pa.ListArray.from_arrays(sample.baskets.offsets, lines)}), path)


def write_workbook(sample: Sample, path: Path) -> None:
    """The long table of the first twentieth of the baskets, since a sheet has only a million rows."""
    import xlsxwriter

    sales = sample.sales()[: sample.baskets.offsets[sample.size // 20].as_py()]
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        for place, name in enumerate(sales.column_names):
            sheet.write_column(0, place, [name, *sales[name].to_pylist()])


def write_delta(table: pa.Table, path: Path) -> None:
    import deltalake

    deltalake.write_deltalake(path, table)


def write_iceberg(table: pa.Table, path: Path) -> None:
    """A table at this very path, since its metadata names its files by where they are."""
    from pyiceberg.catalog.sql import SqlCatalog

    catalog = SqlCatalog("local", uri="sqlite:///:memory:")
    catalog.create_namespace("shop")
    catalog.create_table("shop.sales", table.schema, path.resolve().as_uri()).append(table)


def write_catalog(sample: Sample, path: Path) -> None:
    items = np.arange(SHAPE["items"])
    write_csv(pa.table({"item": items, "name": datasets.item_names(pa.array(items)), "aisle": items % 30}), path)


def write_folder(sample: Sample, path: Path) -> None:
    """The long table as a shop would export it: a compressed file a day, for a year."""
    path.mkdir()
    sales = sample.sales()
    for day, rows in enumerate(sales.to_batches(-(-len(sales) // DAYS))):
        with pa.output_stream(path / f"{day}.csv.gz") as packed:
            write_csv(rows, packed)


def to_polars(table: pa.Table) -> Any:
    import polars

    return polars.from_arrow(table)


def to_duckdb(table: pa.Table) -> Any:
    import duckdb

    return duckdb.from_arrow(table)


FILES: dict[str, Callable[[Sample, Path], None]] = {
    "lists.parquet": lambda sample, path: quest.write_parquet(path, [sample.baskets], quest.ROW_GROUP_ITEMS),
    "text.parquet": lambda sample, path: quest.write_parquet(
        path, [datasets.as_text(sample.baskets)], quest.ROW_GROUP_ITEMS
    ),
    "stores.parquet": lambda sample, path: datasets.write_stores(path, iter([sample.baskets])),
    "nested.parquet": write_nested,
    "long.xlsx": write_workbook,
    "catalog.csv": write_catalog,
    "lists.arrow": write_ipc,
    "lines.dat": lambda sample, path: quest.write_lines(path, [sample.baskets]),
    "ragged.csv": lambda sample, path: quest.write_lines(path, [datasets.as_text(sample.baskets)], ","),
    "ragged.csv.gz": write_gzip,
    "arrays.jsonl": lambda sample, path: quest.write_lines(path, [datasets.as_text(sample.baskets)], '","', '["{}"]'),
    "long.parquet": lambda sample, path: pq.write_table(sample.sales(), path),
    "shuffled.parquet": lambda sample, path: datasets.write_long(path, iter([sample.baskets])),
    "long.csv": lambda sample, path: write_csv(sample.sales(), path),
    "daily": write_folder,
    "onehot.parquet": lambda sample, path: pq.write_table(sample.one_hot(bool), path),
    "onehot.csv": lambda sample, path: write_csv(sample.one_hot(np.int8), path),
    "requests.csv": lambda sample, path: request_log.write(path, request_log.generate(len(sample.baskets), seed=1)),
    "table.csv": lambda sample, path: write_csv(sample.attributes(), path),
}
TABLES = {"delta": write_delta, "iceberg": write_iceberg}
OBJECTS: dict[str, Callable[[pa.Table], Any]] = {
    "Arrow table": lambda table: table,
    "pandas frame": lambda table: table.to_pandas(),
    "Polars frame": to_polars,
    "DuckDB relation": to_duckdb,
    "Python lists": lambda table: table["items"].to_pylist(),
}
