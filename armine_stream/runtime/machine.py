"""What this process may use of the machine, and what it has used."""

import contextlib
import ctypes
import functools
import mmap
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

_OWN_GROUPS = Path("/proc/self/cgroup")
_GROUPS = Path("/sys/fs/cgroup")
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # as malloc.h numbers them
_USUAL_FILE_BYTES = 100 << 20  # resident after the imports, where the system maps files in small pages
# A read-only stretch of one of the large libraries, of which no page has been changed since it was loaded.
_UNCHANGED = r"^(\w+)-(\w+) r-.p .*/(?:llvmlite|pyarrow)/\S*\.so\S*\n(?:[A-Z]\w+:.*\n)*?Anonymous: +0 kB"


def peak_resident_bytes() -> int | None:
    """This process's own peak, which `ru_maxrss` is not: a child inherits that from its parent."""
    return _status_bytes("VmHWM")


def reuse_blocks_up_to(size: int) -> None:
    """Tells glibc to keep freed blocks up to this size for reuse, and to hand larger ones back at once.

    By itself it starts lower, so that faulting in each chunk's arrays takes up to a fifth of a run. Then it rises to
    the largest block so far, and the gaps that tables leave can add up to 200M.
    """
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_MMAP_THRESHOLD, size)
        mallopt(_M_TRIM_THRESHOLD, 2 * size)


def shed_library_pages() -> None:
    """Takes library code that has run so far out of this process's resident memory, if there is much of it.

    Linux may cache a file in pieces of 2M, and then counts a whole piece for each byte that was touched: 50M more for
    the same libraries. The pages stay in the system's cache, and come back if they are used.
    """
    if spans := _spans_to_shed():
        madvise = ctypes.CDLL(None).madvise
        for start, end in spans:
            madvise(ctypes.c_void_p(start), ctypes.c_size_t(end - start), mmap.MADV_DONTNEED)


@functools.cache
def _spans_to_shed() -> list[tuple[int, int]]:
    """The addresses of the large libraries' code, if the imports left more of it resident than the budget allows."""
    if (_status_bytes("RssFile") or 0) <= _USUAL_FILE_BYTES:
        return []
    spans = re.findall(_UNCHANGED, Path("/proc/self/smaps").read_text(errors="replace"), re.MULTILINE)
    return [(int(start, 16), int(end, 16)) for start, end in spans]


def _status_bytes(name: str) -> int | None:
    """One of the sizes that Linux gives for this process."""
    with contextlib.suppress(OSError, IndexError):
        return int(Path("/proc/self/status").read_text().split(f"{name}:")[1].split()[0]) * 1024
    return None


def usable_memory() -> int:
    """The bytes of the machine's memory, or the lowest limit that a container or a job scheduler has set."""
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if hasattr(os, "sysconf") else 4 << 30
    limits = [_numbers(group / name) for group in _groups("memory") for name in ("memory.max", "memory.limit_in_bytes")]
    return min([physical, *(limit[0] for limit in limits if limit)])


def usable_cores() -> int:
    """The cores that this process may run on, or fewer if its share of their time is limited."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for group in _groups("cpu"):
        share = _numbers(group / "cpu.max") or _numbers(group / "cpu.cfs_quota_us", group / "cpu.cfs_period_us")
        if share and share[0] > 0:
            cores = min(cores, -(-share[0] // share[1]))
    return cores


def _groups(controller: str) -> Iterator[Path]:
    """The folders of this process's control group and of all above it, since a limit on any of them binds."""
    with contextlib.suppress(OSError):
        for line in _OWN_GROUPS.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                top = _GROUPS / controller if controllers else _GROUPS  # version 1 has a tree for each controller
                own = Path(path.lstrip("/"))
                yield from (top / group for group in (own, *own.parents))


def _numbers(*files: Path) -> list[int]:
    """The numbers in these files; none if one is missing, or holds a word such as `max`."""
    with contextlib.suppress(OSError, ValueError):
        return [int(word) for file in files for word in file.read_text().split()]
    return []
