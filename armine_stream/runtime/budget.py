"""The one place where `--memory` is shared out: among libraries, threads, and the structures of each phase."""

from dataclasses import dataclass, replace
from enum import Enum
from fractions import Fraction
from typing import NamedTuple

import pyarrow as pa

from ..base.compiling import cache_is_full
from ..errors import ResourceError, UsageError
from .machine import usable_cores, usable_memory

MIB = 1 << 20

# Python, NumPy, Arrow and Numba, with the kernels loaded.
_LIBRARIES = 200 * MIB
# What compiling takes besides, much of which it leaves behind.
_COMPILER = 72 * MIB
# The libraries' code that Linux may count as resident though it never runs. Under a cap below `_ROOMY` a job sheds that
# again and again, which makes a tiny call about a third slower.
_IDLE_CODE = 56 * MIB
_ROOMY = 1024 * MIB
# DuckDB's code and the buffers that it needs to filter one chunk.
_SQL = 48 * MIB
# A thread's Parquet pages, its chunk in each of its forms, and what the allocator keeps of them.
_READING = 24 * MIB
# What Arrow's own allocator keeps for each thread. The command line picks the system's; a library may not.
_ARROW_POOL = 28 * MIB
_LEAST_TABLE = 16 * MIB
_LARGEST_TABLE = 1024 * MIB  # offsets inside one table are 32-bit, and a larger one would gain nothing
_BYTES_PER_EDGE = 12  # a pair in the graph of L2 takes 4 bytes in each of a few arrays that outlive its building
# A quarter of the working memory holds what all threads read: Parquet footers, frequent items and the pair graph.
_SHARED_PART = 4

USUAL_PIECE = 16 * MIB  # what `_READING` allows for pages, a batch or a decompressor's window
LONGEST_BASKET = 1_000_000
LONGEST_LINE = 8 * MIB


class Share(Enum):
    """A structure, the phase in which it lives, and its part of a thread's table. A phase's parts add up to 1 at most.

    In the phases of `POOLED` no thread has a table of its own, and the parts are of all the tables together.
    """

    ITEM_COUNTER = "items", "scan 1", Fraction(1)
    TRIANGLE = "triangle", "scan 2", Fraction(2, 3)
    CARRIES = "counts past a byte", "scan 2", Fraction(1, 3)
    SWEEP = "rows or lists of partners", "sweeps", Fraction(1)
    COMPANIONS = "rows or lists of companions", "sweeps for partners", Fraction(3, 4)
    TREES = "trees and counts", "scan 3", Fraction(1, 3)
    ROW_BUFFER = "rows", "scan 3", Fraction(1, 3)
    HEAD = "head", "scan 3", Fraction(1, 3)
    FILED_ROWS = "rows", "search", Fraction(1, 3)
    MERGER = "merged rows", "search", Fraction(1, 3)
    ARENA = "frames and covers", "search", Fraction(1, 3)
    LEVELS = "nodes", "search on disk", Fraction(1)
    MATRIX = "a slice of a wide frame, or the bands of a wide file", "spooling", Fraction(1, 3)
    LABELS = "labels", "spooling", Fraction(1, 3)
    HISTOGRAMS = "those of some numeric columns", "ordering numbers", Fraction(1)
    BATCH = "the baskets of a batch of groups, with room to load them", "grouping", Fraction(1, 3)
    LOOKUP = "itemsets and their hash table", "rules", Fraction(1, 2)
    SURVIVORS = "unpruned rules, with room to double", "rules", Fraction(1, 4)
    GROWING_RULES = "rules that wait for a longer consequent", "rules", Fraction(3, 16)
    GENERATOR_FLAGS = "a byte for each hash of an itemset", "rules", Fraction(1, 16)
    COMBINATIONS = "significant ones, with their subsets", "explaining", Fraction(1, 2)
    VALUED = "rows, their trie and their sums", "summing values", Fraction(1)
    OFFERS = "rules and their trie", "recommending", Fraction(1, 2)
    RECOMMENDATIONS = "rows", "recommending", Fraction(1, 4)

    def __init__(self, holds: str, phase: str, part: Fraction) -> None:
        self.phase, self.part = phase, part


POOLED = ("rules", "explaining", "recommending")


class Process(NamedTuple):
    """What decides how much of the cap a process needs for itself."""

    compiled: bool  # whether every kernel is in the cache
    system_allocator: bool  # for Arrow

    @classmethod
    def here(cls) -> Process:
        return cls(cache_is_full(), pa.default_memory_pool().backend_name == "system")

    @property
    def libraries(self) -> int:
        return _LIBRARIES + (0 if self.compiled else _COMPILER)

    @property
    def reading(self) -> int:
        return _READING + (0 if self.system_allocator else _ARROW_POOL)


class Piece(NamedTuple):
    """Memory that a library takes in one go to read some splits, beyond what `_READING` allows for."""

    size: int
    splits: int
    what: str  # for the message, if there is no room
    remedy: str


def _least_cap(fixed: int, reading: int) -> int:
    """The bytes for one thread, in whole mebibytes."""
    return -(-(fixed + (reading + _LEAST_TABLE) * _SHARED_PART // (_SHARED_PART - 1)) // MIB) * MIB


@dataclass(frozen=True)
class Budget:
    """Bytes, but for `chunk`. `breakdown` lists the whole cap."""

    threads: int
    table: int  # for the large structures that one thread builds at a time; see `Share`
    shared: int  # for what all threads read: the footers and items that are held, and the pair graph in the rest
    chunk: int = 1 << 18  # items read at a time: enough to hide Python's overhead, few enough to stay in cache
    footers: int = 0
    items: int = 0
    libraries: int = _LIBRARIES
    reading: int = _READING  # for each thread: its chunk in every form, and buffers of a chunk's size
    for_larger_chunks: int = 0  # of that
    sheds_code: bool = False  # or else `libraries` allows for `_IDLE_CODE`

    @classmethod
    def plan(cls, memory: int | None, threads: int | None, sql: bool, process: Process) -> Budget:
        """The budget under a cap, with as many of the wanted threads as it allows. Raises if it is too small."""
        cap, fixed = memory or min(2048 * MIB, usable_memory() // 2), process.libraries + (_SQL if sql else 0)
        if cap < (least := _least_cap(fixed, process.reading)):
            remedy = f"the least that works is --memory {least // MIB}M"
            if not process.compiled:
                remedy += f", or {(least - _COMPILER) // MIB}M after `armine-stream compile`"
            raise UsageError(f"a memory cap of {cap // MIB}M is too small; {remedy}")
        fixed += _IDLE_CODE if cap >= _ROOMY else 0
        return replace(cls._divided(cap, threads or usable_cores(), fixed, process.reading), sheds_code=cap < _ROOMY)

    @classmethod
    def _divided(cls, cap: int, threads: int, fixed: int, reading: int) -> Budget:
        """The budget under a cap that has room for one thread at least."""
        threads = max(1, min(threads, (cap - fixed) // (_least_cap(0, reading))))
        shared = (cap - fixed) // _SHARED_PART
        table = min((cap - fixed - shared) // threads - reading, _LARGEST_TABLE)
        return cls(threads, table, shared, libraries=fixed, reading=reading)

    def with_room_for(self, piece: Piece) -> Budget:
        """The budget in which each thread may hold such a piece, as long as there are splits for them all.

        Raises if one thread cannot.
        """
        cap, reading = sum(self.breakdown().values()) // MIB * MIB + MIB, self.reading - self.for_larger_chunks
        if cap < (least := _least_cap(self.libraries + piece.size, reading)):
            least += _IDLE_CODE if self.sheds_code and least >= _ROOMY else 0
            raise ResourceError(f"{piece.what}; raise --memory to {least // MIB}M, or {piece.remedy}")
        budgets = (
            self._divided(cap - MIB, threads, self.libraries + min(threads, piece.splits) * piece.size, reading)
            for threads in range(self.threads, 0, -1)
        )
        return replace(next(each for each in budgets if each.table >= _LEAST_TABLE - MIB), sheds_code=self.sheds_code)

    def breakdown(self) -> dict[str, int]:
        """Everything that may be in memory at once, by name."""
        return {
            "libraries": self.libraries,
            "reading": self.threads * self.reading,
            "tables": self.threads * self.table,
            "footers": self.footers,
            "items": self.items,
            "pair graph": self._graph,
        }

    def holding(self, footers: int | None = None, items: int | None = None) -> Budget:
        """The budget once these are in memory. Where they crowd the pair graph out, the tables give way."""
        footers, items = self.footers if footers is None else footers, self.items if items is None else items
        held = replace(self, footers=footers, items=items)
        return replace(held, table=self.table + (self._overflow - held._overflow) // self.threads)

    def with_larger_chunks(self) -> Budget:
        """The budget in which up to half of each table goes to reading, for work that pays much for each chunk."""
        times = 1 + min(3, self.table // 2 // _READING)
        more = (times - 1) * _READING
        return replace(
            self, chunk=self.chunk * times, table=self.table - more, reading=self.reading + more, for_larger_chunks=more
        )

    def for_workers(self, threads: int, process: Process) -> Budget:
        """The budget that also suits such workers, which each run this many tasks at once under the same cap."""
        theirs = self.threads * (self.table + self.reading) - max(0, process.libraries - self.libraries)
        table = min(self.table, theirs // threads - process.reading)
        if table < min(self.table, _LEAST_TABLE):
            raise UsageError(f"the memory cap is too small for workers of {threads} threads; raise --memory")
        return replace(self, table=table, shared=self.shared // threads)  # each task loads its own copy

    def of(self, share: Share) -> int:
        """The bytes for one structure."""
        whole = min(self.table * self.threads, _LARGEST_TABLE) if share.phase in POOLED else self.table
        return int(whole * share.part)

    @property
    def block(self) -> int:
        """Bytes in a batch that is on its way to or from disk, of which a few copies exist at once."""
        return min(self.table // 8, 8 * MIB)

    @property
    def reused_block(self) -> int:
        """Bytes in the largest array that the allocator keeps for reuse. `_READING` allows for two in each thread."""
        return max(self.block, 5 * MIB) + MIB

    @property
    def partition(self) -> int:
        """Bytes in a partition that is loaded whole: hashing or sorting it takes a few times as much again."""
        return min(self.table // 5, 24 * MIB)

    @property
    def decoded(self) -> int:
        """Values in one batch from Parquet, at the worst: with their levels and growing buffers, 24 bytes each."""
        return (self.table + _READING) // 24

    @property
    def longest_line(self) -> int:
        """Bytes in a line of text. As cells and as a table of distinct items, it takes many times as much."""
        return min(LONGEST_LINE, (self.table + self.reading + self.shared // self.threads) // 16)

    @property
    def largest_piece(self) -> int:
        """Bytes in a page or a batch that no room was made for, since nothing at the file's start showed it."""
        return max(self.table // 2, _LEAST_TABLE)

    @property
    def largest_alone(self) -> int:
        """Bytes in a page or a batch that is looked at before any table exists."""
        return max(self.threads * (self.table + self.reading) + self.shared, _LEAST_TABLE) // 2

    @property
    def largest_footer(self) -> int:
        """Bytes in one parsed Parquet footer."""
        return max(self.shared, _LEAST_TABLE)

    @property
    def most_footer_bytes(self) -> int:
        """Bytes in all the footers that stay parsed between scans."""
        return min(self.shared // 2, self.threads * self.table // 4)

    @property
    def most_item_bytes(self) -> int:
        """Bytes for the frequent items' values, hash table and per-class arrays: more where the tables can spare it."""
        spare = self.threads * (self.table - _LEAST_TABLE) * 7 // 8 - self.footers
        return max(self.shared + max(0, spare), MIB)

    @property
    def most_edges(self) -> int:
        """Pairs in the graph of L2."""
        return max(self._graph, MIB) // _BYTES_PER_EDGE

    def check_edges(self, pairs: int, remedy: str = "mine at a higher threshold") -> None:
        """Raises if a graph of so many pairs does not fit."""
        if pairs > (most := self.most_edges):
            raise ResourceError(
                f"the itemsets hold more than {most:,} different pairs of items, too many for the memory cap; raise"
                f" --memory, or {remedy}"
            )

    @property
    def _graph(self) -> int:
        """What the footers and items leave of `shared`, but at least a quarter of it."""
        return max(self.shared - self.footers - self.items, self.shared // 4)

    @property
    def _overflow(self) -> int:
        return self.footers + self.items + self._graph - self.shared
