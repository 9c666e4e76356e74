"""Sharing a disk: leaving room for others, and telling what a killed run left from what a live one uses."""

import contextlib
import errno
import os
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from .budget import MIB

_MOST_SPARED = 4096 * MIB
_ROWS = "the baskets' rows for the search", "raise the threshold, set --maxlen or --max-basket"
_PAIRS = "pairs of items", "raise the threshold, set --max-basket"
_INPUT = "a copy of the input's baskets", "narrow the input with --where"
_RESULT = "the result", "raise the threshold, ask for --top K"
_CAUSES = {  # by table: what it holds, and what makes it smaller
    **dict.fromkeys(["rows", "head", "frames", "Ck", "counts"], _ROWS),
    **dict.fromkeys(["C2", "L2"], _PAIRS),
    **dict.fromkeys(["long", "spool", "grouped", "baskets", "labels"], _INPUT),
    **dict.fromkeys(["itemsets", "rules", "pruning", "join", "sorting", "result"], _RESULT),
    "C1": ("the distinct items", "leave out any ids with --ignore"),
}


class Room(NamedTuple):
    """What a run may use of the disk that holds a folder: all but an eighth of what was free at first, or 4 GiB."""

    folder: str
    spared: int

    @classmethod
    def at(cls, folder: str) -> Room:
        return cls(folder, min(shutil.disk_usage(folder).free // 8, _MOST_SPARED))

    @property
    def left(self) -> int:
        return max(0, shutil.disk_usage(self.folder).free - self.spared)

    def claim(self, size: int, written: int) -> None:
        """Raises unless there is room for so many bytes, after so many. It looks once for each mebibyte."""
        if self.spared and (written + size) // MIB > written // MIB and size > self.left:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def is_full(error: OSError) -> bool:
    return error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class SpillFull(Exception):
    """The work folder has no room left. It is no `OSError`, so that an output that is being written is not blamed."""


@contextlib.contextmanager
def spilling() -> Iterator[None]:
    """A context in which a full disk is blamed on the job's own tables."""
    try:
        yield
    except OSError as error:
        if is_full(error):
            raise SpillFull from error
        raise


def why_full(folder: str, spilled: Mapping[str, int]) -> str:
    """The message for a run that has no room left, after writing so many bytes of each table."""
    message = f"no space is left for this run on the disk that holds {folder}"
    known = {table: size for table, size in spilled.items() if table in _CAUSES}
    if sum(known.values()) < MIB:
        return f"{message}; free some, or point --workdir at a larger disk"
    what, remedy = _CAUSES[max(known, key=known.__getitem__)]
    total = sum(spilled.values()) // MIB
    return f"{message}: it wrote {total:,}M, most of all {what}; {remedy}, or point --workdir at a larger disk"


@contextlib.contextmanager
def locked(path: str | Path, wait: bool = False) -> Iterator[bool]:
    """Whether this process holds a lock on the file or folder itself. Not every system or disk has such locks."""
    with contextlib.ExitStack() as stack:
        held = False
        with contextlib.suppress(ImportError, OSError):
            import fcntl

            descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
            stack.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            held = True
        yield held
