"""Run one rival miner, from a Parquet file to its result in memory, by the fastest route that it offers.

This runs in the peers' own environment. Each peer imports only what it needs, since imports are on its clock.
It returns a function that converts its result to a table, which is called after the clock has stopped.
"""

import argparse
import gc
import json
import os
import re
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from itertools import chain, combinations, islice, repeat
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

PACKAGES = (
    "duckdb",
    "efficient-apriori",
    "implicit",
    "mlxtend",
    "numpy",
    "pandas",
    "pyarrow",
    "pyfim",
    "pyspark",
    "rusket",
    "scipy",
    "statsmodels",
)
WITHOUT_DEPENDENCIES = ("pysubgroup",)  # It asks for an older NumPy than mlxtend does, and works with the newer.
THREADS = 2
PARTNERS = 5
# At one half, mlxtend's floating-point comparison is exact, so both sides must find the very same rules.
MIN_CONFIDENCE = 0.5

Answer = Callable[[], pa.Table] | None


class Task(NamedTuple):
    path: Path
    target: str
    baskets: int
    min_count: int
    folder: Path

    @property
    def min_support(self) -> float:
        """Half a basket below the minimum count, where no rounding can change the answer."""
        return (self.min_count - 0.5) / self.baskets

    def counts(self, supports: Iterable[float]) -> np.ndarray:
        return np.rint(np.asarray(supports) * self.baskets).astype(np.int64)


def map_row_groups(path: Path, function: Callable[[pa.ListArray], object]) -> list:
    """Decode the row groups on all threads."""
    metadata = pq.read_metadata(path)

    def decode(group: int) -> object:
        with pq.ParquetFile(path, metadata=metadata) as file:
            return function(file.read_row_group(group, use_threads=False)["items"].chunk(0))

    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(decode, range(metadata.num_row_groups)))


def as_numpy(baskets: pa.ListArray) -> tuple[np.ndarray, np.ndarray]:
    """Return offsets and values through DLPack, because `to_numpy` would spend time on importing pandas."""
    return np.from_dlpack(baskets.offsets), np.from_dlpack(baskets.values)


def read_csr(path: Path) -> tuple[np.ndarray, np.ndarray]:
    return as_numpy(pa.concat_arrays(map_row_groups(path, lambda baskets: baskets)))


@cache
def item_objects(path: Path) -> np.ndarray:
    """One Python integer for each item, which saves allocating one for each occurrence.

    The cache also keeps them alive: pyfim holds no references of its own, and crashes if they are freed.
    """
    metadata = pq.read_metadata(path)
    largest = max(metadata.row_group(group).column(0).statistics.max for group in range(metadata.num_row_groups))
    return np.arange(largest + 1).astype(object)


def stream_baskets(path: Path) -> Iterator[Iterator[int]]:
    """Give the baskets as Python iterables with no Python loop over them, and no list built for each."""

    def split(batch: pa.RecordBatch) -> Iterator[Iterator[int]]:
        offsets, values = as_numpy(batch["items"])
        items = iter(item_objects(path)[values].tolist())
        return map(islice, repeat(items), np.diff(offsets).tolist())

    return chain.from_iterable(map(split, pq.ParquetFile(path).iter_batches(batch_size=8192)))


def lists(itemsets: Iterable[Iterable[int]]) -> pa.ListArray:
    return pa.array(map(list, itemsets), pa.list_(pa.int64()))


def table_of_pairs(pairs: Iterable[tuple[Iterable[int], int]]) -> pa.Table:
    pairs = list(pairs)
    return pa.table({"items": lists(items for items, _ in pairs), "count": [count for _, count in pairs]})


def floor(task: Task) -> Answer:
    """Decode the file three times and do nothing else: what no three-scan miner on pyarrow can beat."""
    for _ in range(3):
        map_row_groups(task.path, len)
    return None


def pyfim(algorithm: str, task: Task) -> Answer:
    import fim

    found = getattr(fim, algorithm)(stream_baskets(task.path), target=task.target[0], supp=-task.min_count)
    return lambda: table_of_pairs(found)


def rusket(algorithm: str, task: Task) -> Answer:
    # The public functions end in these kernels, after checks and conversions through SciPy and pandas.
    from rusket import _rusket

    offsets, values = read_csr(task.path)
    kernel = getattr(_rusket, f"{algorithm}_from_csr")
    counts, ends, items = kernel(offsets, values, int(values.max()) + 1, task.min_count, None)
    return lambda: pa.table({"items": pa.ListArray.from_arrays(ends.astype(np.int32), items), "count": counts})


def mlxtend(task: Task) -> Answer:
    import pandas as pd
    from mlxtend.frequent_patterns import fpgrowth

    offsets, values = read_csr(task.path)
    one_hot = np.zeros((task.baskets, values.max() + 1), bool)
    one_hot[np.repeat(np.arange(task.baskets), np.diff(offsets)), values] = True
    found = fpgrowth(pd.DataFrame(one_hot, copy=False), task.min_support)
    return lambda: pa.table({"items": lists(found["itemsets"]), "count": task.counts(found["support"])})


def mlxtend_rules(task: Task) -> Answer:
    import pandas as pd
    from mlxtend.frequent_patterns import association_rules

    saved = pq.read_table(task.path, columns=["items", "support"])
    itemsets = pd.DataFrame({"itemsets": map(frozenset, saved["items"].to_pylist()), "support": saved["support"]})
    measures = ["support", "confidence", "lift", "leverage", "conviction"]
    found = association_rules(itemsets, task.baskets, min_threshold=MIN_CONFIDENCE, return_metrics=measures)
    return lambda: pa.table(
        {
            "antecedent": lists(found["antecedents"]),
            "consequent": lists(found["consequents"]),
            "count": task.counts(found["support"]),
        }
    )


def efficient_apriori(task: Task) -> Answer:
    from efficient_apriori.itemsets import itemsets_from_transactions

    # Its default would silently stop at eight items.
    levels, _ = itemsets_from_transactions(stream_baskets(task.path), task.min_support, max_length=1 << 30)
    return lambda: table_of_pairs(pair for level in levels.values() for pair in level.items())


def spark(task: Task) -> Answer:
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", SPARK_LOCAL_HOSTNAME="127.0.0.1")
    from pyspark.ml.fpm import FPGrowth
    from pyspark.sql import SparkSession

    settings = {
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.memory": os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2,
        "spark.driver.extraJavaOptions": "-XX:+UseParallelGC",
        "spark.local.dir": task.folder,
        "spark.sql.warehouse.dir": task.folder / "warehouse",
        "spark.ui.enabled": "false",
    }
    session = SparkSession.builder.master(f"local[{THREADS}]").config(map=settings).getOrCreate()
    model = FPGrowth(minSupport=task.min_support).fit(session.read.parquet(str(task.path)))
    found = model.freqItemsets.toArrow()
    return lambda: found.rename_columns(["items", "count"])


def implicit_neighbours(task: Task) -> Answer:
    """Each item's nearest by cosine. It has no minimum count and no test of lift, so its answer is not compared."""
    from implicit.nearest_neighbours import CosineRecommender
    from scipy.sparse import csr_matrix

    baskets = pq.read_table(task.path)["items"].combine_chunks()
    items = baskets.values.to_numpy()
    matrix = csr_matrix((np.ones(len(items)), items, baskets.offsets.to_numpy()))
    CosineRecommender(K=PARTNERS + 1, num_threads=THREADS).fit(
        matrix, show_progress=False
    )  # an item is its own nearest
    return None


def duckdb_self_join(task: Task) -> Answer:
    import duckdb

    query = f"""
        with lines as materialized (
            select file_row_number as basket, unnest(items) as item from read_parquet($path, file_row_number = true)
        ),
        items as materialized (select item, count(*) as baskets from lines group by item),
        pairs as (
            select one.item as item, other.item as partner, count(*) as count
            from lines one join lines other on one.basket = other.basket and one.item < other.item
            group by all having count(*) >= {task.min_count}
        ),
        both_ways as (from pairs union all select partner, item, count from pairs)
        select [pair.item] as antecedent, [partner] as consequent, count
        from both_ways pair join items one on one.item = pair.item join items other on other.item = partner
        where count * {task.baskets} > one.baskets * other.baskets
        qualify row_number() over (
            partition by pair.item order by count * count / other.baskets desc, count desc, partner
        ) <= {PARTNERS}
    """
    connection = duckdb.connect(config={"threads": THREADS, "temp_directory": str(task.folder)})
    found = connection.execute(query, {"path": str(task.path)}).to_arrow_table()
    return lambda: found


def duckdb_grouping_sets(task: Task) -> Answer:
    """Only counts the combinations of up to three columns. The numeric ones are first put into 16 ranges or so."""
    import duckdb

    columns = [name for name in pq.read_schema(task.path).names if name != "status"]
    sets = ", ".join(f"({', '.join(some)})" for size in (1, 2, 3) for some in combinations(columns, size))
    query = f"""
        with binned as (
            select * replace (
                request * 16 // {task.baskets} as request,
                (load * 16)::int as load,
                (2 * ln(payload_kb + 1))::int as payload_kb
            ) from read_parquet($path)
        )
        select sum(baskets), sum(targets) from (
            select count(*) as baskets, count(*) filter (status >= 500) as targets
            from binned group by grouping sets ({sets})
        )
    """
    duckdb.connect(config={"threads": THREADS}).execute(query, {"path": str(task.path)}).fetchall()
    return None


def pysubgroup(task: Task) -> Answer:
    """The ten best subgroups of up to three conditions, with no test, by the quickest of its exhaustive searches."""
    import pysubgroup as ps

    frame = pq.read_table(task.path).to_pandas().astype({"day": str}).assign(failed=lambda rows: rows.status >= 500)
    frame = frame.astype(dict.fromkeys(frame.select_dtypes("string"), object))
    conditions = ps.create_selectors(frame, ignore=["status", "failed"])
    search = ps.SubgroupDiscoveryTask(frame, ps.BinaryTarget("failed", True), conditions, ps.StandardQF(0.5), 10, 3)
    ps.DFS(ps.BitSetRepresentation).execute(search)
    return None


PEERS: dict[str, Callable[[Task], Answer]] = {
    "pyfim-eclat": partial(pyfim, "eclat"),
    "pyfim-fpgrowth": partial(pyfim, "fpgrowth"),
    "rusket-eclat": partial(rusket, "eclat"),
    "rusket-fpgrowth": partial(rusket, "fpgrowth"),
    "mlxtend": mlxtend,
    "mlxtend-rules": mlxtend_rules,
    "efficient-apriori": efficient_apriori,
    "spark": spark,
    "implicit": implicit_neighbours,
    "duckdb": duckdb_self_join,
    "duckdb-grouping-sets": duckdb_grouping_sets,
    "pysubgroup": pysubgroup,
    "floor": floor,
}


def stop_clock(stop_file: Path) -> None:
    now = time.monotonic()
    kibibytes = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    stop_file.write_text(json.dumps([now, int(kibibytes) * 1024]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=PEERS)
    parser.add_argument("path", type=Path)
    parser.add_argument("--target", choices=["all", "closed", "maximal", "rules", "partners", "explain"], default="all")
    parser.add_argument("--baskets", type=int, required=True)
    parser.add_argument("--mincount", type=int, required=True)
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--stop-file", type=Path)
    arguments = parser.parse_args()

    os.environ["RAYON_NUM_THREADS"] = str(THREADS)
    gc.disable()  # The collector would walk millions of live tuples again and again.
    task = Task(arguments.path, arguments.target, arguments.baskets, arguments.mincount, arguments.output.parent)
    answer = PEERS[arguments.peer](task)
    if arguments.stop_file:
        stop_clock(arguments.stop_file)
    if answer:
        pq.write_table(answer(), arguments.output)


if __name__ == "__main__":
    main()
