"""What the running job has done so far, and whether it should go on, as seen from any of its threads."""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class Stopped(Exception):
    """Ends a task whose job has failed or been interrupted elsewhere."""


class Activity:
    def __init__(self) -> None:
        self.totals: Counter[str] = Counter()
        self.stopped = False
        self._lock = threading.Lock()

    def add(self, name: str, amount: int) -> None:
        with self._lock:
            self.totals[name] += amount

    @contextmanager
    def current(self) -> Iterator[Activity]:
        token = _current.set(self)
        try:
            yield self
        finally:
            _current.reset(token)


_current: ContextVar[Activity | None] = ContextVar("activity", default=None)

SKIPPED = "skipped:"
NOTED = "noted:"  # starts the totals that only carry a text, from any thread or worker to the summary


def record(name: str, amount: int) -> int:
    """One of the job's totals, after adding to it."""
    activity = _current.get()
    if activity is None:
        return amount
    activity.add(name, int(amount))
    return activity.totals[name]


def skip(reason: str, rows: int) -> None:
    if rows:
        record(SKIPPED + reason, rows)


def checkpoint() -> None:
    """Called between short pieces of work, so that a stopped job ends soon."""
    activity = _current.get()
    if activity is not None and activity.stopped:
        raise Stopped
