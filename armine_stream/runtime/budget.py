"""The one place where `--memory` becomes thread counts, chunk sizes, table sizes and limits."""

from dataclasses import dataclass, replace

import pyarrow as pa

from ..errors import ResourceError, UsageError
from .machine import usable_cores, usable_memory

MIB = 1 << 20

# Python, NumPy, Arrow and Numba with its kernels, including what compiling them leaves behind on a first run.
_LIBRARIES = 272 * MIB
# DuckDB's code and the buffers that it needs to filter one chunk.
_SQL = 48 * MIB
# A thread's Parquet pages, its chunk in each of its forms, and what the allocator keeps of them.
_READING = 24 * MIB
# What Arrow's own allocator keeps for each thread. The command line picks the system's; a library may not.
_ARROW_POOL = 28 * MIB
_LEAST_TABLE = 16 * MIB
# A quarter of the working memory holds what all threads read: frequent items, the pair graph, candidate trees.
_SHARED_PART = 4

REUSED_BLOCK = 6 * MIB  # the allocator keeps up to twice this for each thread, which `_READING` allows for
LONGEST_BASKET = 1_000_000
LONGEST_LINE = 8 * MIB


@dataclass(frozen=True)
class Budget:
    threads: int
    table: int  # bytes for the one large structure that a thread builds at a time
    shared: int  # bytes for all that the threads share
    chunk: int = 1 << 18  # items read at a time: enough to hide Python's overhead, few enough to stay in cache

    @classmethod
    def plan(cls, memory: int | None, threads: int | None, sql: bool) -> "Budget":
        fixed = _LIBRARIES + (_SQL if sql else 0)
        reading = _READING + (0 if pa.default_memory_pool().backend_name == "system" else _ARROW_POOL)
        per_thread = (reading + _LEAST_TABLE) * _SHARED_PART // (_SHARED_PART - 1)
        cap = memory or min(2048 * MIB, usable_memory() // 2)
        if cap < fixed + per_thread:
            least = -(-(fixed + per_thread) // MIB)
            raise UsageError(f"a memory cap of {cap // MIB}M is too small; the least that works is --memory {least}M")
        threads = min(threads or usable_cores(), (cap - fixed) // per_thread)
        shared = (cap - fixed) // _SHARED_PART
        # Offsets inside one table are 32-bit, and a larger table would gain nothing.
        return cls(threads, min((cap - fixed - shared) // threads - reading, 1024 * MIB), shared)

    def shared_by(self, threads: int) -> "Budget":
        """The budget for cluster workers that each run this many tasks at once, under the same cap."""
        table = min(self.table, (self.table + _READING) * self.threads // threads - _READING)
        if table < min(self.table, _LEAST_TABLE):
            raise UsageError(f"the memory cap is too small for workers of {threads} threads; raise --memory")
        return replace(self, table=table, shared=self.shared // threads)  # each task loads its own copy

    @property
    def pooled(self) -> int:
        """Bytes for one structure that is built while no thread holds a table of its own."""
        return min(self.table * self.threads, 1024 * MIB)

    @property
    def block(self) -> int:
        """Bytes in a batch that is on its way to or from disk, of which a few copies exist at once."""
        return min(self.table // 8, 8 * MIB)

    @property
    def partition(self) -> int:
        """Bytes in a partition that is loaded whole: hashing or sorting it takes a few times as much again."""
        return min(self.table // 5, 24 * MIB)

    @property
    def decoded(self) -> int:
        """Values in one batch from Parquet, at the worst: with their levels and growing buffers, 24 bytes each."""
        return (self.table + _READING) // 24

    @property
    def item_bytes(self) -> int:
        """Bytes for the frequent items' values, hash table and per-class arrays."""
        return max(self.shared, MIB)

    @property
    def most_edges(self) -> int:
        """A pair in the graph of L2 takes 4 bytes in each of a few arrays that outlive its building."""
        return max(self.shared, MIB) // 12

    def check_edges(self, pairs: int) -> None:
        if pairs > (most := self.most_edges):
            raise ResourceError(
                f"the itemsets hold more than {most:,} different pairs of items, too many for the memory cap; raise"
                " --memory, or mine at a higher threshold"
            )
